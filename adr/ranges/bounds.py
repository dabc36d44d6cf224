"""The current ranges, and the bounds on how far each edge may widen or narrow.

The estimate says where the center goes and what must be covered. The policy's competence, which
only the strategy assesses, says how much margin lies around that.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.core.estimate import HardwareEstimate
from adr.core.parameters import Range, Space
from adr.ranges.strategies.protocol import OUTWARD, Box, clip_edges, outermost

_INITIAL_MARGIN = 0.02


class RangeBounds:
    """The ranges, kept within the limits, around what was measured, and where a user holds them.

    `center` and `edges` are in SI units, so that a value that has not moved stays exact. `box` is
    the same in unit coordinates, and `measured_interval` is what the edges must cover.
    """

    def __init__(self, space: Space, max_margin: float, estimate: HardwareEstimate) -> None:
        self.space = space
        self.estimate = estimate
        self.frozen = False
        self.pinned = np.zeros(len(space), dtype=bool)
        self._max_margin = max_margin
        self.center = space.nominal.copy()
        self.edges = space.from_unit(space.to_unit(space.nominal) + OUTWARD * _INITIAL_MARGIN)
        for index, parameter in enumerate(space.parameters):
            if parameter.start is not None:
                self.edges[:, index] = parameter.start
        self._enforce_bounds()

    @property
    def max_margin(self) -> float:
        """How far an edge may lie beyond what was measured, in unit coordinates."""
        return min(self._max_margin + self.estimate.extra_margin, 1.0)

    def ranges(self) -> dict[str, Range]:
        rows = np.vstack([self.edges, self.center]).T.tolist()
        return {name: Range(*row) for name, row in zip(self.space.names, rows, strict=True)}

    def values_at(self, points: Array) -> Array:
        """Convert points to SI units. That rounds, but an edge or a center comes out exact."""
        box = self.box
        values = self.space.from_unit(points)
        np.clip(values, *self._outer, out=values)
        (low, high), (unit_low, unit_high) = self.edges, box.edges
        np.copyto(values, low, where=(points == unit_low) | (points > unit_low) & (values < low))
        np.copyto(
            values, high, where=(points == unit_high) | (points < unit_high) & (values > high)
        )
        np.copyto(values, self.center, where=points == box.center)
        return values

    def set_ranges(self, ranges: Mapping[str, Range]) -> None:
        """Adopt these ranges, as far as the current limits and measurements allow."""
        for index, parameter in enumerate(self.space.parameters):
            if (new := ranges.get(parameter.name)) is not None:
                self.edges[:, index] = np.clip([new.low, new.high], *parameter.limits)
                self.center[index] = np.clip(new.center, *parameter.limits)
        self._enforce_bounds()

    def set_estimate(self, estimate: HardwareEstimate, at_once: bool) -> None:
        """Cover a new estimate. The centers will move to it in steps, or jump if `at_once`."""
        self.estimate = estimate
        self._enforce_bounds()
        if at_once:
            target = self.target_center()
            restarted = (self.center != target) & ~self.pinned & estimate.identified
            self.center = target
            self.edges = np.where(restarted, target, self.edges)
            self._enforce_bounds()

    def move_edges(self, edges: Array) -> None:
        """Widen or narrow the ranges to these unit coordinates, as far as the bounds allow."""
        self.edges = np.where(edges == self.box.edges, self.edges, self.space.from_unit(edges))
        self.edges = clip_edges(self.edges, self._inner, self._outer)
        self._enforce_bounds()

    def target_center(self) -> Array:
        if self.frozen:
            return self.center
        target = np.where(self.estimate.constrained, self.estimate.mean, self.space.nominal)
        return np.where(self.pinned, np.clip(target, *self.edges), target)

    def move_center(self, max_step: float) -> None:
        """Move the centers toward their target, by at most `max_step` in unit coordinates."""
        target = self.target_center()
        offset = self.space.to_unit(target) - self.box.center
        stepped = self.space.from_unit(self.box.center + np.sign(offset) * max_step)
        self.center = np.where(np.abs(offset) <= max_step, target, stepped)
        self._enforce_bounds()

    def pin(self, name: str, low: float | None, high: float | None) -> None:
        """Hold one range at these ends. An end that is None stays where it is."""
        index = self.space.index(name)
        low = float(self.edges[0, index]) if low is None else low
        high = float(self.edges[1, index]) if high is None else high
        for end in (low, high):
            self.space.check(name, end)
        if low > high:
            raise InputError(f"{name}: the ends cross: {low:g} is above {high:g}.")
        lowest, highest = self.measured_interval[:, index]
        if self.estimate.identified[index] and not low <= lowest <= highest <= high:
            raise InputError(
                f"{name}: a range always covers what was measured, here {lowest:.6g} to "
                f"{highest:.6g}. Pin it wider than that."
            )
        self.pinned[index] = True
        self.set_ranges({name: Range(low, high, float(np.clip(self.center[index], low, high)))})

    def set_holds(self, *, frozen: bool, pinned: Mask) -> None:
        self.frozen, self.pinned = frozen, pinned
        self._enforce_bounds()

    def holds(self) -> dict[str, Any]:
        """Return the freeze and the pins, as a run stores them."""
        pinned_names = np.compress(self.pinned, self.space.names).tolist()
        return {"frozen": self.frozen, "pinned": pinned_names}

    def _enforce_bounds(self) -> None:
        """Work out how far each edge may go either way, and bring it within that.

        An edge is a place, not a distance from the center, so competence never slides along with
        a moving center: the edge that the center pushes has no margin until it has earned one.
        """
        space, estimate = self.space, self.estimate
        limits = np.array([space.lower, space.upper])
        interval = estimate.mean + OUTWARD * estimate.half_width
        self.measured_interval = np.where(estimate.identified, interval, self.center).clip(*limits)
        inner = outermost(self.measured_interval, self.center)
        with_margin = space.from_unit(space.to_unit(inner) + OUTWARD * self.max_margin)
        outer = outermost(np.where(estimate.identified, with_margin, limits), inner)
        # A range that a user holds moves only to cover the measured robot.
        held = self.pinned | self.frozen
        held_edges = outermost(self.edges, inner)
        self._inner = np.where(held, held_edges, inner)
        self._outer = np.where(held, held_edges, outer)
        self.edges = clip_edges(self.edges, self._inner, self._outer)
        sides = space.to_unit([self.edges, self._inner, self._outer])
        self.box = Box(space.to_unit(self.center), *sides)
        for array in vars(self.box).values():
            array.flags.writeable = False
