"""The two sides of a joint's balance of torques: what is applied, and what the motion takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adr.core.arrays import Array, Mask
from adr.logs.log import Log
from adr.sim.actuators.pipeline import Actuators
from adr.sim.model import catalogue
from adr.sim.model.dynamics import RigidBodies
from adr.sim.model.physics import Model, Physics
from adr.sim.model.rig import LONGEST_STEP, Rig
from adr.sim.state import JointState
from adr.sysid.replay_simulator import delayed, fixed_base_model, memory_seconds
from adr.sysid.smoothing import SmoothedMotion
from adr.sysid.windows import HeldCommands

_REGRESSOR_VALUES = 1_000_000  # Of one chunk of samples
_MIN_GAIN = 1e-3
_OF_THE_DRIVE = ("actuator", "sensor")


class Motion(NamedTuple):
    """What encoders read, with its derivatives. The joints are on the last axis."""

    position: Array
    velocity: Array
    acceleration: Array
    direction: Array  # The velocity's sign, which fades to 0 where that is uncertain


@dataclass(frozen=True)
class Stretches:
    """Pieces of logs of one length. Arrays are (steps, pieces, joints), and begin with a lead."""

    position: Array
    velocity: Array
    torque: Array  # As it was measured, or else commanded
    powered: Array


def has_torques(rig: Rig, logs: Sequence[Log]) -> bool:
    """Tell whether these logs have a balance of torques, with no forces that it leaves out."""
    return not rig.robot.extras and (rig.control == "torque" or measures_torques(rig, logs))


def measures_torques(rig: Rig, logs: Sequence[Log]) -> bool:
    driven = [name for name in rig.robot.joint_names if name not in rig.passive]
    signals = (log.signals.get(f"{name}.torque") for log in logs for name in driven)
    return bool(driven) and all(each is not None and len(each.time) > 1 for each in signals)


class TorqueBalance:
    """A robot's inverse dynamics for logs. A mimic joint's torque counts for its leader's."""

    def __init__(self, model: Model, logs: Sequence[Log], from_commands: bool = False) -> None:
        """With `from_commands`, any measured torques are ignored."""
        self.model = fixed_base_model(model, [log.settings for log in logs])
        self._setting_names = list(logs[0].settings)
        self._rig = rig = self.model.rig
        self.is_measured = measures_torques(rig, logs) and not from_commands
        # Only a user's own actuator may be too stiff for a long step.
        self.time_step = rig.physics_step if rig.actuator else LONGEST_STEP
        memory = 0 if self.is_measured else memory_seconds(self.model, learning=False)
        self.lead_steps = math.ceil(memory / self.time_step)
        self._bodies = RigidBodies(rig.robot)
        followers = [joint.name for joint in rig.followers]
        self.is_free: Mask = ~np.isin(rig.robot.joint_names, followers)
        self._to_free = rig.coupling[0][self.is_free].T

    def physics(self, values: Array, log: Log) -> Physics:
        """Take rows of the config's parameters."""
        settings = np.tile([log.settings[name] for name in self._setting_names], (len(values), 1))
        return self.model.physics(np.hstack([values, settings]), self.time_step)

    def cut(self, log: Log, motion: SmoothedMotion, starts: Array, steps: int) -> Stretches:
        """Return stretches whose first steps after the lead are centered on `starts`."""
        offsets = np.arange(-self.lead_steps, steps + 1) * self.time_step
        commands, pieces = (
            HeldCommands(log, self._rig.control == "position", steps * self.time_step),
            [],
        )
        for start in starts:
            middles, edges = start + offsets[:-1], start + offsets - self.time_step / 2
            torque = self._measured(log, middles) if self.is_measured else None
            command, powered, _ = commands.means(edges)
            pieces.append((*motion.state(middles), command if torque is None else torque, powered))
        return Stretches(*(np.stack(field, axis=1) for field in zip(*pieces, strict=True)))

    def applied(self, physics: Physics, stretches: Stretches) -> Array:
        """Return the motors' torques after the lead, shaped (robots, steps, pieces, joints)."""
        if self.is_measured:
            offset = physics[catalogue.TORQUE_OFFSET][:, None, None] * stretches.powered
            return stretches.torque + offset
        # Most of a Jacobian's robots have the same drives.
        kinds = catalogue.quantities(self._rig).values()
        drives = np.hstack([physics[each] for each in kinds if each.kind in _OF_THE_DRIVE])
        _, firsts, which = np.unique(drives, axis=0, return_index=True, return_inverse=True)
        steps, pieces, joints = stretches.torque.shape
        batch = physics.select(firsts.repeat(pieces).tolist())
        position, velocity, command, powered = (
            np.tile(field, (1, len(firsts), 1)) for field in vars(stretches).values()
        )
        states = list(map(JointState, position - batch[catalogue.BIAS], velocity))
        motors = Actuators(self.model, len(batch.table), self.time_step)
        motors.reset(np.arange(len(batch.table)), batch, states[0])
        command = delayed(command, batch[catalogue.SENSOR_DELAY] / self.time_step)
        torques = powered * list(map(motors.torque, command, states))
        by_robot = torques.reshape(steps, len(firsts), pieces, joints).swapaxes(0, 1)
        return np.asarray(by_robot[which, self.lead_steps :])

    def gains(self, physics: Physics) -> Array:
        """Return the applied torque per unit of the logged one, shaped (robots, free joints)."""
        gains = physics[catalogue.GAIN][:, self.is_free]
        return np.ones_like(gains) if self.is_measured else np.maximum(gains, _MIN_GAIN)

    def regressor(self, motion: Motion, bias: Array, gravity: Array) -> Array:
        """Return the torques per inertial value, shaped (..., joints, values)."""
        joints = self._rig.joint_count
        position, velocity, acceleration = (each.reshape(-1, joints) for each in motion[:3])
        regressor = self._bodies.regressor(position - bias, velocity, acceleration, gravity)
        return regressor.reshape(*motion.position.shape, -1)

    @property
    def samples_per_regressor(self) -> int:
        """How many samples to take at once."""
        return max(_REGRESSOR_VALUES // (10 * self._rig.joint_count**2), 1)

    def inertial_values(self, physics: Physics) -> Array:
        return self._bodies.inertial_values(*physics.inertials()).reshape(len(physics.table), -1)

    def imbalance(self, physics: Physics, applied: Array, rigid: Array, motion: Motion) -> Array:
        """Return what is applied less what it takes, shaped (robots, samples, free joints)."""

        def of(quantity: catalogue.Quantity) -> Array:
            return physics[quantity][:, None]

        friction = of(catalogue.FRICTION) + of(catalogue.LOAD_FRICTION) * np.abs(applied)
        drive = of(catalogue.ARMATURE) * motion.acceleration + friction * motion.direction
        return self.on_free_joints(
            applied - rigid - drive - of(catalogue.DAMPING) * motion.velocity
        )

    def on_free_joints(self, torques: Array) -> Array:
        return torques @ self._to_free

    def _measured(self, log: Log, time: Array) -> Array:
        torques = np.zeros((len(time), self._rig.joint_count))
        for column, name in enumerate(self._rig.robot.joint_names):
            if name not in self._rig.passive:
                torques[:, column] = log.channel_at(f"{name}.torque", time)
        return torques
