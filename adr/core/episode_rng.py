"""Random numbers for many robots at once, each from its own episode's seed alone."""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array, Indices

_ROLLS_PER_DRAW = 64


class EpisodeRng:
    """What a robot rolls depends on neither its place in the batch nor its neighbors."""

    def __init__(self, robots: int, width: int, purpose: str) -> None:
        """Dice of different purposes are independent, though they share their seeds."""
        self._purpose = int.from_bytes(purpose.encode()[:4])
        self._generators: dict[int, np.random.Generator] = {}
        self._drawn = np.zeros((robots, _ROLLS_PER_DRAW, width))
        self._rolls = np.zeros(robots, dtype=np.intp)
        self._everyone = np.arange(robots)

    def reset(self, robots: Indices, seeds: Sequence[int]) -> None:
        for robot, seed in zip(robots.tolist(), seeds, strict=True):
            self._generators[robot] = np.random.default_rng([seed, self._purpose])
        self._rolls[robots] = 0

    def normal(self, robots: Indices | None = None) -> Array:
        """Return standard normal numbers shaped (robots, width). No episode, no randomness."""
        robots = self._everyone if robots is None else robots
        slot = self._rolls[robots] % _ROLLS_PER_DRAW
        for robot in robots[slot == 0].tolist():
            if robot in self._generators:
                self._generators[robot].standard_normal(out=self._drawn[robot])
        self._rolls[robots] += 1
        return self._drawn[robots, slot]
