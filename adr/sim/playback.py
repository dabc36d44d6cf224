"""Plays recorded commands through the simulation, open loop."""

import math
from dataclasses import replace

import numpy as np

from adr.arrays import Array
from adr.sim.catalogue import DELAY, LAG, Model
from adr.sim.robot import JointState
from adr.sim.world import LONGEST_STEP, World

_ROBOTS = 32
_LAGS_TO_SETTLE = 5


class Playback:
    """Simulates batches of short runs, without joint limits: the log shows what the robot did."""

    time_step = LONGEST_STEP

    def __init__(self, model: Model) -> None:
        self._model = replace(model, robot=model.robot.without_limits())
        self._world = World(self._model, _ROBOTS, self.time_step)
        memory = model.largest(DELAY) + _LAGS_TO_SETTLE * model.largest(LAG)
        self.lead_steps = math.ceil(memory.max() / self.time_step)

    def simulate(self, values: Array, position: Array, velocity: Array, commands: Array) -> Array:
        """Return positions shaped (runs, steps + 1, joints), the start included.

        `values` is (runs, parameters), the start state (runs, joints), and `commands`
        (runs, lead_steps + steps, joints). The lead fills the motors' delay and lag.
        """
        runs, steps = len(values), commands.shape[1] - self.lead_steps
        positions = np.empty((runs, steps + 1, position.shape[1]))
        positions[:, 0] = position
        for first in range(0, runs, _ROBOTS):
            # Robots that the last batch leaves over repeat its last run.
            batch = np.minimum(first + np.arange(_ROBOTS), runs - 1)
            start = JointState(position[batch], velocity[batch])
            self._world.reset(np.arange(_ROBOTS), self._model.physics(values[batch]), start)
            for command in commands[batch, : self.lead_steps].swapaxes(0, 1):
                self._world.prime(command)
            for step, command in enumerate(commands[batch, self.lead_steps :].swapaxes(0, 1)):
                self._world.step(command)
                positions[batch, step + 1] = self._world.state().position
        return positions

    def close(self) -> None:
        self._world.close()
