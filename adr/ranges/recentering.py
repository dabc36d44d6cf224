"""Moves the ranges' centers toward the estimate, at a pace that the policy can follow."""

from adr.core.arrays import Array, Mask
from adr.ranges.bounds import RangeBounds

_EPISODES_PER_STEP = 4
_MAX_STEP = 0.05
"""How far a center moves at once, in unit coordinates, when all episodes at it succeed."""


class CenterUpdater:
    """The part of a curriculum that moves the centers, by steps in proportion to success at them.

    Where the policy fails they wait, so that the ranges keep what it can still learn from.
    """

    def __init__(self, bounds: RangeBounds) -> None:
        self._bounds = bounds
        self.outcomes: list[bool] = []
        """The success of each episode at the center since its last step."""

    def update(self, points: Array, success: Mask) -> list[str]:
        """Take finished episodes, and return a line for each center that then moves."""
        bounds, before = self._bounds, self._bounds.center
        if (before == bounds.target_center()).all():
            return []
        at_center = (points == bounds.box.center).all(axis=1)
        self.outcomes += success[at_center].tolist()
        successes, episodes = sum(self.outcomes), len(self.outcomes)
        if episodes < _EPISODES_PER_STEP:
            return []
        self.outcomes = []
        if successes:
            bounds.move_center(_MAX_STEP * successes / episodes)
        return [
            f"recentered {name} from {old:.4g} to {new:.4g}: "
            f"{successes} of {episodes} episodes at the center succeeded"
            for name, old, new in zip(bounds.space.names, before, bounds.center, strict=True)
            if old != new
        ]
