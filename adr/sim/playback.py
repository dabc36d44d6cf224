"""Plays recorded commands through the simulation, open loop."""

import math
from dataclasses import replace

import numpy as np

from adr.arrays import Array
from adr.sim.catalogue import DELAY, DERATING, LAG, NO_LOAD_SPEED, SUPPLY_SAG
from adr.sim.model import Model
from adr.sim.state import BodyState, JointState
from adr.sim.world import World

_ROBOTS = 32
_LAGS_TO_SETTLE = 5


class Playback:
    """Simulates batches of short runs, without the URDF's limits: the log shows what the robot did.

    A servo loop keeps its torque limit, which no command reveals, and so does a motor whose
    curve, sag or derating is measured from that limit.
    """

    def __init__(self, model: Model) -> None:
        rig = model.rig
        modeled = rig.control != "torque" or model.uses(NO_LOAD_SPEED, SUPPLY_SAG, DERATING).any()
        robot = rig.robot.without_limits(keep_efforts=bool(modeled))
        self._model = replace(model, rig=replace(rig, robot=robot))
        self.time_step = rig.physics_step
        self.holds_position = rig.control == "position"
        self._world = World(self._model, _ROBOTS, time_step=self.time_step)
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
        no_bodies = BodyState.at_rest(np.empty((_ROBOTS, 0, 4, 4)))
        for first in range(0, runs, _ROBOTS):
            # Robots that the last batch leaves over repeat its last run.
            batch = np.minimum(first + np.arange(_ROBOTS), runs - 1)
            physics = self._model.physics(values[batch], self.time_step)
            start = JointState(position[batch], velocity[batch])
            self._world.reset(np.arange(_ROBOTS), physics, start, no_bodies)
            for command in commands[batch, : self.lead_steps].swapaxes(0, 1):
                self._world.prime(command)
            for step, command in enumerate(commands[batch, self.lead_steps :].swapaxes(0, 1)):
                self._world.step(command)
                positions[batch, step + 1] = self._world.joints().position
        return positions

    def close(self) -> None:
        self._world.close()
