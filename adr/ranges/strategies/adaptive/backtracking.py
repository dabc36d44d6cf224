"""Takes back a widening that clearly fails, without waiting for the success model's next fit.

With hundreds of parameters, fits are thousands of episodes apart, and an early one may be far off.
"""

import numpy as np

from adr.core.arrays import NamedArrays
from adr.ranges.episodes import UNIFORM, Outcomes
from adr.ranges.intervals import wilson_interval
from adr.ranges.strategies.protocol import OUTWARD, Box, Proposal

_MIN_EPISODES = 24
_MIN_STEP = 0.002  # In unit coordinates


class Backtracking:
    """The uniform draws from the current ranges, and the last ranges in which they succeeded."""

    def __init__(self, box: Box, least_rate: float) -> None:
        self._least_rate = least_rate
        self._edges = self._proven_edges = box.edges
        self._first_id = self._successes = self._episodes = 0

    def follow(self, box: Box, next_id: int) -> None:
        """Take the ranges that the episodes from `next_id` on are drawn from."""
        if (box.edges != self._edges).any():
            self._edges, self._first_id = box.edges, next_id
            self._successes = self._episodes = 0

    def learn(self, box: Box, outcomes: Outcomes) -> Proposal | None:
        """If the ranges clearly fail, propose to go halfway back on every side that has widened."""
        counted = (outcomes.roles == UNIFORM) & ~outcomes.explored
        counted &= outcomes.ids >= self._first_id
        self._successes += int(outcomes.success[counted].sum())
        self._episodes += int(counted.sum())
        if self._episodes < _MIN_EPISODES or (box.edges != self._edges).any():
            return None
        if self._successes >= self._least_rate * self._episodes:
            self._proven_edges = box.edges
        _, _, highest_rate = wilson_interval(self._successes, self._episodes)
        if highest_rate is None or highest_rate >= self._least_rate:
            return None
        halfway = (box.edges + self._proven_edges) / 2
        edges = np.where(OUTWARD * (box.edges - halfway) > _MIN_STEP, halfway, np.nan)
        evidence = f"only {self._successes} of {self._episodes} draws from the ranges succeeded"
        return Proposal(edges, lambda side, parameter: evidence, joint=True)

    def arrays(self) -> NamedArrays:
        counts = np.array([self._first_id, self._successes, self._episodes])
        return {"edges": np.array([self._edges, self._proven_edges]), "counts": counts}

    def restore_arrays(self, arrays: NamedArrays) -> None:
        self._edges, self._proven_edges = arrays["edges"]
        self._first_id, self._successes, self._episodes = arrays["counts"].tolist()
