"""The one rule that makes the ranges out of two kinds of knowledge.

The estimate says where the center goes and what must be covered. Competence, which only the
strategy judges, says how much margin lies around that.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.arrays import Array, Mask
from adr.measurements import Z_95, Belief
from adr.parameters import Range, Space
from adr.ranges.adaptive import Adaptive
from adr.ranges.box import OUTWARD, SIDES, Box, Move

_FIRST_MARGIN = 0.02
_CENTER_SHARE = 0.1
_ESTIMATE_SHARE = 0.15
_EPISODES_PER_STRIDE = 4
_STRIDE = 0.05
"""How far a center travels at once, in unit coordinates, when all episodes at it succeed."""


@dataclass(frozen=True)
class Draws:
    values: Array
    """In SI units, shaped (episodes, parameters)."""
    points: Array
    """The same in unit coordinates."""
    at_center: Mask


class Curriculum:
    """Holds the ranges in SI units, so that a value that has not moved stays exact."""

    def __init__(
        self,
        space: Space,
        strategy: Adaptive,
        max_margin: float,
        belief: Belief,
        resumed: Mapping[str, Range],
    ) -> None:
        """Parameters start from their range in `resumed`, if they have one there."""
        self._space = space
        self._strategy = strategy
        self._max_margin = max_margin
        self._belief = belief
        self._stride_episodes = self._stride_successes = 0
        self._center = space.nominal.copy()
        self._edges = space.from_unit(space.to_unit(space.nominal) + OUTWARD * _FIRST_MARGIN)
        for index, parameter in enumerate(space.parameters):
            if (earlier := resumed.get(parameter.name)) is not None:
                self._center[index] = np.clip(earlier.center, *parameter.limits)
                self._edges[:, index] = earlier.low, earlier.high
            elif parameter.start is not None:
                self._edges[:, index] = parameter.start
        self._confine()

    def ranges(self) -> dict[str, Range]:
        rows = np.vstack([self._edges, self._center]).T.tolist()
        return {name: Range(*row) for name, row in zip(self._space.names, rows, strict=True)}

    def follow(self, belief: Belief, at_once: bool) -> None:
        """Cover a new estimate. The centers set out for it, or jump there if `at_once`."""
        self._belief = belief
        if at_once:
            moved = self._center != self._destination()
            self._center = self._destination()
            self._edges[:, moved] = self._center[moved]
        self._confine()

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        box, center = self._box(), self._space.to_unit(self._center)
        points = self._strategy.draw(box, count, rng)
        kind = rng.random(count)
        at_center = kind < _CENTER_SHARE
        points[at_center] = center
        if self._belief.identified.any():
            chosen = np.flatnonzero(kind > 1 - _ESTIMATE_SHARE)
            likely = np.clip(self._draw_likely(len(chosen), rng), *box.edges)
            points[chosen] = np.where(self._belief.identified, likely, points[chosen])
        values = np.select(
            [points == center, points == box.edges[0], points == box.edges[1]],
            [self._center, *self._edges],
            np.clip(self._space.from_unit(points), *self._edges),
        )
        return Draws(values, points, at_center)

    def learn(self, points: Array, success: Mask) -> list[str]:
        """Take the outcomes of episodes. Return the cause of each change that they make."""
        box = self._box()
        causes = [self._apply(move, box) for move in self._strategy.learn(box, points, success)]
        causes += self._travel(success[(points == self._space.to_unit(self._center)).all(axis=1)])
        if causes:
            self._confine()
        return causes

    def state(self) -> dict[str, Any]:
        """Return what a resumed run needs, beyond the ranges, to decide as this one would."""
        return {
            "strategy": self._strategy.state(),
            "stride": [self._stride_episodes, self._stride_successes],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._strategy.restore(state["strategy"])
        self._stride_episodes, self._stride_successes = state["stride"]

    def _destination(self) -> Array:
        return np.where(self._belief.identified, self._belief.mean, self._space.nominal)

    def _confine(self) -> None:
        """Work out how far each edge may go either way, and bring it within that.

        An edge is a place, not a distance from the center, so competence never slides along
        with a center that travels: the edge that the center pushes has no margin until it has
        earned one.
        """
        space, belief = self._space, self._belief
        limits = np.array([space.lower, space.upper])
        reach = Z_95 * np.sqrt(np.diag(belief.robot_covariance))
        measured = np.where(belief.identified, belief.mean + OUTWARD * reach, self._center)
        core = np.clip([*measured, self._center], *limits)
        self._inner = np.array([core.min(axis=0), core.max(axis=0)])
        capped = space.from_unit(space.to_unit(self._inner) + OUTWARD * self._max_margin)
        outer = np.where(belief.identified, capped, limits)
        self._outer = OUTWARD * np.maximum(OUTWARD * outer, OUTWARD * self._inner)
        self._edges = np.clip(self._edges, *np.sort([self._inner, self._outer], axis=0))

    def _box(self) -> Box:
        return Box(*self._space.to_unit([self._edges, self._inner, self._outer]))

    def _draw_likely(self, count: int, rng: np.random.Generator) -> Array:
        """Draw robots like the real one, with the estimate's correlations, about the center."""
        covariance = self._belief.robot_covariance
        std = np.sqrt(np.diag(covariance))
        standard = rng.multivariate_normal(
            np.zeros(len(std)), covariance / np.outer(std, std), count, check_valid="ignore"
        )
        return self._space.to_unit(self._center + standard * std)

    def _apply(self, move: Move, box: Box) -> str:
        at = (move.side, move.parameter)
        wider = (move.edge > box.edges[at]) == bool(move.side)
        cause = (
            f"{'widened' if wider else 'narrowed'} {self._space.names[move.parameter]} "
            f"{SIDES[move.side]}: {move.evidence} at {self._edges[at]:.4g}"
        )
        wished = self._space.from_unit(np.full(len(self._space), np.clip(move.edge, 0, 1)))
        self._edges[at] = wished[move.parameter]
        return cause

    def _travel(self, success: Mask) -> list[str]:
        """Move the centers one stride, whose length follows the success of episodes at them.

        Where the policy fails they wait, so that the ranges keep what it can still learn from.
        """
        destination = self._destination()
        under_way = self._center != destination
        if not under_way.any():
            return []
        self._stride_episodes += len(success)
        self._stride_successes += int(success.sum())
        if self._stride_episodes < _EPISODES_PER_STRIDE:
            return []
        rate = self._stride_successes / self._stride_episodes
        self._stride_episodes = self._stride_successes = 0
        if rate == 0:
            return []
        stride = rate * _STRIDE
        here, there = self._space.to_unit([self._center, destination])
        onward = self._space.from_unit(here + np.sign(there - here) * stride)
        self._center = np.where(np.abs(there - here) <= stride, destination, onward)
        names = ", ".join(np.compress(under_way, self._space.names))
        return [f"recentering {names}: {rate:.0%} of episodes at the center succeeded"]
