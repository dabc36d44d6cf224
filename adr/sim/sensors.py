"""Joint encoders with Gaussian noise."""

from collections.abc import Sequence

import numpy as np

from adr.arrays import Indices
from adr.sim.catalogue import NOISE, VELOCITY_NOISE, Physics
from adr.sim.robot import JointState

_READINGS_PER_DRAW = 64


class Encoders:
    """The encoders of every robot of a world.

    Each robot's noise comes from its episode's own generator, whatever the others do.
    """

    def __init__(self, robots: int, joints: int) -> None:
        self._generators: dict[int, np.random.Generator] = {}
        self._std = np.zeros((robots, 2, joints))
        self._noise = np.zeros((robots, _READINGS_PER_DRAW, 2, joints))
        self._readings = np.zeros(robots, dtype=int)

    def reset(
        self, robots: Indices, physics: Physics, generators: Sequence[np.random.Generator]
    ) -> None:
        self._std[robots] = np.stack([physics[NOISE], physics[VELOCITY_NOISE]], axis=1)
        self._generators.update(zip(robots.tolist(), generators, strict=True))
        self._readings[robots] = 0

    def read(self, robots: Indices, truth: JointState) -> JointState:
        """Take one reading of these robots. `truth` has a row for each."""
        slot = self._readings[robots] % _READINGS_PER_DRAW
        for robot in robots[slot == 0].tolist():
            self._generators[robot].standard_normal(out=self._noise[robot])
        self._readings[robots] += 1
        noise = self._noise[robots, slot] * self._std[robots]
        return JointState(truth.position + noise[:, 0], truth.velocity + noise[:, 1])
