"""Many robots with their motors and gears, in either engine: commands go in, motion comes out."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.actuators.pipeline import Actuators
from adr.sim.actuators.transmission import Transmission
from adr.sim.engines.protocol import Engine, EngineName
from adr.sim.model.catalogue import ARMATURE, BACKLASH, COMPLIANCE, FRICTION, LOAD_FRICTION, PERIOD
from adr.sim.model.kinematics import mass_matrix, rest_pose
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, Drive, JointState

RUNAWAY_SPEED = 3000.0
"""In rad/s. No robot's joint is this fast, so the simulation has diverged."""
_FLYWHEEL = 1000.0
"""Times the robot's largest inertia. Nothing that the robot does can disturb such a joint."""


class World:
    def __init__(
        self,
        model: Model,
        robots: int,
        engine: EngineName = "pybullet",
        time_step: float | None = None,
    ) -> None:
        """Give a `time_step` here and to `Model.physics`, or to neither."""
        self._engine = _make_engine(engine, model, robots, time_step or model.time_step)
        shortest_step = time_step or model.minimum(PERIOD)[0] / model.substeps
        self._actuators = Actuators(model, robots, shortest_step)
        slack = model.uses(BACKLASH, COMPLIANCE).any()
        self._transmission = Transmission(model, robots) if slack else None
        self._loaded = model.uses(LOAD_FRICTION).any()
        shape = (robots, len(model.rig.robot.movable_joints))
        self._friction, self._load_friction, self._armature = np.zeros((3, *shape))
        self._time_step = np.ones((robots, 1))
        robot = model.rig.robot
        self._flywheel = _FLYWHEEL * mass_matrix(robot, rest_pose(robot)).max(initial=0)
        self._joints, self._stale = JointState(*np.zeros((2, *shape))), True
        # Every robot is a sound one from the start, also those that never get an episode.
        self.reset(
            np.arange(robots),
            model.physics(np.tile(model.space.nominal, (robots, 1)), time_step),
            self._joints,
            BodyState.at_rest(np.tile(np.eye(4), (robots, len(model.rig.free_bodies), 1, 1))),
        )

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        """Start these robots anew. Nothing of their last episode remains."""
        self._engine.reset(robots, physics, joints, bodies)
        self._actuators.reset(robots, physics, joints)
        if self._transmission is not None:
            self._transmission.reset(robots, physics, joints)
        if self._loaded:
            self._friction[robots] = physics[FRICTION]
            self._load_friction[robots] = physics[LOAD_FRICTION]
        self._armature[robots], self._time_step[robots] = physics[ARMATURE], physics.time_step
        if not self._stale:  # Reading everyone again would cost a seventh of a step.
            fresh, last = self._engine.joints(robots), self._joints
            self._joints = JointState(last.position.copy(), last.velocity.copy())
            self._joints.position[robots] = fresh.position
            self._joints.velocity[robots] = fresh.velocity

    def warm_up(
        self, physics: Physics, states: Sequence[JointState], commands: Array, powered: Array
    ) -> None:
        """Take the motors and gears of all robots through a past in which the links moved so.

        `states` has one more than there are commands, and ends with the state of the last reset.
        """
        everyone = np.arange(len(physics.table))
        self._actuators.reset(everyone, physics, states[0])
        if self._transmission is not None:
            self._transmission.reset(everyone, physics, states[0])
        for (state, after), command, on in zip(pairwise(states), commands, powered, strict=True):
            torque = self._actuators.torque(command, state) * on
            if self._transmission is not None:
                self._transmission.offer(torque)
                self._transmission.settle(after.velocity)

    def step(
        self,
        command: Array,
        push: Array | None = None,
        powered: Array | None = None,
        guide: Array | None = None,
        extra: Array | None = None,
    ) -> Array:
        """Advance one physics step, and return the motors' torques.

        `command` and `powered`, which is 0 for a motor that is off, are shaped (robots, joints).
        So is `guide`: a velocity that a joint is made to reach, or NaN. The other joints feel that
        motion in full. It needs a model in which the armature can vary. And so is `extra`, a
        torque that adds to the motors'.
        """
        joints = self.joints() if self._actuators.needs_state else self._joints
        motors = self._actuators.torque(command, joints)
        motors = motors if extra is None else motors + extra
        torque = motors = motors if powered is None else motors * powered
        friction = armature = None
        if self._loaded:
            friction = self._friction + self._load_friction * np.abs(torque)
        if self._transmission is not None:
            torque, armature = self._transmission.offer(torque)
        if guide is not None:
            free, acceleration = np.isnan(guide), (guide - self.joints().velocity) / self._time_step
            torque = np.where(free, torque, self._flywheel * acceleration)
            own = self._armature if armature is None else armature
            armature = np.where(free, own, self._flywheel)
        read = self._engine.step(
            Drive(torque, friction, armature, push), self._actuators.needs_state
        )
        self._joints, self._stale = read or self._joints, read is None
        if self._transmission is not None:
            self._transmission.settle(self.joints().velocity)
        return motors

    def joints(self) -> JointState:
        """Return the true state, without any sensor's faults."""
        if self._stale:
            self._joints, self._stale = self._engine.joints(), False
        return self._joints

    def bodies(self) -> BodyState:
        return self._engine.bodies()

    def contact_forces(self) -> Array:
        return self._engine.contact_forces()

    def close(self) -> None:
        self._engine.close()


def _make_engine(name: EngineName, model: Model, robots: int, time_step: float) -> Engine:
    # Imported late, so that a worker loads only the engine that it runs.
    if name == "mujoco":
        from adr.sim.engines.mujoco.engine import MujocoEngine

        return MujocoEngine(model, robots, time_step)
    from adr.sim.engines.bullet.engine import BulletEngine

    return BulletEngine(model, robots, time_step)
