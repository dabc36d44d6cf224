"""The one rule that makes the ranges out of two kinds of knowledge.

The estimate says where the center goes and what must be covered. Competence, which only the
strategy judges, says how much margin lies around that.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.core.estimate import HardwareEstimate
from adr.core.parameters import Range, Space
from adr.ranges.strategies.protocol import OUTWARD, Box

_FIRST_MARGIN = 0.02


class RangeBounds:
    """Holds the ranges in SI units, so that a value that has not moved stays exact.

    `box` is the same in unit coordinates, and `measured` the interval that must be covered.
    """

    def __init__(self, space: Space, max_margin: float, belief: HardwareEstimate) -> None:
        self.space = space
        self.belief = belief
        self.frozen = False
        self.pinned = np.zeros(len(space), dtype=bool)
        self._max_margin = max_margin
        self.center = space.nominal.copy()
        self.edges = space.from_unit(space.to_unit(space.nominal) + OUTWARD * _FIRST_MARGIN)
        for index, parameter in enumerate(space.parameters):
            if parameter.start is not None:
                self.edges[:, index] = parameter.start
        self._confine()

    @property
    def max_margin(self) -> float:
        return min(self._max_margin + self.belief.extra_margin, 1.0)

    def ranges(self) -> dict[str, Range]:
        rows = np.vstack([self.edges, self.center]).T.tolist()
        return {name: Range(*row) for name, row in zip(self.space.names, rows, strict=True)}

    def take(self, ranges: Mapping[str, Range]) -> None:
        """Take these ranges, as far as today's limits and measurements allow."""
        for index, parameter in enumerate(self.space.parameters):
            if (each := ranges.get(parameter.name)) is not None:
                values = np.clip([each.low, each.high, each.center], *parameter.limits)
                self.edges[:, index], self.center[index] = values[:2], values[2]
        self._confine()

    def follow(self, belief: HardwareEstimate, at_once: bool) -> None:
        """Cover a new estimate. The centers set out for it, or jump there if `at_once`."""
        self.belief = belief
        self._confine()
        if at_once:
            self.center, moved = self.destination(), self.center != self.destination()
            anew = moved & ~self.pinned & belief.identified
            self.edges = np.where(anew, self.center, self.edges)
            self._confine()

    def move(self, edges: Array) -> None:
        """Put the edges at these unit coordinates, as far as the rule allows."""
        self.edges = np.where(edges == self.box.edges, self.edges, self.space.from_unit(edges))
        self.edges = np.clip(self.edges, *np.sort([self._inner, self._outer], axis=0))
        self._confine()

    def destination(self) -> Array:
        """Return where the centers are heading."""
        if self.frozen:
            return self.center
        wanted = np.where(self.belief.located, self.belief.mean, self.space.nominal)
        return np.where(self.pinned, np.clip(wanted, *self.edges), wanted)

    def travel(self, stride: float) -> None:
        """Move the centers toward their destination, by at most `stride` in unit coordinates."""
        destination = self.destination()
        here, there = self.box.center, self.space.to_unit(destination)
        onward = self.space.from_unit(here + np.sign(there - here) * stride)
        self.center = np.where(np.abs(there - here) <= stride, destination, onward)
        self._confine()

    def pin(self, name: str, low: float | None, high: float | None) -> None:
        """Hold one range at these ends. An end that is None stays where it is."""
        index = self.space.index(name)
        low = float(self.edges[0, index]) if low is None else low
        high = float(self.edges[1, index]) if high is None else high
        for end in (low, high):
            self.space.check(name, end)
        if low > high:
            raise InputError(f"{name}: the ends cross: {low:g} is above {high:g}.")
        least, most = self.measured[:, index]
        if self.belief.identified[index] and not low <= least <= most <= high:
            raise InputError(
                f"{name}: a range always covers what was measured, here {least:.6g} to {most:.6g}. "
                "Pin it wider than that."
            )
        self.pinned[index] = True
        self.take({name: Range(low, high, float(np.clip(self.center[index], low, high)))})

    def hold(self, *, frozen: bool, pinned: Mask) -> None:
        self.frozen, self.pinned = frozen, pinned
        self._confine()

    def holds(self) -> dict[str, Any]:
        return {
            "frozen": self.frozen,
            "pinned": np.compress(self.pinned, self.space.names).tolist(),
        }

    def _confine(self) -> None:
        """Work out how far each edge may go either way, and bring it within that.

        An edge is a place, not a distance from the center, so competence never slides along
        with a center that travels: the edge that the center pushes has no margin until it has
        earned one.
        """
        space, belief = self.space, self.belief
        limits = np.array([space.lower, space.upper])
        self.measured = np.clip(
            np.where(belief.identified, belief.mean + OUTWARD * belief.reach, self.center), *limits
        )
        inner = _outermost(self.measured, self.center)
        capped = space.from_unit(space.to_unit(inner) + OUTWARD * self.max_margin)
        outer = _outermost(np.where(belief.identified, capped, limits), inner)
        # A range that a user holds gives way to nothing but the duty to cover the measured robot.
        held, kept = self.pinned | self.frozen, _outermost(self.edges, inner)
        self._inner, self._outer = np.where(held, kept, inner), np.where(held, kept, outer)
        self.edges = np.clip(self.edges, *np.sort([self._inner, self._outer], axis=0))
        self.box = Box(
            space.to_unit(self.center), *space.to_unit([self.edges, self._inner, self._outer])
        )
        for array in vars(self.box).values():
            array.flags.writeable = False


def _outermost(one: Array, other: Array) -> Array:
    # Adding zero turns −0.0 back into 0.0.
    outermost: Array = OUTWARD * np.maximum(OUTWARD * one, OUTWARD * other) + 0.0
    return outermost
