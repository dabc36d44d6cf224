"""Many robots with their motors and gears, in any engine: commands go in, motion comes out."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.actuators.pipeline import Actuators
from adr.sim.actuators.transmission import Transmission
from adr.sim.engines.protocol import StepInput
from adr.sim.engines.registry import make_engine
from adr.sim.model.catalogue import ARMATURE, BACKLASH, COMPLIANCE, FRICTION, LOAD_FRICTION, PERIOD
from adr.sim.model.kinematics import identity_transforms, mass_matrix, rest_pose
from adr.sim.model.physics import BatchPhysics, Model, Physics
from adr.sim.model.rig import EngineName
from adr.sim.state import BodyState, JointState

RUNAWAY_SPEED = 3000.0  # rad/s. No robot's joint is this fast, so the simulation has diverged.
_FORCED_ARMATURE_RATIO = 1000.0  # Times the robot's largest inertia, so that nothing disturbs it.


class World:
    """A batch of simulated robots: actuators, then a transmission, then a physics engine.

    Give a `time_step` both here and to `Model.physics`, or to neither.
    """

    def __init__(
        self,
        model: Model,
        robots: int,
        engine: EngineName | None = None,
        time_step: float | None = None,
        has_servo_terms: bool = False,
    ) -> None:
        """Without an `engine`, it runs in the rig's own."""
        model = model.with_engine(engine)
        self._rig = rig = model.rig
        self._engine = make_engine(model, robots, time_step or model.time_step)
        self.bodies = self._engine.bodies
        self.contact_forces = self._engine.contact_forces
        self.close = self._engine.close
        self._physics = BatchPhysics(model, robots)
        shortest_step = time_step or model.minimum(PERIOD)[0] / model.substeps
        self._actuators = Actuators(model, robots, shortest_step, has_servo_terms)
        flexible = model.uses(BACKLASH, COMPLIANCE).any()
        self._transmission = Transmission(model, robots) if flexible else None
        self._has_load_friction = model.uses(LOAD_FRICTION).any()
        largest_inertia = mass_matrix(rig.robot, rest_pose(rig.robot)).max(initial=0)
        largest_inertia += max((joint.armature for joint in rig.robot.movable_joints), default=0)
        self._forced_armature = _FORCED_ARMATURE_RATIO * largest_inertia
        self._joints = JointState(*np.zeros((2, robots, rig.joint_count)))
        self._stale = True  # Whether the engine has moved on since `_joints` was read.
        # Every robot has valid physics from the start, also those that never get an episode.
        physics = model.nominal_physics(robots, time_step)
        bodies = BodyState.at_rest(identity_transforms(robots, len(rig.free_bodies)))
        self.reset(np.arange(robots), physics, self._joints, bodies)

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        """Start these robots anew. Nothing of their last episode remains."""
        if self._rig.followers:
            matrix, offsets = self._rig.coupling
            joints = JointState(joints.position @ matrix + offsets, joints.velocity @ matrix)
        self._engine.reset(robots, physics, joints, bodies)
        self._reset_drivetrain(robots, physics, joints)
        if not self._stale:  # Reading all robots again would cost a seventh of a step.
            fresh = self._engine.joints(robots)
            self._joints = JointState(self._joints.position.copy(), self._joints.velocity.copy())
            self._joints.position[robots] = fresh.position
            self._joints.velocity[robots] = fresh.velocity

    def warm_up(
        self,
        physics: Physics,
        states: Sequence[JointState],
        commands: Array,
        powered: Array,
        servo_terms: Sequence[Array | None],
    ) -> None:
        """Run the motors and gears of all robots along a recorded past of the joints.

        `states` has one more than there are commands, and ends with the state of the last reset.
        """
        self._reset_drivetrain(np.arange(len(physics.table)), physics, states[0])
        for step, (state, after) in enumerate(pairwise(states)):
            torque = (
                self._actuators.torque(commands[step], state, servo_terms[step]) * powered[step]
            )
            if self._transmission is not None:
                self._transmission.begin_step(torque)
                self._transmission.end_step(after.velocity)

    def step(
        self,
        command: Array,
        push: Array | None = None,
        powered: Array | None = None,
        forced_velocity: Array | None = None,
        extra_torque: Array | None = None,
        servo_terms: Array | None = None,
    ) -> Array:
        """Advance one physics step, and return the motors' torques.

        `push` is as in `StepInput`, and `servo_terms` as in `Servo.torque`. All else is shaped
        (robots, joints). `powered` is 0 for a motor that is off. A joint is made to reach its
        `forced_velocity`, unless that is NaN, and the other joints feel that motion in full. That
        needs a model whose armature can vary.
        """
        joints = self.joints() if self._actuators.needs_state else self._joints
        motor_torque = self._actuators.torque(command, joints, servo_terms)
        if extra_torque is not None:
            motor_torque = motor_torque + extra_torque
        if powered is not None:
            motor_torque = motor_torque * powered

        torque = motor_torque
        friction = armature = None
        if self._has_load_friction:
            friction = self._physics[FRICTION] + self._physics[LOAD_FRICTION] * np.abs(motor_torque)
        if self._transmission is not None:
            torque, armature = self._transmission.begin_step(motor_torque)
        if implicit := self._actuators.implicit_part():
            servo_armature, expected = implicit
            servo_armature *= self._is_rigid if powered is None else self._is_rigid * powered
            torque = torque + servo_armature * expected
            armature = servo_armature + (self._physics[ARMATURE] if armature is None else armature)
        if forced_velocity is not None:
            free = np.isnan(forced_velocity)
            acceleration = (forced_velocity - self.joints().velocity) / self._physics.time_step
            torque = np.where(free, torque, self._forced_armature * acceleration)
            free_armature = self._physics[ARMATURE] if armature is None else armature
            armature = np.where(free, free_armature, self._forced_armature)

        inputs = StepInput(torque, friction, armature, push)
        after = self._engine.step(inputs, self._actuators.needs_state)
        self._joints = after or self._joints
        self._stale = after is None
        if self._transmission is not None:
            self._transmission.end_step(self.joints().velocity)
        return motor_torque

    def joints(self) -> JointState:
        """Return the true state, without any sensor's faults."""
        if self._stale:
            self._joints = self._engine.joints()
            self._stale = False
        return self._joints

    def _reset_drivetrain(self, robots: Indices, physics: Physics, joints: JointState) -> None:
        self._physics.reset(robots, physics)
        self._is_rigid = self._physics[BACKLASH] + self._physics[COMPLIANCE] == 0
        self._actuators.reset(robots, physics, joints)
        if self._transmission is not None:
            self._transmission.reset(robots, self._physics, joints)
