"""From commands to motor torques: delay, control law, deadband, limits, gain, lag and network.

Each stage serves every robot of a world at once, and runs only if the model needs it.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from adr.core.arrays import Array, Indices, read_only
from adr.core.errors import InputError
from adr.core.measurements import SERVO_TERMS
from adr.sim.actuators.servo import ImplicitServo, Servo, encoder_bias, idle_servo_terms
from adr.sim.delay import DelayLine
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import FILTER_TIME_CONSTANT, SIGNALS, ActuatorNetwork
from adr.sim.model.catalogue import DEADBAND, GAIN, LAG, TORQUE_LIMIT, TORQUE_OFFSET
from adr.sim.model.dynamics import GravityCompensation
from adr.sim.model.physics import BatchPhysics, Model, Physics
from adr.sim.state import JointState

_MAX_HOLD_SECONDS = 0.01


class Actuator(Protocol):
    """A user's own control law. It is built from the numbers of robots and of joints."""

    def reset(self, robots: Indices, values: Mapping[str, Array]) -> None:
        """Forget these robots' history, and take their `time_step` and declared parameters."""

    def torque(self, command: Array, joints: JointState) -> Array:
        """Advance one physics step and return torques in N·m, shaped (robots, joints)."""


class Actuators:
    """The motors of every robot of a world. All signals are shaped (robots, joints)."""

    def __init__(
        self, model: Model, robots: int, shortest_step: float, has_servo_terms: bool = False
    ) -> None:
        self._model = model
        self._physics = BatchPhysics(model, robots)
        rig = model.rig
        shape = (robots, rig.joint_count)
        delay_steps = model.maximum(catalogue.DELAY).max(initial=0) / shortest_step
        self._delay = DelayLine(*shape, delay_steps) if delay_steps else None
        self._user_actuator: Actuator | None = rig.actuator(*shape) if rig.actuator else None
        self._servo: Servo | None = None
        if rig.control != "torque" and rig.actuator is None:
            kind = ImplicitServo if model.has_implicit_servo.any() else Servo
            self._servo = kind(model, self._physics)
        self._terms_delay = None
        if delay_steps and has_servo_terms:
            self._terms_delay = DelayLine(robots, len(SERVO_TERMS) * shape[1], delay_steps)
        self._compensation = GravityCompensation(rig.robot) if rig.gravity_compensation else None
        self._used = {stage for stage in (DEADBAND, LAG) if model.needs(stage).any()}
        self._used |= {stage for stage in (GAIN, TORQUE_OFFSET) if model.uses(stage).any()}
        self._has_limit = np.isfinite(model.minimum(TORQUE_LIMIT)).any()
        limit_varies = model.uses(catalogue.NO_LOAD_SPEED, catalogue.SUPPLY_SAG, catalogue.DERATING)
        self._is_dc_motor = bool(limit_varies.any())
        self._residual = _LearnedResidual(rig.network, model, robots) if rig.network else None
        self._driven = ~np.isin(rig.robot.joint_names, rig.passive)
        self._load, self._heat, self._lagged_torque = np.zeros((3, *shape))

    @property
    def needs_state(self) -> bool:
        """Whether the coming step reads the joints, which can cost as much as the step itself."""
        always = (
            bool(self._servo or self._compensation)
            or self._is_dc_motor
            or self._user_actuator is not None
        )
        return always or (self._residual is not None and self._residual.is_due)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        """Take new values, and forget these robots' history: no command outlives its episode."""
        batch = self._physics
        batch.reset(robots, physics)
        if self._servo is not None:
            self._servo.reset(robots, start)
        if self._delay is not None:
            steps = physics[catalogue.DELAY] / physics.time_step
            self._delay.reset(robots, steps, idle_command(physics, start))
            if self._terms_delay is not None:
                idle = idle_servo_terms(steps.shape[1])
                self._terms_delay.reset(robots, np.tile(steps, len(SERVO_TERMS)), idle)
        if self._user_actuator is not None:
            declared = catalogue.user_actuator_quantities(self._model.rig)
            values = {quantity.attribute: physics[quantity] for quantity in declared}
            self._user_actuator.reset(robots, values | {"time_step": physics.time_step})
        if self._is_dc_motor:
            self._load[robots] = self._heat[robots] = 0
            self._stall_torque = batch[TORQUE_LIMIT] * batch[catalogue.STALL_RATIO]
            self._heating_rate = -np.expm1(-batch.time_step / batch[catalogue.THERMAL_TIME])
        if LAG in self._used:
            self._lagged_torque[robots] = 0
            lag_steps = batch[LAG] / batch.time_step
            self._decay: Array = np.exp(-1 / np.maximum(lag_steps, 1e-12))
            self._mean_decay: Array = lag_steps * (1 - self._decay)
        if self._residual is not None:
            self._residual.reset(robots, physics)

    def torque(self, command: Array, joints: JointState, terms: Array | None = None) -> Array:
        """Advance one physics step, and return torques in N·m. `terms` are as in `Servo.torque`."""
        physics = self._physics
        if self._delay is not None:
            command = self._delay.advance(command)
        if self._terms_delay is not None and terms is not None:
            terms = self._terms_delay.advance(terms)
        compensation: Array | float = 0.0
        if self._compensation is not None:
            compensation = self._compensation.torque(
                joints.position + encoder_bias(physics, joints)
            )
        if self._user_actuator is not None:
            torque = _checked_torque(self._user_actuator, command, joints) + compensation
        elif self._servo is not None:
            torque = self._servo.torque(command, joints, terms, compensation)
        else:
            torque = command + compensation
        if DEADBAND in self._used:
            torque = torque - _clip(torque, physics[DEADBAND])
        unlimited = torque
        if self._is_dc_motor:
            torque = self._dc_motor_limit(torque, joints)
        elif self._has_limit:
            torque = _clip(torque, physics[TORQUE_LIMIT])
        if isinstance(self._servo, ImplicitServo):
            self._is_linear = torque == unlimited
            if DEADBAND in self._used:
                self._is_linear &= torque != 0
        if GAIN in self._used:
            torque = torque * physics[GAIN]
        if LAG in self._used:
            torque = self._lag(torque)
        if TORQUE_OFFSET in self._used:
            torque = torque + physics[TORQUE_OFFSET]
        if self._residual is not None:
            torque = torque + self._residual.advance(torque, joints, physics[catalogue.LEARNED])
        return torque * self._driven if self._model.rig.passive else torque

    def implicit_part(self) -> tuple[Array, Array] | None:
        """Return by how much the last torque falls per acceleration, and at which one it holds."""
        servo = self._servo
        if not isinstance(servo, ImplicitServo):
            return None
        armature = servo.armature * self._is_linear * self._driven * self._physics[GAIN]
        if LAG in self._used:
            armature *= 1 - self._mean_decay
        return armature, servo.acceleration

    def _dc_motor_limit(self, torque: Array, joints: JointState) -> Array:
        """Apply a limit that falls with speed, with the load on the supply, and with heat."""
        physics = self._physics
        # Both voltages are fractions of the nominal one.
        supply = 1 - physics[catalogue.SUPPLY_SAG] * self._load.mean(axis=1, keepdims=True)
        back_emf = joints.velocity / physics[catalogue.NO_LOAD_SPEED]
        stall = self._stall_torque
        torque = np.clip(torque, stall * (-supply - back_emf), stall * (supply - back_emf))
        derated = physics[TORQUE_LIMIT] * (1 - physics[catalogue.DERATING] * self._heat)
        torque = _clip(torque, derated)
        self._load = np.abs(torque) / physics[TORQUE_LIMIT]
        self._heat += self._heating_rate * (self._load**2 - self._heat)
        return torque

    def _lag(self, torque: Array) -> Array:
        """Apply a first-order lag, averaged over the step so that a short one keeps its impulse."""
        gap: Array = self._lagged_torque - torque
        self._lagged_torque = torque + gap * self._decay
        return torque + gap * self._mean_decay


