"""The calls that `adr.Controller` and `adr.connect` share, and those that `adr.Outbox` has too."""

import logging
import math
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from adr.core import measurements
from adr.core.episodes import Assignment, AssignmentArrays, EpisodeResult, results_of
from adr.core.errors import InputError
from adr.core.measurements import (
    LogFiles,
    Measurement,
    MeasurementSummary,
    PathLike,
    Receipt,
    submit_each,
)
from adr.core.parameters import RangeCommand, Ranges
from adr.core.randomization import Randomization
from adr.core.status import Status
from adr.policy.robot_policy import RobotPolicy, unpack_policy

_POLL_SECONDS = 0.1

SomeEndpoint = TypeVar("SomeEndpoint", bound="Endpoint")

_log = logging.getLogger(__name__)


def versions_by_page(read_page: Callable[[int], Sequence[Ranges]], after: int) -> Iterator[Ranges]:
    """Yield the versions after one, given a function that reads the next page of them."""
    while page := read_page(max(after, 0)):
        yield from page
        after = page[-1].version


def _value_arguments(
    name: str, value: float, stderr: float, robot: Any = None, id: Any = None, time: Any = None
) -> tuple[str, float, float, Any, Any, Any]:
    return str(name), float(value), float(stderr), robot, id, None if time is None else float(time)


