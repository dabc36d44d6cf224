"""Many robots with their motors: commands go in, motion comes out."""

from adr.arrays import Array, Indices
from adr.sim.actuators import Actuators
from adr.sim.bullet import BulletEngine
from adr.sim.catalogue import DELAY, Model, Physics
from adr.sim.robot import JointState

LONGEST_STEP = 0.005
"""The longest physics step, in seconds."""


class World:
    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        self._engine = BulletEngine(model, robots, time_step)
        self._actuators = Actuators(
            robots, len(model.robot.movable_joints), time_step, model.largest(DELAY).max()
        )

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        """Start these robots anew. Nothing of their last episode remains."""
        self._engine.reset(robots, physics, start)
        self._actuators.reset(robots, physics)

    def prime(self, command: Array) -> None:
        """Feed the motors one physics step of earlier commands, while the robots stand still."""
        self._actuators.torque(command)

    def step(self, command: Array) -> None:
        """Advance one physics step under commands shaped (robots, joints)."""
        self._engine.step(self._actuators.torque(command))

    def state(self) -> JointState:
        """Return the true state, without sensor noise."""
        return self._engine.state()

    def close(self) -> None:
        self._engine.close()
