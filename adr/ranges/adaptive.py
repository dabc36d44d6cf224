"""The `adaptive` strategy: finds how far the policy's competence reaches on each side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc

from adr.arrays import Array, Mask
from adr.ranges.box import OUTWARD, Box, Move

_PROBE_SHARE = 0.6
_CONFIDENCE = 0.9
_MOST_TRIALS = 60
"""A test that is still open by then starts again, since the policy has changed meanwhile."""
_FIRST_STEP, _LEAST_STEP, _MOST_STEP = 0.02, 0.005, 0.15
_GROWTH, _SHRINKAGE = 1.6, 0.5


@dataclass
class _Sides:
    """The running test of every side. Arrays are shaped (sides, parameters)."""

    tested_edge: Array
    trials: Array
    successes: Array
    step: Array
    last_direction: Array
    """1 after widening, −1 after narrowing, and 0 before either."""

    def restart(self, which: Mask) -> None:
        self.trials[which] = 0
        self.successes[which] = 0


class Adaptive:
    """Runs a sequential test at every edge, and moves the edge as soon as the test is sure.

    The step grows while decisions agree, and shrinks when they flip.
    """

    def __init__(self, parameters: int, widen_above: float, narrow_below: float) -> None:
        self._widen_above = widen_above
        self._narrow_below = narrow_below
        shape = (2, parameters)
        self._sides = _Sides(
            tested_edge=np.full(shape, -1.0),
            trials=np.zeros(shape),
            successes=np.zeros(shape),
            step=np.full(shape, _FIRST_STEP),
            last_direction=np.zeros(shape),
        )

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        """Draw points evenly from the box, and pin one parameter of each probe to an edge."""
        low, high = box.edges
        points: Array = rng.uniform(low, high, size=(count, len(low)))
        movable = np.argwhere(box.inner != box.outer)
        if len(movable):
            probes = np.flatnonzero(rng.random(count) < _PROBE_SHARE)
            side, parameter = rng.choice(movable, size=len(probes)).T
            points[probes, parameter] = box.edges[side, parameter]
        return points

    def learn(self, box: Box, points: Array, success: Mask) -> list[Move]:
        """Count the episodes that ran at today's edges. Those at an earlier edge say nothing."""
        sides = self._sides
        sides.restart((box.edges != sides.tested_edge) | (sides.trials >= _MOST_TRIALS))
        sides.tested_edge = box.edges
        at_edge = points[:, None, :] == box.edges
        sides.trials += at_edge.sum(axis=0)
        sides.successes += at_edge[success].sum(axis=0)

        # The posterior of the success rate, from a uniform prior.
        posterior = (sides.successes + 1, sides.trials - sides.successes + 1)
        tried = sides.trials > 0
        widen = tried & (1 - betainc(*posterior, self._widen_above) >= _CONFIDENCE)
        narrow = tried & (betainc(*posterior, self._narrow_below) >= _CONFIDENCE)
        direction = 1 * (widen & (box.edges != box.outer)) - (narrow & (box.edges != box.inner))
        moves = [
            self._move(box, side, parameter, direction[side, parameter])
            for side, parameter in np.argwhere(direction).tolist()
        ]
        sides.restart(widen | narrow)
        return moves

    def state(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in vars(self._sides).items()}

    def restore(self, state: dict[str, Any]) -> None:
        self._sides = _Sides(**{name: np.array(value) for name, value in state.items()})

    def _move(self, box: Box, side: int, parameter: int, direction: int) -> Move:
        sides, at = self._sides, (side, parameter)
        if sides.last_direction[at]:
            factor = _GROWTH if direction == sides.last_direction[at] else _SHRINKAGE
            sides.step[at] = np.clip(sides.step[at] * factor, _LEAST_STEP, _MOST_STEP)
        sides.last_direction[at] = direction
        edge = box.edges[at] + OUTWARD[side, 0] * direction * sides.step[at]
        evidence = f"{sides.successes[at]:.0f} of {sides.trials[at]:.0f} episodes succeeded"
        return Move(side, parameter, edge, evidence)
