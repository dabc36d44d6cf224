"""The calls that `adr.Controller` and `adr.connect` have in common."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from types import TracebackType
from typing import Self

from adr.episodes import Assignment, EpisodeResult
from adr.measurements import DEFAULT_ROBOT, Logs, Measurement, PathLike, Receipt, Value, measure
from adr.parameters import Ranges
from adr.status import Status

_POLL_SECONDS = 0.1


class Endpoint(ABC):
    """An experiment, in this process or behind gRPC. Threads may share it."""

    @abstractmethod
    def assign(self, count: int) -> list[Assignment]:
        """Draw parameter values for `count` episodes."""

    @abstractmethod
    def report(self, results: Iterable[EpisodeResult]) -> int:
        """Report finished episodes, and return how many were counted.

        A result whose assignment was reported before, was abandoned or has expired is ignored.
        A flawed result, or one with an id never issued, raises `InputError` after the others
        have been counted.
        """

    @abstractmethod
    def abandon(self, ids: Iterable[int]) -> None:
        """Give up assignments. They count as neither success nor failure."""

    @abstractmethod
    def ranges(self) -> Ranges:
        """Return the current version of the ranges."""

    @abstractmethod
    def watch(self) -> Iterator[Ranges]:
        """Yield the current ranges, then the newest after each change, until the service stops."""

    @abstractmethod
    def status(self) -> Status:
        """Return the ranges, the estimates and the progress of training."""

    @abstractmethod
    def receipt(self, id: str) -> Receipt:
        """Return what has become of a measurement so far."""

    @abstractmethod
    def close(self) -> None:
        """Release what this holds. A controller with a directory saves its state first."""

    @abstractmethod
    def _submit(self, measurement: Measurement) -> Receipt: ...

    def submit_value(
        self,
        name: str,
        value: float,
        stderr: float,
        *,
        robot: str = DEFAULT_ROBOT,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit a directly measured value, in SI units. Give an `id` to make a retry safe."""
        return self._submit(measure(Value(name, float(value), float(stderr)), robot, id, time))

    def submit_logs(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        columns: Mapping[str, str] | None = None,
        robot: str = DEFAULT_ROBOT,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit log files, to be fitted together. Returns once they are stored."""
        return self._submit(measure(Logs.read(paths, columns), robot, id, time))

    def wait(self, id: str, timeout: float = math.inf) -> Receipt:
        """Return a measurement's receipt once it is no longer pending, or after `timeout` s."""
        deadline = time.monotonic() + timeout
        while (receipt := self.receipt(id)).state == "pending" and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return receipt

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()
