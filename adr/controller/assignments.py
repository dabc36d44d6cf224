"""Tracks episodes from their assignment until the curriculum learns from their results.

Time is counted in rounds, which are calls of `assign`.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.episodes import MAX_ASSIGNMENTS, EpisodeResult

_LIFETIME = 3600.0  # seconds after which an assignment without a result expires
_REMEMBERED_DELAYS = 1024
_DUE_QUANTILE = 0.95  # Results later than this, and those that never come, hold nothing up.


class Outcome(NamedTuple):
    """An assignment's draw with its result."""

    round: int
    point: Array
    role: int
    success: bool
    episode_return: float  # NaN if the result gave none


class OpenAssignment(NamedTuple):
    """An assignment that waits for its result."""

    point: Array
    role: int
    round: int
    expiry: float

    def outcome(self, result: EpisodeResult) -> Outcome:
        episode_return = math.nan if result.episode_return is None else float(result.episode_return)
        return Outcome(self.round, self.point, self.role, bool(result.success), episode_return)


class Assignments:
    """The open assignments. One that expires or is abandoned is neither success nor failure."""

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id
        self.round = 0
        self._open: OrderedDict[int, OpenAssignment] = OrderedDict()

    def issue(self, points: Array, roles: Iterable[int], now: float) -> Indices:
        ids = range(self.next_id, self.next_id + len(points))
        self.next_id = ids.stop
        self.round += bool(ids)
        for id, point, role in zip(ids, points, roles, strict=True):
            self._open[id] = OpenAssignment(point, role, self.round, now + _LIFETIME)
        while self._open and (
            len(self._open) > MAX_ASSIGNMENTS or next(iter(self._open.values())).expiry < now
        ):
            self._open.popitem(last=False)
        return np.arange(ids.start, ids.stop)

    @property
    def oldest_open_round(self) -> float:
        return next((assignment.round for assignment in self._open.values()), math.inf)

    def close(self, id: int, now: float) -> OpenAssignment | None:
        """Return the assignment, unless it was closed before or has expired."""
        assignment = self._open.pop(id, None)
        return assignment if assignment is not None and assignment.expiry >= now else None

    def state(self) -> dict[str, Any]:
        rows = [[id, point.tolist(), *rest] for id, (point, *rest) in self._open.items()]
        return {"round": self.round, "open": rows}

    def restore(self, state: dict[str, Any]) -> None:
        self.round = state["round"]
        for id, point, *rest in state["open"]:
            self._open[id] = OpenAssignment(np.array(point), *rest)


class ResultBuffer:
    """A buffer that holds early results back until the rest of their round is due.

    Failures tend to end early and so arrive first, which would make every new edge look worse than
    it is. A trainer that reports a whole batch before it asks for the next is never held up.
    """

    def __init__(self) -> None:
        self._held: list[Outcome] = []
        self._delays: deque[int] = deque(maxlen=_REMEMBERED_DELAYS)

    def release(self, arrived: list[Outcome], assignments: Assignments) -> list[Outcome]:
        """Take new outcomes, and return those of every round that is complete or overdue."""
        round, oldest_open = assignments.round, assignments.oldest_open_round
        self._delays.extend(round - outcome.round for outcome in arrived)
        waiting, self._held = self._held + arrived, []
        if oldest_open > round:
            return waiting
        usual_delay = sorted(self._delays)[int(_DUE_QUANTILE * len(self._delays))]
        last_due = max(oldest_open - 1, round - usual_delay)
        self._held = [outcome for outcome in waiting if outcome.round > last_due]
        return [outcome for outcome in waiting if outcome.round <= last_due]

    def state(self) -> dict[str, Any]:
        held = [[round, point.tolist(), *rest] for round, point, *rest in self._held]
        return {"held": held, "delays": list(self._delays)}

    def restore(self, state: dict[str, Any]) -> None:
        for round, point, *rest in state["held"]:
            self._held.append(Outcome(round, np.array(point), *rest))
        self._delays.extend(state["delays"])


def episode_seeds(seed: int, ids: Indices) -> Indices:
    """Hash the config's seed with each id (SplitMix64), so that no two runs share a sequence."""
    mixed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.intp)
