"""From commands to motor torques: delay, control law, deadband, limits, gain, lag and network.

Each stage serves every robot of a world at once, and exists only if the model needs it.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from typing import Protocol, cast

import numpy as np

from adr.core.arrays import Array, Indices, read_only
from adr.core.errors import InputError
from adr.sim.delay import DelayLine
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import MEMORY, SIGNALS, ActuatorNetwork
from adr.sim.model.physics import Model, Physics
from adr.sim.state import JointState

_MAX_HOLD_SECONDS = 0.01


class Actuator(Protocol):
    """A user's own control law. It is built from the numbers of robots and of joints."""

    def reset(self, robots: Indices, values: Mapping[str, Array]) -> None:
        """Forget these robots' history, and take their `time_step` and declared parameters."""

    def torque(self, command: Array, joints: JointState) -> Array:
        """Advance one physics step and return torques in N·m, shaped (robots, joints)."""


class Actuators:
    """The motors of every robot of a world, as a pipeline of stages."""

    def __init__(self, model: Model, robots: int, shortest_step: float) -> None:
        rig = model.rig
        limited = np.isfinite(model.minimum(catalogue.TORQUE_LIMIT)).any()
        limit_varies = model.uses(catalogue.NO_LOAD_SPEED, catalogue.SUPPLY_SAG, catalogue.DERATING)
        needed: dict[type[_Stage], bool | np.bool_] = {
            _UserActuator: rig.actuator is not None,
            _Servo: rig.actuator is None and rig.control != "torque",
            _Deadband: model.uses(catalogue.DEADBAND).any(),
            _DcMotorLimit: limit_varies.any(),
            _ConstantLimit: limited and not limit_varies.any(),
            _Gain: model.uses(catalogue.GAIN).any(),
            _Lag: model.uses(catalogue.LAG).any(),
            _LearnedResidual: rig.network is not None,
            _PassiveJoints: bool(rig.passive),
        }
        self._stages = [stage(model, robots) for stage in needed if needed[stage]]
        if model.uses(catalogue.DELAY).any():
            self._stages.insert(0, _Delay(model, robots, shortest_step))

    @property
    def needs_state(self) -> bool:
        """Whether the coming step reads the joints, which can cost as much as the step itself."""
        return any(stage.needs_state for stage in self._stages)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        """Take new values, and forget these robots' history: no command outlives its episode."""
        for stage in self._stages:
            stage.reset(robots, physics, start)

    def torque(self, command: Array, joints: JointState) -> Array:
        """Advance one physics step and return torques in N·m, shaped (robots, joints)."""
        for stage in self._stages:
            command = stage(command, joints)
        return command


def idle_command(model: Model, start: JointState) -> Array:
    """Return the command in effect before the first: hold the position, or else zero."""
    return start.position * (model.rig.control == "position")


class _Stage(ABC):
    """A step of the pipeline. Its signal and all its `values` are shaped (robots, joints)."""

    needs_state = False

    def __init__(self, model: Model, robots: int) -> None:
        self.model = model
        self.shape = (robots, model.rig.joint_count)
        self.values: dict[str, Array] = defaultdict(lambda: np.zeros(self.shape))

    def store(self, robots: Indices, **values: Array | float) -> None:
        for name, value in values.items():
            self.values[name][robots] = value

    @abstractmethod
    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None: ...

    @abstractmethod
    def __call__(self, signal: Array, joints: JointState) -> Array: ...


class _Delay(_Stage):
    """The dead time between a command and the motor's controller."""

    def __init__(self, model: Model, robots: int, shortest_step: float) -> None:
        super().__init__(model, robots)
        self._line = DelayLine(*self.shape, model.maximum(catalogue.DELAY).max() / shortest_step)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        steps = physics[catalogue.DELAY] / physics.time_step
        self._line.reset(robots, steps, idle_command(self.model, start))

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return self._line.advance(signal)


class _Servo(_Stage):
    """A PD loop on position, or a proportional loop on velocity."""

    needs_state = True

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.store(robots, kp=physics[catalogue.KP], kd=physics[catalogue.KD])
        self.store(robots, half_step=physics.time_step / 2)

    def __call__(self, signal: Array, joints: JointState) -> Array:
        values = self.values
        if self.model.rig.control == "velocity":
            return values["kd"] * (signal - joints.velocity)
        # At the step's middle, so that the spring neither adds energy nor takes any.
        position = joints.position + joints.velocity * values["half_step"]
        return values["kp"] * (signal - position) - values["kd"] * joints.velocity


