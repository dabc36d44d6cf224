"""Backlash and compliance: a rotor that drives its link through a spring with play.

The spring is far too stiff for an explicit step. Solved implicitly, the torque that it transmits
is linear in the link's acceleration: `torque − armature · acceleration`. So each step hands the
engine a torque and an armature, and reads off afterwards what was transmitted. That is stable at
any stiffness, and a rigid spring without play is exactly the rotor's torque and inertia.
"""

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.model.catalogue import ARMATURE, BACKLASH, COMPLIANCE
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.physics import BatchPhysics, Model
from adr.sim.model.rig import LONGEST_STEP
from adr.sim.state import JointState

# The spring's damping over its stiffness, in seconds. Less than a step would ring.
_RELAXATION_TIME = LONGEST_STEP
_MIN_ROTOR_FRACTION = 0.01  # Over the joint's inertia. A lighter rotor crosses its play at once.


class Transmission:
    """The gears between every robot's motors and its links. All arrays are (robots, joints)."""

    def __init__(self, model: Model, robots: int) -> None:
        self._min_rotor_inertia = _MIN_ROTOR_FRACTION * joint_inertias(model.rig.robot)
        shape = (robots, model.rig.joint_count)
        self._rotor_velocity, self._link_velocity, self._link_acceleration = np.zeros((3, *shape))
        self._twist = np.zeros(shape)  # The rotor's lead over the link, at the next mid-step.

    def reset(self, robots: Indices, batch: BatchPhysics, start: JointState) -> None:
        """Start these robots' rotors in the middle of their play, moving with their links."""
        self._physics = batch
        self._flexible = batch[BACKLASH] + batch[COMPLIANCE] > 0
        self._rotor_inertia = np.maximum(batch[ARMATURE], self._min_rotor_inertia)
        self._half_play = batch[BACKLASH] / 2
        self._twist[robots] = self._link_acceleration[robots] = 0
        self._rotor_velocity[robots] = self._link_velocity[robots] = start.velocity

    def begin_step(self, motor_torque: Array) -> tuple[Array, Array]:
        """Return the torque and the armature that the links get in the coming step."""
        inertia = self._rotor_inertia
        weight = (_RELAXATION_TIME + self._physics.time_step) * self._physics.time_step / 2
        softness = self._physics[COMPLIANCE] * inertia + weight
        deflection = self._twist + _RELAXATION_TIME * (self._rotor_velocity - self._link_velocity)
        without_play = (inertia * deflection + weight * motor_torque) / softness
        lost_to_play = inertia * self._half_play / softness
        armature = inertia * weight / softness
        # A tooth can only push. Which side is in contact is judged by the last acceleration.
        predicted = without_play - armature * self._link_acceleration
        in_contact = np.abs(predicted) >= lost_to_play
        self._motor_torque = motor_torque
        self._step_torque: Array = in_contact * (without_play - np.sign(predicted) * lost_to_play)
        self._step_armature: Array = in_contact * armature
        return (
            np.where(self._flexible, self._step_torque, motor_torque),
            np.where(self._flexible, self._step_armature, self._physics[ARMATURE]),
        )

    def end_step(self, link_velocity: Array) -> None:
        """Take the links' velocities after the step, and move the rotors."""
        time_step = self._physics.time_step
        self._link_acceleration = (link_velocity - self._link_velocity) / time_step
        transmitted = self._step_torque - self._step_armature * self._link_acceleration
        self._rotor_velocity += time_step * (self._motor_torque - transmitted) / self._rotor_inertia
        self._link_velocity[:] = link_velocity
        self._twist += time_step * (self._rotor_velocity - link_velocity)
