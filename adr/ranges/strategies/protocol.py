"""The interfaces of strategies. All is in unit coordinates, which run from limit to limit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from adr.core.arrays import Array, Mask, NamedArrays
from adr.ranges.episodes import Draws, Outcomes

OUTWARD = np.array([[-1.0], [1.0]])  # The direction in which each side widens, the low side first.
LIMIT_EDGES = np.array([[0.0], [1.0]])


@dataclass(frozen=True)
class Box:
    """The ranges. `center` is shaped (parameters,), and the others (sides, parameters)."""

    center: Array
    edges: Array
    inner: Array  # No edge narrows past this: the center, and whatever was measured.
    outer: Array  # No edge widens past this: the limit, or `max_margin` beyond what was measured.

    @property
    def may_draw_from_limits(self) -> bool:
        """Whether the whole limits are more than the ranges, and nothing keeps a draw from them."""
        return bool((self.outer == LIMIT_EDGES).all() and (self.edges != LIMIT_EDGES).any())

    def uniform(self, count: int, rng: np.random.Generator) -> Array:
        """Draw points uniformly from the ranges, shaped (count, parameters)."""
        return uniform_between(self.edges, count, rng)

    def probes(self, sides: Mask, count: int, rng: np.random.Generator) -> Array:
        """Draw boundary samples: uniform points, each moved to the edge of one of these sides."""
        points = self.uniform(count, rng)
        if sides.any():
            side, parameter = rng.choice(np.argwhere(sides), size=count).T
            points[np.arange(count), parameter] = self.edges[side, parameter]
        return points


class Verdict(NamedTuple):
    """A strategy's decision on where an edge belongs. If it is there already, it has settled."""

    side: int  # 0 for low, 1 for high.
    parameter: int
    edge: float
    evidence: str = ""


class Strategy(Protocol):
    """A way to draw episodes and to move edges, built from the first `Box` and the `Settings`."""

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        """Return points within the box, shaped (count, parameters)."""

    def learn(self, box: Box, points: Array, success: Mask) -> Iterable[Verdict]:
        """Take finished episodes, which may be late, and may not be its own draws."""

    def state(self) -> Any:
        """Return what it has learned, as JSON could hold it."""

    def restore(self, state: Any) -> None: ...


@dataclass(frozen=True)
class Proposal:
    """Verdicts on all sides, in arrays shaped (sides, parameters)."""

    edges: Array  # NaN where there is no verdict
    evidence: Callable[[int, int], str]  # For a side and a parameter whose edge moves
    unsure: Mask | bool = False  # The edge is still being tested.
    joint: Mask | bool = False  # It could be wider alone, but not with the other ranges.


class CurriculumStrategy(Protocol):
    """What the curriculum drives. Unlike a `Strategy`, it may draw anywhere within `box.outer`."""

    def follow(self, box: Box, next_id: int) -> None:
        """Take the ranges that the episodes from `next_id` on are drawn from."""

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Draws:
        """Return episodes in random order, with some uniform ones among the evaluations."""

    def learn(self, box: Box, outcomes: Outcomes) -> Proposal | None: ...

    def state(self) -> Any:
        """Return what is saved as the run goes, as JSON could hold it."""

    def restore(self, state: Any) -> None: ...

    def arrays(self) -> NamedArrays:
        """Return what is too large for that, and is saved only when the run stops."""

    def restore_arrays(self, arrays: NamedArrays) -> None: ...


class Settings(Protocol):
    """What strategies read of the config's `adaptation` section."""

    strategy: str
    widen_above: float
    narrow_below: float
    buffer: int
    step: float
    kl_step: float


def uniform_between(edges: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw points uniformly between the two sides, shaped (count, parameters)."""
    low, high = edges
    points = rng.random((count, len(low)))
    points *= high - low  # In place, which for a large config takes half the time.
    points += low
    return points


def clip_edges(edges: Array, inner: Array, outer: Array) -> Array:
    return np.clip(edges, np.minimum(inner, outer), np.maximum(inner, outer))


def outermost(one: Array, other: Array) -> Array:
    """Return the wider of two edges, on each side."""
    # Adding zero turns −0.0 back into 0.0.
    wider: Array = OUTWARD * np.maximum(OUTWARD * one, OUTWARD * other) + 0.0
    return wider


def innermost(one: Array, other: Array) -> Array:
    return np.where(outermost(one, other) == one, other, one)