def idle_command(physics: Physics, start: JointState) -> Array:
    """Return the command in effect before the first: hold the position, or else zero."""
    reading = start.position + encoder_bias(physics, start)
    return reading * (physics.model.rig.control == "position")


class _LearnedResidual:
    """The actuator network's torque, held for a few steps since the joints are costly to read."""

    def __init__(self, network: ActuatorNetwork, model: Model, robots: int) -> None:
        self._network = network
        self._signals = np.zeros((model.rig.joint_count, robots, len(SIGNALS)))
        self._smoothing = np.zeros((robots, 1))
        # The hold divides the control period, so that all robots are in step when one is reset.
        longest = max(int(_MAX_HOLD_SECONDS / model.time_step + 1e-9), 1)
        self._hold = max(steps for steps in range(1, longest + 1) if model.substeps % steps == 0)

    def reset(self, robots: Indices, physics: Physics) -> None:
        self._smoothing[robots] = -np.expm1(-self._hold * physics.time_step / FILTER_TIME_CONSTANT)
        self._signals[:, robots] = 0
        self._steps = 0
        self.is_due = True

    def advance(self, motor_torque: Array, joints: JointState, strength: Array) -> Array:
        if self.is_due:
            signals = self._signals
            signals.T[:3] = joints.position, motor_torque, joints.velocity
            # The last two signals are moving averages of the torque and the velocity.
            signals[..., 3:] += self._smoothing * (signals[..., 1:3] - signals[..., 3:])
            self._torque: Array = strength * self._network.torque(signals).T
        self._steps += 1
        self.is_due = self._steps % self._hold == 0
        return self._torque


def _checked_torque(actuator: Actuator, command: Array, joints: JointState) -> Array:
    joints = JointState(read_only(joints.position), read_only(joints.velocity))
    torque = np.array(actuator.torque(command.copy(), joints), dtype=float)
    if not np.isfinite(torque).all():
        raise InputError("the actuator's torque() returned a number that is not finite.")
    if torque.shape != joints.position.shape:
        raise InputError(
            f"the actuator's torque() returned the shape {torque.shape}, "
            f"and must return (robots, joints), here {joints.position.shape}."
        )
    return torque


def _clip(signal: Array, bound: Array) -> Array:
    return np.minimum(np.maximum(signal, -bound), bound)  # Half the time of np.clip.
