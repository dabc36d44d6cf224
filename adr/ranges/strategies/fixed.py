"""The `fixed` strategy: plain domain randomization."""

from collections.abc import Iterator

import numpy as np

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import Box, Settings, Verdict


class Fixed:
    """A strategy that draws uniformly, and never moves an edge."""

    draws_uniformly = True

    def __init__(self, box: Box, settings: Settings) -> None:
        pass

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        return box.uniform(count, rng)

    def learn(self, box: Box, points: Array, success: Mask) -> Iterator[Verdict]:
        for (side, parameter), edge in np.ndenumerate(box.edges):
            yield Verdict(side, parameter, float(edge))

    def state(self) -> None:
        return None

    def restore(self, state: None) -> None:
        pass
