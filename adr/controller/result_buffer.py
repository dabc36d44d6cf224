"""Holds early results back until their peers are due.

Failures tend to end early and so arrive first. Taken as they came, they would make every new edge
look worse than it is. Time is counted in rounds, which are calls of `assign`: a trainer that
reports a whole batch before it asks for the next is never held up.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from adr.core.arrays import Array

_REMEMBERED_DELAYS = 1024
_DUE_QUANTILE = 0.95
"""Results later than this, and those that never come, hold nothing up."""


class Outcome(NamedTuple):
    round: int
    point: Array
    role: int
    success: bool
    episode_return: float
    """NaN if the result gave none."""


class ResultBuffer:
    def __init__(self) -> None:
        self._held: list[Outcome] = []
        self._delays: deque[int] = deque(maxlen=_REMEMBERED_DELAYS)

    def release(self, arrived: list[Outcome], round: int, oldest_open: float) -> list[Outcome]:
        """Take new outcomes, and return those of every round that is complete or overdue."""
        self._delays.extend(round - each.round for each in arrived)
        waiting, self._held = self._held + arrived, []
        if oldest_open > round:
            return waiting
        usual_delay = sorted(self._delays)[int(_DUE_QUANTILE * len(self._delays))]
        last_due = max(oldest_open - 1, round - usual_delay)
        self._held = [each for each in waiting if each.round > last_due]
        return [each for each in waiting if each.round <= last_due]

    def state(self) -> dict[str, Any]:
        held = [each._replace(point=each.point.tolist()) for each in self._held]
        return {"held": held, "delays": list(self._delays)}

    def restore(self, state: dict[str, Any]) -> None:
        self._held = [
            Outcome(round, np.array(point), *rest) for round, point, *rest in state["held"]
        ]
        self._delays.extend(state["delays"])
