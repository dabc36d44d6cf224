"""The interface of a strategy. All is in unit coordinates, which run from limit to limit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from adr.core.arrays import Array, Mask

OUTWARD = np.array([[-1.0], [1.0]])  # The direction in which each side widens, the low side first.
LIMIT_EDGES = np.array([[0.0], [1.0]])


@dataclass(frozen=True)
class Box:
    """The ranges. `center` is shaped (parameters,), and the others (sides, parameters)."""

    center: Array
    edges: Array
    inner: Array  # No edge narrows past this: the center, and whatever was measured.
    outer: Array  # No edge widens past this: the limit, or `max_margin` beyond what was measured.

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


class Proposal(NamedTuple):
    edges: Array
    evidence: Any
    joint: Mask


class Strategy(Protocol):
    """A way to draw episodes and to move edges, built from the first `Box` and the `Settings`."""

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        """Return points within the box, shaped (count, parameters)."""

    def learn(self, box: Box, points: Array, success: Mask) -> Iterable[Verdict]:
        """Take finished episodes, which may be late, and may not be its own draws."""

    def state(self) -> Any:
        """Return what it has learned, as JSON could hold it."""

    def restore(self, state: Any) -> None: ...


class Settings(Protocol):
    """What strategies read of the config's `adaptation` section."""

    strategy: str
    widen_above: float
    narrow_below: float
    buffer: int
    step: float
    kl_step: float


def uniform_between(edges: Array, count: int, rng: np.random.Generator) -> Array:
    low, high = edges
    points: Array = low + (high - low) * rng.random((count, len(low)))
    return points


def clip_edges(edges: Array, inner: Array, outer: Array) -> Array:
    lower, upper = np.sort([inner, outer], axis=0)
    return np.clip(edges, lower, upper)
