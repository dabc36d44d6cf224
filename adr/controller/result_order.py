"""Puts results back in the order in which their episodes were assigned.

How long an episode takes depends on how it goes: a fall ends it early, and so does reaching a
goal. Whichever kind arrives first would bias every rate, so a result waits for the earlier ones.
Time is counted in assignments, so that it means the same for any trainer's speed and batch size.
"""

import heapq
import math
from collections import deque
from itertools import islice, takewhile
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from adr.controller.assignments import Assignments, OpenAssignment
from adr.core.arrays import Array, NamedArrays
from adr.core.episodes import EpisodeResult
from adr.ranges.episodes import Outcomes

_REMEMBERED_DELAYS = 2048
_USUAL_QUANTILE = 0.99
_MIN_FAIR_BATCH = 16  # One that is reported whole is a fair sample, and waits for nothing.
_NEIGHBORS = 256
# The more of a missing result's neighbors are missing too, the more it would bias to go on without
# them. Up to each share of them, it is awaited for this multiple of the usual delay.
_PATIENCE = ((1 / 20, 0.0), (1 / 4, 1.25), (1.0, 4.0))


class Outcome(NamedTuple):
    """An assignment's draw with its result."""

    id: int
    point: Array
    role: int
    success: bool
    episode_return: float  # NaN if the result gave none
    explored: bool

    @classmethod
    def of(
        cls, assignment: OpenAssignment, result: EpisodeResult, success_return: float | None
    ) -> "Outcome":
        success, returned = bool(result.success), math.nan
        if result.episode_return is not None:
            returned = float(result.episode_return)
            if success_return is not None:
                success = returned >= success_return
        point, role, explored = assignment.point, assignment.role, bool(result.explored)
        return cls(int(result.id), point, role, success, returned, explored)


class ResultOrder:
    """A buffer that holds results back until the earlier ones have come, or are overdue."""

    def __init__(self, assignments: Assignments) -> None:
        self._assignments = assignments
        self._held: list[Outcome] = []  # A heap, by id
        self._delays: deque[int] = deque(maxlen=_REMEMBERED_DELAYS)
        self._usual_delay = self._delays_since = 0

    def release(self, arrived: dict[range | None, list[Outcome]]) -> Outcomes | None:
        """Take new outcomes, by the batch that they were assigned in. Return all that are due.

        Those under None are the later episodes of their draws, which no rate rests on.
        """
        assignments, due = self._assignments, []
        for batch, outcomes in arrived.items():
            if batch is None:
                due += outcomes
                continue
            self._note_delays([assignments.next_id - outcome.id for outcome in outcomes])
            if len(outcomes) == len(batch) >= _MIN_FAIR_BATCH:
                due += outcomes
            else:
                for outcome in outcomes:
                    heapq.heappush(self._held, outcome)
        while assignments.awaited and self._is_overdue(oldest := next(iter(assignments.awaited))):
            assignments.stop_waiting_for(oldest)
        first_awaited = next(iter(assignments.awaited), assignments.next_id)
        while self._held and self._held[0].id < first_awaited:
            due.append(heapq.heappop(self._held))
        return _as_batch(sorted(due, key=attrgetter("id"))) if due else None

    def arrays(self) -> NamedArrays:
        held = vars(_as_batch(self._held)) if self._held else {}
        counts = np.array([self._usual_delay, self._delays_since])
        return held | {"delays": np.array(self._delays, np.intp), "counts": counts}

    def restore_arrays(self, arrays: NamedArrays) -> None:
        if "ids" in arrays:
            names = ("roles", "success", "returns", "explored")
            columns = (arrays[name].tolist() for name in names)
            self._held = list(map(Outcome, arrays["ids"].tolist(), arrays["points"], *columns))
        self._delays.extend(arrays["delays"].tolist())
        self._usual_delay, self._delays_since = arrays["counts"].tolist()

    def _note_delays(self, delays: list[int]) -> None:
        self._delays.extend(delays)
        self._delays_since += len(delays)
        if self._delays and self._delays_since >= len(self._delays) // 16:  # Sorting takes a while.
            self._usual_delay = int(np.quantile(self._delays, _USUAL_QUANTILE))
            self._delays_since = 0

    def _is_overdue(self, id: int) -> bool:
        awaited, age = self._assignments.awaited, self._assignments.next_id - id
        neighbors = min(_NEIGHBORS, age)
        missing = takewhile(lambda other: other < id + neighbors, islice(awaited, neighbors))
        share = sum(1 for _ in missing) / neighbors
        patience = next(multiple for most, multiple in _PATIENCE if share <= most)
        return age > patience * max(self._usual_delay, len(awaited[id].batch))


def _as_batch(outcomes: list[Outcome]) -> Outcomes:
    ids, points, roles, success, returns, explored = map(np.array, zip(*outcomes, strict=True))
    return Outcomes(points, roles, ids, success, returns, explored)
