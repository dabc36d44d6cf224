"""Backlash and compliance: a rotor that drives its link through a spring with play.

The spring is far too stiff for an explicit step. Solved implicitly, the torque that it passes on
is linear in the link's acceleration: `torque − armature · acceleration`. So each step hands the
engine a torque and an armature, and reads off afterwards what was passed on. That is stable at
any stiffness, and a rigid spring without play is exactly the rotor's torque and inertia.
"""

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.model.catalogue import ARMATURE, BACKLASH, COMPLIANCE
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.physics import Model, Physics
from adr.sim.model.rig import LONGEST_STEP
from adr.sim.state import JointState

RELAXATION = LONGEST_STEP
"""The spring's damping over its stiffness, in seconds. Less than a step would ring."""
MIN_ROTOR = 0.01
"""As a share of the joint's own inertia. Without one, a rotor would cross its play in no time."""


class Transmission:
    def __init__(self, model: Model, robots: int) -> None:
        self._least_rotor = MIN_ROTOR * joint_inertias(model.rig.robot)
        shape = (robots, len(self._least_rotor))
        self._time_step, self._rotor = np.ones((2, *shape))
        self._play, self._compliance, self._armature = np.zeros((3, *shape))
        self._slack = np.zeros(shape, dtype=bool)
        # The rotor's lead over the link at the coming step's middle, and the two velocities.
        self._twist, self._rotor_velocity, self._velocity = np.zeros((3, *shape))
        self._acceleration, self._motor, self._offer, self._drag = np.zeros((4, *shape))

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        """Each rotor starts in the middle of its play, and moves with its link."""
        self._time_step[robots] = physics.time_step
        self._play[robots] = physics[BACKLASH] / 2
        self._compliance[robots] = physics[COMPLIANCE]
        self._armature[robots] = physics[ARMATURE]
        self._slack[robots] = physics[BACKLASH] + physics[COMPLIANCE] > 0
        self._rotor[robots] = np.maximum(physics[ARMATURE], self._least_rotor)
        self._twist[robots] = self._acceleration[robots] = 0
        self._rotor_velocity[robots] = self._velocity[robots] = start.velocity

    def offer(self, motor: Array) -> tuple[Array, Array]:
        """Return the torque and the armature that the links get in the coming step."""
        rotor, weight = self._rotor, (RELAXATION + self._time_step) * self._time_step / 2
        softness = self._compliance * rotor + weight
        strain = self._twist + RELAXATION * (self._rotor_velocity - self._velocity)
        middle, flank = (rotor * strain + weight * motor) / softness, rotor * self._play / softness
        drag = rotor * weight / softness
        # A flank can only push. Which one does is judged by the last step's acceleration.
        trial = middle - drag * self._acceleration
        touching = np.abs(trial) >= flank
        self._motor[:], self._drag[:] = motor, touching * drag
        self._offer = touching * (middle - np.sign(trial) * flank)
        return (
            np.where(self._slack, self._offer, motor),
            np.where(self._slack, self._drag, self._armature),
        )

    def settle(self, velocity: Array) -> None:
        """Take the links' velocities after the step, and move the rotors."""
        self._acceleration = (velocity - self._velocity) / self._time_step
        passed_on = self._offer - self._drag * self._acceleration
        self._rotor_velocity += self._time_step * (self._motor - passed_on) / self._rotor
        self._velocity[:] = velocity
        self._twist += self._time_step * (self._rotor_velocity - velocity)