class MeasurementApi(ABC):
    """The `submit_*` calls, for anything that can take a measurement."""

    _robot = measurements.DEFAULT_ROBOT

    @abstractmethod
    def submit(self, measurement: Measurement) -> Receipt: ...

    def submit_value(
        self,
        name: str,
        value: float,
        stderr: float,
        *,
        robot: str | None = None,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit a directly measured value, in SI units. Give an `id` to make a retry safe."""
        data = measurements.Value(name, float(value), float(stderr))
        return self.submit(self._measurement(data, robot, id, time))

    def submit_values(self, values: Iterable[Mapping[str, Any]]) -> list[Receipt]:
        """Submit many values at once, each as the arguments of `submit_value` by name.

        Returns a receipt for each. A flawed one is `refused` there, and spoils no other.
        """
        return submit_each(values, self._value_measurement, self.submit_batch)

    def submit_batch(self, values: list[Measurement]) -> list[Receipt]:
        """Carry out `submit_values`, for those that are well formed."""
        return [self.submit(measurement) for measurement in values]

    def _value_measurement(self, arguments: Mapping[str, Any]) -> Measurement:
        try:
            name, value, stderr, robot, id, time = _value_arguments(**arguments)
        except (TypeError, ValueError):
            raise InputError(
                f"{arguments!r:.100} is no value: it has the numbers value and stderr, a name, and "
                "perhaps robot, id and time."
            ) from None
        return self._measurement(measurements.Value(name, value, stderr), robot, id, time)

    def submit_logs(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        columns: Mapping[str, str] | None = None,
        robot: str | None = None,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit log files, to be fitted together. Returns once they are stored."""
        return self.submit(self._measurement(LogFiles.read(paths, columns), robot, id, time))

    def submit_outcomes(
        self,
        successes: int,
        episodes: int,
        *,
        policy_steps: int = 0,
        robot: str | None = None,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit how the policy did on the real robot. Give an `id` to make a retry safe.

        `policy_steps` is that policy's `steps`. Without it they count for the latest policy.
        """
        outcomes = measurements.Outcomes(successes, episodes, policy_steps)
        return self.submit(self._measurement(outcomes, robot, id, time))

    def _measurement(
        self, data: measurements.Payload, robot: str | None, id: str | None, time: float | None
    ) -> Measurement:
        robot = self._robot if robot is None else robot
        if id is None:
            # The same logs are always the same measurement. Equal values may be separate readings.
            is_log = isinstance(data, LogFiles)
            id = measurements.content_id(data, robot) if is_log else uuid.uuid4().hex
        origin = measurements.make_origin(id, robot, time)
        return Measurement(**vars(origin), data=data)


class Endpoint(MeasurementApi):
    """An experiment, in this process or behind gRPC. Threads may share it."""

    _has_warned = False

    @abstractmethod
    def assign_arrays(self, count: int) -> AssignmentArrays:
        """Return what `assign` does as arrays, for a simulator with many environments."""

    @abstractmethod
    def count_results(self, results: list[EpisodeResult]) -> int:
        """Carry out `report`."""

    @abstractmethod
    def randomization(self) -> Randomization:
        """Return which quantities of a simulator each parameter sets."""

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
    def history_page(self, after: int) -> list[Ranges]:
        """Return the next few versions, or none at the end."""

    @abstractmethod
    def steer(self, command: RangeCommand, **arguments: Any) -> Ranges:
        """Carry out a command on the ranges. It takes the arguments of the method of its name."""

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
    def measurements_page(self, after: int) -> list[MeasurementSummary]:
        """Return the next few measurements after the first `after`, or none at the end."""

    @abstractmethod
    def policy_file(self) -> bytes:
        """Return the latest policy, as the content of a `policy.npz`."""

    @abstractmethod
    def accept(self, id: str) -> Receipt:
        """Let a held measurement count, or undo a retraction."""

    @abstractmethod
    def retract(self, id: str) -> Receipt:
        """Make the estimate what it would have been without this measurement."""

    def without_retries(self) -> "Endpoint":
        """Return the same experiment, with calls that fail at once if the service is away."""
        return self

    def assign(self, count: int) -> list[Assignment]:
        """Draw parameter values for `count` episodes."""
        return self.assign_arrays(count).rows()

    def report(self, results: Iterable[EpisodeResult]) -> int:
        """Report finished episodes, and return how many were counted.

        A result that was reported before, or whose assignment was abandoned or has expired, is
        ignored. A flawed result, or one with an id never issued, raises `InputError` after the
        others have been counted.
        """
        results = list(results)
        counted = self.count_results(results)
        unnumbered = sum(result.episode is None for result in results)
        if counted < unnumbered and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "%d results were not counted, since their assignments were closed. If a draw lasts "
                "for several episodes, number them with `episode`, or use adr.RandomizeBatch.",
                len(results) - counted,
            )
        return counted

    def report_arrays(
        self,
        ids: ArrayLike,
        success: ArrayLike | None = None,
        episode_return: ArrayLike | None = None,
        steps: ArrayLike | None = None,
        explored: ArrayLike | None = None,
        episode: ArrayLike | None = None,
    ) -> int:
        """Report as `report` does, from arrays with a value for each id."""
        return self.report(results_of(ids, success, episode_return, steps, explored, episode))

    def history(self, after: int = 0) -> Iterator[Ranges]:
        """Yield every version after the given one, oldest first."""
        return versions_by_page(self.history_page, after)

    def pin(self, name: str, low: float | None = None, high: float | None = None) -> Ranges:
        """Hold one range at these ends; an end left out stays where it is."""
        return self.steer("pin", name=name, low=low, high=high)

    def unpin(self, name: str) -> Ranges:
        """Let a pinned range adapt again, from where it is."""
        return self.steer("unpin", name=name)

    def freeze(self) -> Ranges:
        """Hold every range. A measurement still widens one to cover it."""
        return self.steer("freeze")

    def unfreeze(self) -> Ranges:
        """Let the ranges adapt again."""
        return self.steer("unfreeze")

    def rollback(self, version: int) -> Ranges:
        """Make a new version with an earlier one's ranges, release all pins, and test anew."""
        if not isinstance(version, Integral) or not 0 < version < 2**63:
            raise InputError(f"there is no version {version!r}. They count up from 1.")
        return self.steer("rollback", version=version)

    def policy(self, *, joints: Sequence[str] | None = None) -> RobotPolicy:
        """Return the built-in learner's latest policy, as `adr.load_policy` would."""
        return unpack_policy(self.policy_file(), "the service's policy", joints)

    def measurements(self) -> list[MeasurementSummary]:
        """Return every measurement with its state, in order of arrival."""
        summaries: list[MeasurementSummary] = []
        while page := self.measurements_page(len(summaries)):
            summaries += page
        return summaries

    def wait(self, id: str, timeout: float = math.inf) -> Receipt:
        """Return a measurement's receipt once it is no longer pending, or after `timeout` s."""
        deadline = time.monotonic() + timeout
        while (receipt := self.receipt(id)).state == "pending" and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return receipt

    def __deepcopy__(self: SomeEndpoint, memo: object) -> SomeEndpoint:
        """Trainers copy their settings, and all copies mean the same experiment."""
        return self

    def __enter__(self: SomeEndpoint) -> SomeEndpoint:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
