"""Reproducible noise for batched simulation."""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array, Indices

_BLOCK_SIZE = 64  # Draws are made ahead in blocks, since each call of a generator is slow.


class EpisodeRng:
    """Random numbers for a batch of robots, one stream per episode seed and `purpose`.

    An episode therefore repeats exactly, in any slot of any batch.
    """

    def __init__(self, robots: int, width: int, purpose: str) -> None:
        self._purpose = int.from_bytes(purpose.encode()[:4])
        self._generators: dict[int, np.random.Generator] = {}
        self._blocks = np.zeros((robots, _BLOCK_SIZE, width))
        self._draw_counts = np.zeros(robots, dtype=np.intp)
        self._all_robots = np.arange(robots)

    def reset(self, robots: Indices, seeds: Sequence[int]) -> None:
        for robot, seed in zip(robots.tolist(), seeds, strict=True):
            self._generators[robot] = np.random.default_rng([seed, self._purpose])
        self._draw_counts[robots] = 0

    def normal(self, robots: Indices | None = None) -> Array:
        """Return standard normal numbers shaped (robots, width); zeros before a robot's reset."""
        robots = self._all_robots if robots is None else robots
        rows = self._draw_counts[robots] % _BLOCK_SIZE
        for robot in robots[rows == 0].tolist():
            if robot in self._generators:
                self._generators[robot].standard_normal(out=self._blocks[robot])
        self._draw_counts[robots] += 1
        return self._blocks[robots, rows]
