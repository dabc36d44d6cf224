"""The calls that `adr.Controller` and `adr.connect` have in common."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from numbers import Integral
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adr.client.measurement_api import MeasurementApi
from adr.core.episodes import Assignment, AssignmentArrays, EpisodeResult
from adr.core.errors import InputError
from adr.core.measurements import MeasurementSummary, Receipt, Review
from adr.core.parameters import Ranges
from adr.core.range_commands import Freeze, Pin, RangeCommand, Rollback, Unfreeze, Unpin
from adr.core.status import Status
from adr.policy.robot_policy import RobotPolicy, unpack_policy

_POLL_SECONDS = 0.1


class Endpoint(MeasurementApi):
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
    def history_page(self, after: int) -> list[Ranges]:
        """Return the next few versions, or none at the end."""

    @abstractmethod
    def steer(self, order: RangeCommand) -> Ranges: ...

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
        """Return the next few after so many, or none at the end."""

    @abstractmethod
    def policy_file(self) -> bytes: ...

    @abstractmethod
    def _review(self, id: str, verdict: Review) -> Receipt: ...

    def without_retries(self) -> "Endpoint":
        """Return the same experiment, for a caller that has better things to do than wait."""
        return self

    def assign_arrays(self, count: int) -> AssignmentArrays:
        """`assign` for a simulator that runs many environments at once."""
        assignments = self.assign(count)
        names = tuple(assignments[0].values if assignments else self.ranges())
        return AssignmentArrays(
            names=names,
            ids=np.array([each.id for each in assignments], dtype=np.int64),
            values=np.array([list(each.values.values()) for each in assignments]).reshape(
                count, len(names)
            ),
            seeds=np.array([each.seed for each in assignments], dtype=np.int64),
            versions=np.array([each.version for each in assignments], dtype=np.int64),
        )

    def report_arrays(
        self,
        ids: ArrayLike,
        success: ArrayLike,
        episode_return: ArrayLike | None = None,
        steps: ArrayLike | None = None,
    ) -> int:
        """`report` with an array for each field of `EpisodeResult`, all of one length."""
        given = {"ids": ids, "success": success, "episode_return": episode_return, "steps": steps}
        arrays = {name: np.asarray(each) for name, each in given.items() if each is not None}
        shapes = {name: array.shape for name, array in arrays.items()}
        if set(shapes.values()) != {(np.size(ids),)}:
            raise InputError(f"report_arrays takes flat arrays of one length, not {shapes}.")
        columns = [arrays[name].tolist() if name in arrays else repeat(None) for name in given]
        return self.report(map(EpisodeResult, *columns))

    def history(self, after: int = 0) -> Iterator[Ranges]:
        """Yield every version after the given one, oldest first."""
        while page := self.history_page(max(after, 0)):
            yield from page
            after = page[-1].version

    def pin(self, name: str, low: float | None = None, high: float | None = None) -> Ranges:
        """Hold one range at these ends; an end left out stays where it is."""
        return self.steer(Pin(name, low, high))

    def unpin(self, name: str) -> Ranges:
        """Let a pinned range adapt again, from where it is."""
        return self.steer(Unpin(name))

    def freeze(self) -> Ranges:
        """Hold every range. A measurement still widens one to cover it."""
        return self.steer(Freeze())

    def unfreeze(self) -> Ranges:
        """Let the ranges adapt again."""
        return self.steer(Unfreeze())

    def rollback(self, version: int) -> Ranges:
        """Make a new version with an earlier one's ranges, release all pins, and test anew."""
        if not isinstance(version, Integral) or not 0 < version < 2**63:
            raise InputError(f"there is no version {version!r}. They count up from 1.")
        return self.steer(Rollback(version))

    def policy(self, *, joints: Sequence[str] | None = None) -> RobotPolicy:
        """Return the built-in learner's latest policy, as `adr.load_policy` would."""
        return unpack_policy(self.policy_file(), "the service's policy", joints)

    def measurements(self) -> list[MeasurementSummary]:
        """Return every measurement with its state, in order of arrival."""
        listed: list[MeasurementSummary] = []
        while page := self.measurements_page(len(listed)):
            listed += page
        return listed

    def accept(self, id: str) -> Receipt:
        """Let a held measurement count, or undo a retraction."""
        return self._review(id, "accept")

    def retract(self, id: str) -> Receipt:
        """Make the estimate what it would have been without this measurement."""
        return self._review(id, "retract")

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