class _UserActuator(_Stage):
    """A user's `Actuator` in place of the servo, with checks on what it returns."""

    needs_state = True

    def __init__(self, model: Model, robots: int) -> None:
        super().__init__(model, robots)
        self._actuator: Actuator = model.rig.actuator(*self.shape)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        declared = catalogue.own_quantities(self.model.rig)
        values = {quantity.attribute: physics[quantity] for quantity in declared}
        self._actuator.reset(robots, values | {"time_step": physics.time_step})

    def __call__(self, signal: Array, joints: JointState) -> Array:
        joints = JointState(read_only(joints.position), read_only(joints.velocity))
        torque = np.array(self._actuator.torque(signal.copy(), joints), dtype=float)
        if not np.isfinite(torque).all():
            raise InputError("the actuator's torque() returned a number that is not finite.")
        if torque.shape != self.shape:
            raise InputError(
                f"the actuator's torque() returned the shape {torque.shape}, "
                f"and must return (robots, joints), here {self.shape}."
            )
        return torque


class _Deadband(_Stage):
    """A band around zero in which the motor gives no torque."""

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.store(robots, band=physics[catalogue.DEADBAND])

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return signal - _clip(signal, self.values["band"])


class _ConstantLimit(_Stage):
    """A torque limit that is the same at any speed."""

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.store(robots, limit=physics[catalogue.TORQUE_LIMIT])

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return _clip(signal, self.values["limit"])


class _DcMotorLimit(_Stage):
    """A torque limit that falls with speed, with the load on the supply, and with heat."""

    needs_state = True

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.store(
            robots,
            limit=physics[catalogue.TORQUE_LIMIT],
            stall_torque=physics[catalogue.TORQUE_LIMIT] * physics[catalogue.STALL_RATIO],
            no_load_speed=physics[catalogue.NO_LOAD_SPEED],
            sag=physics[catalogue.SUPPLY_SAG],
            derating=physics[catalogue.DERATING],
            heating_rate=-np.expm1(-physics.time_step / physics[catalogue.THERMAL_TIME]),
            load=0.0,
            heat=0.0,
        )

    def __call__(self, signal: Array, joints: JointState) -> Array:
        values = self.values
        # Both voltages are fractions of the nominal one.
        supply = 1 - values["sag"] * values["load"].mean(axis=1, keepdims=True)
        back_emf = joints.velocity / values["no_load_speed"]
        stall = values["stall_torque"]
        torque = np.clip(signal, stall * (-supply - back_emf), stall * (supply - back_emf))
        torque = _clip(torque, values["limit"] * (1 - values["derating"] * values["heat"]))
        values["load"] = np.abs(torque) / values["limit"]
        values["heat"] += values["heating_rate"] * (values["load"] ** 2 - values["heat"])
        return torque


class _Gain(_Stage):
    """The ratio of the delivered torque to the requested one."""

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.store(robots, gain=physics[catalogue.GAIN])

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return signal * self.values["gain"]


class _Lag(_Stage):
    """A first-order lag, averaged over the step so that a very short one keeps its impulse."""

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        steps = physics[catalogue.LAG] / physics.time_step
        decay = np.exp(-1 / np.maximum(steps, 1e-12))
        self.store(robots, torque=0.0, decay=decay, mean_decay=steps * (1 - decay))

    def __call__(self, signal: Array, joints: JointState) -> Array:
        gap = self.values["torque"] - signal
        self.values["torque"] = signal + gap * self.values["decay"]
        return signal + gap * self.values["mean_decay"]


class _LearnedResidual(_Stage):
    """The actuator network's torque, held for a few steps since the joints are costly to read."""

    def __init__(self, model: Model, robots: int) -> None:
        super().__init__(model, robots)
        self._network = cast(ActuatorNetwork, model.rig.network)
        self._signals = np.zeros((model.rig.joint_count, robots, len(SIGNALS)))
        self._smoothing = np.zeros((robots, 1))
        # The hold divides the control period, so that all robots are in step when one is reset.
        longest = max(int(_MAX_HOLD_SECONDS / model.time_step + 1e-9), 1)
        self._hold = max(steps for steps in range(1, longest + 1) if model.substeps % steps == 0)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.store(robots, strength=physics[catalogue.LEARNED])
        self._smoothing[robots] = -np.expm1(-self._hold * physics.time_step / MEMORY)
        self._signals[:, robots] = 0
        self._steps = 0
        self.needs_state = True

    def __call__(self, signal: Array, joints: JointState) -> Array:
        if self.needs_state:
            signals = self._signals
            signals.T[:3] = joints.position, signal, joints.velocity
            # The last two signals are moving averages of the torque and the velocity.
            signals[..., 3:] += self._smoothing * (signals[..., 1:3] - signals[..., 3:])
            self._residual = self.values["strength"] * self._network.torque(signals).T
        self._steps += 1
        self.needs_state = self._steps % self._hold == 0
        return signal + self._residual


class _PassiveJoints(_Stage):
    """A mask that takes the torque off the joints without a motor."""

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        rig = self.model.rig
        driven = [joint.name not in rig.passive for joint in rig.robot.movable_joints]
        self.store(robots, driven=np.array(driven, dtype=float))

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return signal * self.values["driven"]


def _clip(signal: Array, bound: Array) -> Array:
    return np.minimum(np.maximum(signal, -bound), bound)  # Half the time of np.clip.
