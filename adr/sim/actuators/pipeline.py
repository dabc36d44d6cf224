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

_LONGEST_HOLD = 0.01


class Actuator(Protocol):
    """A user's own control law. It is built from the numbers of robots and of joints."""

    def reset(self, robots: Indices, values: Mapping[str, Array]) -> None:
        """Forget these robots' history, and take their `time_step` and declared parameters."""

    def torque(self, command: Array, joints: JointState) -> Array:
        """Advance one physics step and return torques in N·m, shaped (robots, joints)."""


class _Stage(ABC):
    needs_state = False

    def __init__(self, model: Model, robots: int) -> None:
        self.model = model
        self.shape = (robots, len(model.rig.robot.movable_joints))
        self.values: dict[str, Array] = defaultdict(lambda: np.zeros(self.shape))

    def keep(self, robots: Indices, **values: Array | float) -> None:
        for name, value in values.items():
            self.values[name][robots] = value

    @abstractmethod
    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None: ...

    @abstractmethod
    def __call__(self, signal: Array, joints: JointState) -> Array: ...


class _Delay(_Stage):
    def __init__(self, model: Model, robots: int, shortest_step: float) -> None:
        super().__init__(model, robots)
        self._line = DelayLine(*self.shape, model.maximum(catalogue.DELAY).max() / shortest_step)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        steps = physics[catalogue.DELAY] / physics.time_step
        self._line.reset(robots, steps, idle_command(self.model, start))

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return self._line.advance(signal)


class _Servo(_Stage):
    needs_state = True

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.keep(
            robots,
            kp=physics[catalogue.KP],
            kd=physics[catalogue.KD],
            half_step=physics.time_step / 2,
        )

    def __call__(self, signal: Array, joints: JointState) -> Array:
        values = self.values
        if self.model.rig.control == "velocity":
            return values["kd"] * (signal - joints.velocity)
        # At the step's middle, so that the spring neither adds energy nor takes any.
        position = joints.position + joints.velocity * values["half_step"]
        return values["kp"] * (signal - position) - values["kd"] * joints.velocity


class _Own(_Stage):
    needs_state = True

    def __init__(self, model: Model, robots: int) -> None:
        super().__init__(model, robots)
        self._actuator: Actuator = model.rig.actuator(*self.shape)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        values = {
            each.attribute: physics[each] for each in catalogue.own_quantities(self.model.rig)
        }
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
    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.keep(robots, band=physics[catalogue.DEADBAND])

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return signal - _within(signal, self.values["band"])


class _Limit(_Stage):
    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.keep(robots, limit=physics[catalogue.TORQUE_LIMIT])

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return _within(signal, self.values["limit"])


class _Envelope(_Stage):
    """A limit that falls with speed, with the load on the supply, and with heat."""

    needs_state = True

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.keep(
            robots,
            limit=physics[catalogue.TORQUE_LIMIT],
            stall=physics[catalogue.TORQUE_LIMIT] * physics[catalogue.STALL_RATIO],
            speed=physics[catalogue.NO_LOAD_SPEED],
            sag=physics[catalogue.SUPPLY_SAG],
            derating=physics[catalogue.DERATING],
            warming=-np.expm1(-physics.time_step / physics[catalogue.THERMAL_TIME]),
            load=0.0,
            heat=0.0,
        )

    def __call__(self, signal: Array, joints: JointState) -> Array:
        values = self.values
        supply = 1 - values["sag"] * values["load"].mean(axis=1, keepdims=True)
        back = joints.velocity / values["speed"]
        torque = np.clip(
            signal, values["stall"] * (-supply - back), values["stall"] * (supply - back)
        )
        torque = _within(torque, values["limit"] * (1 - values["derating"] * values["heat"]))
        values["load"] = np.abs(torque) / values["limit"]
        values["heat"] += values["warming"] * (values["load"] ** 2 - values["heat"])
        return torque


