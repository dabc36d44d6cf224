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
from adr.ranges.strategies.protocol import OUTWARD, Box, clip_edges, innermost, outermost

_INITIAL_MARGIN = 0.02


class RangeBounds:
    """The ranges, kept within the limits, around what was measured, and where a user holds them.

    `center` and `edges` are in SI units, so that a value that has not moved stays exact. `box` is
    the same in unit coordinates, and `measured_interval` is what the edges must cover.

    The bounds never overwrite the *own* edges, which are where the strategy or a user last put
    each. So when a measurement ceases to push or to confine an edge, it returns there.
    """

    def __init__(self, space: Space, max_margin: float, estimate: HardwareEstimate) -> None:
        self.space = space
        self.estimate = estimate
        self.frozen = False
        self.pinned = np.zeros(len(space), dtype=bool)
        self._max_margin = max_margin
        self.center = space.nominal.copy()
        self._start = space.from_unit(space.to_unit(space.nominal) + OUTWARD * _INITIAL_MARGIN)
        for index, parameter in enumerate(space.parameters):
            if parameter.start is not None:
                self._start[:, index] = parameter.start
        self.edges, self._own_edges = self._start.copy(), self._start.copy()
        self._enforce_bounds()

    @property
    def max_margin(self) -> float:
        """How far any edge may lie beyond what was measured, in unit coordinates."""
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
        self.edges = self.edges.copy()
        for index, parameter in enumerate(self.space.parameters):
            if (new := ranges.get(parameter.name)) is not None:
                self._own_edges[:, index] = np.clip([new.low, new.high], *parameter.limits)
                self.edges[:, index] = self._own_edges[:, index]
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
            crossed = np.array([self.space.upper, self.space.lower])  # Nothing is mastered yet.
            self._own_edges = np.where(restarted, crossed, self._own_edges)
            self._enforce_bounds()

    def withdraw_to(self, estimate: HardwareEstimate) -> None:
        """Take an estimate that lacks some measurement, and undo the centers' travel toward that.

        A center may stay on its way from the nominal value to the new target. If it has to leave
        its own edges behind, the policy has not been shown to cope, and the range starts anew.
        """
        before, covered = self._measured_center(), self.measured_interval
        self.estimate = estimate
        target, nominal = self._measured_center(), self.space.nominal
        on_the_way = np.clip(self.center, np.minimum(nominal, target), np.maximum(nominal, target))
        # A slight change of the target does not excuse a jump from wherever else the center is.
        follows = ~self._is_near(target, before) | self._is_near(on_the_way, self.center)
        center = np.where(follows & (target != before), on_the_way, self.center)
        low, high = self._own_edges
        center = np.where(self.pinned & (low <= high), np.clip(center, low, high), center)
        has_jumped = ~self._is_near(center, self.center) | ((low > high) & (center != self.center))
        starts_anew = has_jumped & ((center < low) | (center > high)) & ~self.pinned
        start = np.where(center == nominal, self._start, center)
        self.center, self._own_edges = center, np.where(starts_anew, start, self._own_edges)

        # A range that a user holds gives back what was pushed, and a frozen one also what was cut.
        inner, outer = self._measured_bounds()
        free = np.where(self.pinned, inner, clip_edges(self._own_edges, inner, outer))
        unpushed = innermost(self._own_edges, self.edges)
        is_affected = (target != before) | (self.measured_interval != covered).any(axis=0)
        self.edges = np.where(is_affected, outermost(unpushed, free), self.edges)
        self._enforce_bounds()

    def move_edges(self, edges: Array) -> None:
        """Widen or narrow the ranges to these unit coordinates, as far as the bounds allow."""
        values = clip_edges(self.space.from_unit(edges), self._inner, self._outer)
        moved = (edges != self.box.edges) & (values != self.edges)
        self._own_edges = np.where(moved, values, self._own_edges)
        self._enforce_bounds()

    def target_center(self) -> Array:
        if self.frozen:
            return self.center
        target = self._measured_center()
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
        is_given = [low is not None, high is not None]
        low = float(self.edges[0, index]) if low is None else low
        high = float(self.edges[1, index]) if high is None else high
        for end in (low, high):
            self.space.check(name, end)
        if low > high:
            raise InputError(f"{name}: the ends cross: {low:g} is above {high:g}.")
        lowest, highest = self.measured_interval[:, index]
        if self.estimate.has_interval[index] and not low <= lowest <= highest <= high:
            raise InputError(
                f"{name}: a range always covers what was measured, here {lowest:.6g} to "
                f"{highest:.6g}. Pin it wider than that."
            )
        self.pinned[index] = True
        self.edges = np.where(np.arange(len(self.space)) == index, [[low], [high]], self.edges)
        self._own_edges[:, index] = np.where(is_given, [low, high], self._own_edges[:, index])
        self.center[index] = np.clip(self.center[index], low, high)
        self._enforce_bounds()

    def set_holds(self, *, frozen: bool, pinned: Mask) -> None:
        self.frozen, self.pinned = frozen, pinned
        self._enforce_bounds()

    def holds(self) -> dict[str, Any]:
        """Return the freeze, the pins and the own edges that differ, as a run stores them."""
        pinned_names = np.compress(self.pinned, self.space.names).tolist()
        differing = np.flatnonzero((self._own_edges != self.edges).any(axis=0))
        own = {self.space.names[index]: self._own_edges[:, index].tolist() for index in differing}
        return {"frozen": self.frozen, "pinned": pinned_names, "own_edges": own}

    def restore_own_edges(self, stored: Mapping[str, list[float]]) -> None:
        """Take those that explain the present edges. They may be older, or of another config."""
        edges, own = self.edges, self._own_edges.copy()
        for index, parameter in enumerate(self.space.parameters):
            if parameter.name in stored:
                self._own_edges[:, index] = np.clip(stored[parameter.name], *parameter.limits)
        self._enforce_bounds()
        self._own_edges = np.where(self.edges == edges, self._own_edges, own)
        self._enforce_bounds()

    def _is_near(self, one: Array, other: Array) -> Mask:
        is_near: Mask = (
            np.abs(self.space.to_unit(one) - self.space.to_unit(other)) <= _INITIAL_MARGIN
        )
        return is_near

    def _measured_center(self) -> Array:
        return np.where(self.estimate.has_center, self.estimate.mean, self.space.nominal)

    def _margins(self) -> Array:
        """Real failures widen the margin of each parameter in proportion to its uncertainty."""
        estimate = self.estimate
        uncertainty = estimate.identified * estimate.half_width / self.space.span
        share = uncertainty / (uncertainty.max(initial=0) or 1)
        return self._max_margin + estimate.extra_margin * share

    def _measured_bounds(self) -> tuple[Array, Array]:
        """Return how far each edge may narrow and widen, if no user holds it.

        An edge is a place, not a distance from the center, so competence never slides along with
        a moving center: the edge that the center pushes has no margin until it has earned one.
        """
        space, estimate = self.space, self.estimate
        limits = np.array([space.lower, space.upper])
        interval = np.where(estimate.has_interval, estimate.interval(space), self.center)
        self.measured_interval: Array = interval.clip(*limits)
        inner = outermost(self.measured_interval, self.center)
        with_margin = space.from_unit(space.to_unit(inner) + OUTWARD * self._margins())
        return inner, outermost(np.where(estimate.has_interval, with_margin, limits), inner)

    def _enforce_bounds(self) -> None:
        inner, outer = self._measured_bounds()
        # A range that a user holds moves only to cover the measured robot.
        held = self.pinned | self.frozen
        held_edges = outermost(self.edges, inner)
        self._inner = np.where(held, held_edges, inner)
        self._outer = np.where(held, held_edges, outer)
        self.edges = clip_edges(self._own_edges, self._inner, self._outer)
        sides = self.space.to_unit([self.edges, self._inner, self._outer])
        self.box = Box(self.space.to_unit(self.center), *sides)
        for array in vars(self.box).values():
            array.flags.writeable = False
