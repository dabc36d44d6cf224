"""From commands to joint torques: a delay, then a gain, then a first-order lag."""

import math

import numpy as np

from adr.arrays import Array, Indices
from adr.sim.catalogue import DELAY, GAIN, LAG, Physics


class Actuators:
    """The motors of every robot of a world.

    Each torque is the mean over its physics step, so a delay or a lag that is a fraction of a
    step still delivers the right impulse at the right time.
    """

    def __init__(self, robots: int, joints: int, time_step: float, longest_delay: float) -> None:
        self._time_step = time_step
        shape = (robots, joints)
        self._commands = np.zeros((math.floor(longest_delay / time_step) + 2, *shape))
        self._newest = 0
        self._robot, self._joint = np.indices(shape)
        self._whole_steps = np.zeros(shape, dtype=int)
        self._fraction = np.zeros(shape)
        self._gain = np.ones(shape)
        self._torque = np.zeros(shape)
        self._left_at_end = np.zeros(shape)
        self._left_on_average = np.zeros(shape)

    def reset(self, robots: Indices, physics: Physics) -> None:
        """Take new values, and forget these robots' history: no command outlives its episode."""
        self._commands[:, robots] = 0
        self._torque[robots] = 0
        self._gain[robots] = physics[GAIN]
        self._fraction[robots], self._whole_steps[robots] = np.modf(
            physics[DELAY] / self._time_step
        )
        # The share of the gap between torque and target that is left at a step's end.
        lag_in_steps = physics[LAG] / self._time_step
        self._left_at_end[robots] = np.exp(-1 / np.maximum(lag_in_steps, 1e-12))
        self._left_on_average[robots] = lag_in_steps * (1 - self._left_at_end[robots])

    def torque(self, command: Array) -> Array:
        """Advance one physics step and return torques in N·m, shaped (robots, joints)."""
        self._newest = (self._newest + 1) % len(self._commands)
        self._commands[self._newest] = command
        slot = self._newest - self._whole_steps  # A negative slot wraps around by itself.
        newer = self._commands[slot, self._robot, self._joint]
        older = self._commands[slot - 1, self._robot, self._joint]
        target = self._gain * (newer + self._fraction * (older - newer))
        gap = self._torque - target
        self._torque = target + gap * self._left_at_end
        mean: Array = target + gap * self._left_on_average
        return mean