class _Gain(_Stage):
    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.keep(robots, gain=physics[catalogue.GAIN])

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return signal * self.values["gain"]


class _Lag(_Stage):
    """Gives the mean over the step, so that a lag shorter than one still delivers its impulse."""

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        steps = physics[catalogue.LAG] / physics.time_step
        # The share of the gap between torque and target that is left at a step's end.
        left = np.exp(-1 / np.maximum(steps, 1e-12))
        self.keep(robots, torque=0.0, left_at_end=left, left_on_average=steps * (1 - left))

    def __call__(self, signal: Array, joints: JointState) -> Array:
        gap = self.values["torque"] - signal
        self.values["torque"] = signal + gap * self.values["left_at_end"]
        return signal + gap * self.values["left_on_average"]


class _Learned(_Stage):
    """Holds its torque for a few steps, since the state that it needs is dear to read."""

    def __init__(self, model: Model, robots: int) -> None:
        super().__init__(model, robots)
        self._network = cast(ActuatorNetwork, model.rig.network)
        self._signals = np.zeros((*self.shape[::-1], len(SIGNALS)))
        self._forgetting = np.zeros((robots, 1))
        # They divide the control period, so that all robots are in step whenever one is reset.
        most = max(int(_LONGEST_HOLD / model.time_step + 1e-9), 1)
        self._hold = max(steps for steps in range(1, most + 1) if model.substeps % steps == 0)

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        self.keep(robots, strength=physics[catalogue.LEARNED])
        self._forgetting[robots] = -np.expm1(-self._hold * physics.time_step / MEMORY)
        self._signals[:, robots] = self._steps = 0
        self.needs_state = True

    def __call__(self, signal: Array, joints: JointState) -> Array:
        if self.needs_state:
            signals = self._signals
            signals.T[:3] = joints.position, signal, joints.velocity
            signals[..., 3:] += self._forgetting * (signals[..., 1:3] - signals[..., 3:])
            self._held = self.values["strength"] * self._network.torque(signals).T
        self._steps += 1
        self.needs_state = self._steps % self._hold == 0
        return signal + self._held


class _Passive(_Stage):
    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        rig = self.model.rig
        driven = [joint.name not in rig.passive for joint in rig.robot.movable_joints]
        self.keep(robots, driven=np.array(driven, dtype=float))

    def __call__(self, signal: Array, joints: JointState) -> Array:
        return signal * self.values["driven"]


class Actuators:
    """The motors of every robot of a world."""

    def __init__(self, model: Model, robots: int, shortest_step: float) -> None:
        rig, falling = (
            model.rig,
            model.uses(catalogue.NO_LOAD_SPEED, catalogue.SUPPLY_SAG, catalogue.DERATING).any(),
        )
        wanted: dict[type[_Stage], bool | np.bool_] = {
            _Own: rig.actuator is not None,
            _Servo: rig.actuator is None and rig.control != "torque",
            _Deadband: model.uses(catalogue.DEADBAND).any(),
            _Envelope: falling,
            _Limit: not falling and np.isfinite(model.minimum(catalogue.TORQUE_LIMIT)).any(),
            _Gain: model.uses(catalogue.GAIN).any(),
            _Lag: model.uses(catalogue.LAG).any(),
            _Learned: rig.network is not None,
            _Passive: bool(rig.passive),
        }
        self._stages = [stage(model, robots) for stage, needed in wanted.items() if needed]
        if model.uses(catalogue.DELAY).any():
            self._stages.insert(0, _Delay(model, robots, shortest_step))

    @property
    def needs_state(self) -> bool:
        """In the coming step. On a small robot, reading the joints costs as much as the step."""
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
    """Return the command from before the first: stay there, or do nothing."""
    return start.position * (model.rig.control == "position")


def _within(signal: Array, bound: Array) -> Array:
    return np.minimum(np.maximum(signal, -bound), bound)  # Half the time of np.clip.
