"""The servo loop: PD on position, or proportional on velocity.

A loop that acts on the velocity at a step's start is late by half a step, and unstable if it is
stiff. Solved implicitly, its torque is linear in the joint's acceleration, which is what armature
does. So the engine gets a torque and some armature, as from a `Transmission`.
"""

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.measurements import SERVO_TERMS
from adr.sim.model.catalogue import ARMATURE, BIAS, KD, KP, TORQUE_LIMIT
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.physics import BatchPhysics, Model, Physics
from adr.sim.state import JointState


class Servo:
    """The loops of every robot of a world. All signals are shaped (robots, joints)."""

    def __init__(self, model: Model, physics: BatchPhysics) -> None:
        rig = model.rig
        self._physics = physics
        self._holds_position = rig.control == "position"
        self._has_bias = bool(model.uses(BIAS).any())
        ends = [joint.command_limits or (-np.inf, np.inf) for joint in rig.robot.movable_joints]
        self._command_limits = np.transpose(ends) if np.isfinite(ends).any() else None

    def reset(self, robots: Indices, start: JointState) -> None:
        self._half_step = self._physics.time_step / 2
        self._kp, self._kd = self._physics[KP], self._physics[KD]

    def torque(
        self, target: Array, joints: JointState, terms: Array | None, extra: Array | float
    ) -> Array:
        """Return the loop's torque, plus `extra`.

        `terms` has all joints' values for each of `SERVO_TERMS` in turn, as a log gives them. A
        gain of NaN is the model's.
        """
        physics = self._physics
        self._kp, self._kd, velocity_error = physics[KP], physics[KD], -joints.velocity
        if terms is not None:
            target_velocity, feedforward, kp, kd = np.hsplit(terms, len(SERVO_TERMS))
            self._kp = np.where(np.isnan(kp), self._kp, kp)
            self._kd = np.where(np.isnan(kd), self._kd, kd)
            velocity_error, extra = velocity_error + target_velocity, extra + feedforward
        if self._command_limits is not None:
            low, high = self._command_limits
            target = np.minimum(np.maximum(target, low), high)
        if not self._holds_position:
            return self._kd * (target + velocity_error) + extra
        # At the step's middle, so that the spring neither adds energy nor takes any.
        position = joints.position + joints.velocity * self._half_step
        if self._has_bias:  # The loop knows only what the encoder reads.
            position += encoder_bias(physics, joints)
        return self._kp * (target - position) + self._kd * velocity_error + extra


class ImplicitServo(Servo):
    """A loop whose torque is that at an expected acceleration, less `armature` times the rest.

    The expectation matters only in that it decides whether the motor saturates.
    """

    def __init__(self, model: Model, physics: BatchPhysics) -> None:
        super().__init__(model, physics)
        self._is_implicit = model.has_implicit_servo
        least_armature = model.minimum(ARMATURE)
        self._link_inertia = joint_inertias(model.rig.robot, least_armature) - least_armature
        self.acceleration, self._velocity, self._demand = np.zeros((3, *physics[KP].shape))

    def reset(self, robots: Indices, start: JointState) -> None:
        super().reset(robots, start)
        self._set_armature()
        self._velocity[robots], self._demand[robots] = start.velocity, 0

    def torque(
        self, target: Array, joints: JointState, terms: Array | None, extra: Array | float
    ) -> Array:
        demand, limit = super().torque(target, joints, terms, extra), self._physics[TORQUE_LIMIT]
        if terms is not None:
            self._set_armature()
        demand -= self._added_damping * joints.velocity
        acceleration = (joints.velocity - self._velocity) / self._physics.time_step
        relief = self.armature * acceleration
        last_torque = np.minimum(np.maximum(self._demand - relief, -limit), limit)
        self.acceleration = acceleration + (demand - relief - last_torque) * self._mobility
        self._velocity[:], self._demand[:] = joints.velocity, demand
        torque: Array = demand - self.armature * self.acceleration
        return torque

    def _set_armature(self) -> None:
        step = self._physics.time_step
        inertia = self._link_inertia + self._physics[ARMATURE]
        stiffness = self._is_implicit * self._holds_position * self._kp * step**2
        # A spring too fast for the step to follow is damped, as by the backward Euler method.
        self._added_damping = stiffness / step / 2 * np.minimum(stiffness / inertia, 1) ** 2
        damping = (self._kd + self._added_damping) * step
        # The trapezoidal rule, and more where that would ring.
        armature = np.maximum(damping / 2, damping - inertia)
        self.armature = self._is_implicit * (armature + np.maximum(stiffness / 2 - inertia, 0))
        self._mobility = 1 / (inertia + self.armature)


def idle_servo_terms(joints: int) -> Array:
    """Return the terms that change nothing."""
    return np.repeat(list(SERVO_TERMS.values()), joints)


def encoder_bias(physics: Physics | BatchPhysics, joints: JointState) -> Array:
    """Return the joints' part of the sensors' biases."""
    return physics[BIAS][:, : joints.position.shape[1]]
