"""Walk at a commanded velocity.

An episode lasts 5 s from standing. The command is 0.3 to 0.8 m/s forward and up to 0.2 m/s
sideways. It succeeds if the robot never falls, always faces within 0.5 rad of forward, and is
never further from where the command leads than 0.15 m plus a fifth of the distance so far.
"""

from pathlib import Path
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.sim.model.robot import Robot
from adr.sim.state import BodyState
from adr.tasks.task import Senses, Setup, Start, Truth

URDF = Path(__file__).with_suffix(".urdf")
_LEGS = ("front_left", "front_right", "rear_left", "rear_right")
_JOINTS = [f"{leg}_{joint}" for leg in _LEGS for joint in ("roll", "hip", "knee")]
_STANCE = np.tile([0.0, 0.7, -1.4], 4)
_STANDING_HEIGHT = 0.335
_ACTION_SCALE = np.tile([0.15, 0.35, 0.35], 4)  # How far an action of 1 moves a target.
_TROT_SIGNS = np.repeat([1.0, -1.0, -1.0, 1.0], 3)  # Diagonal feet are lifted in turn.
_FOOT_LIFT = np.tile([0.0, 0.25, -0.5], 4)  # It spares the policy the search for a gait.
_STRIDES_PER_SECOND = 2.5
_TOLERANCE = 0.15
_TOLERANCE_PER_METER = 0.2
_MAX_YAW = 0.5
_FALLEN_HEIGHT = 0.18
_FALLEN_TILT = 0.8


class Quadruped:
    """Velocity tracking on four legs. Actions are offsets from a fixed trot."""

    duration = 5.0
    setup = Setup(control="position", floating=True, physics_step=0.005, kp=40, kd=0.5)

    def __init__(self, robot: Robot) -> None:
        if robot.joint_names != _JOINTS:
            raise InputError(f"quadruped needs the joints of {URDF.name}: {', '.join(_JOINTS)}.")

    def start(self, rng: np.random.Generator) -> Start:
        return Start(
            _STANCE + rng.uniform(-0.05, 0.05, size=len(_JOINTS)),
            goal=[rng.uniform(0.3, 0.8), rng.uniform(-0.2, 0.2)],
            base=(0, 0, _STANDING_HEIGHT, 0, 0, rng.uniform(-0.1, 0.1)),
        )

    def command(self, action: Array, senses: Senses) -> Array:
        swing = np.maximum(_TROT_SIGNS * np.sin(_gait_phase(senses)), 0)
        targets: Array = _STANCE + swing * _FOOT_LIFT + _ACTION_SCALE * action
        return targets

    def observe(self, senses: Senses) -> Array:
        imu = [senses.sensors["gyro"], senses.sensors["attitude"]]
        phase = _gait_phase(senses)
        clock = [np.sin(phase), np.cos(phase)]
        return np.concatenate([senses.position, senses.velocity, *imu, senses.goal, *clock], axis=1)

    def reward(self, truth: Truth, action: Array) -> Array:
        base = _base(truth)
        error = np.linalg.norm(base.velocity[:, :2] - truth.goal, axis=1)
        tracking = 0.5 * np.exp(-error / 0.5) + 0.5 * np.exp(-((error / 0.2) ** 2))
        level = np.exp(-((base.attitude / (0.2, 0.2, 0.3)) ** 2).sum(axis=1))
        action_rate = ((action - truth.last_action) ** 2).mean(axis=1)
        reward: Array = 0.1 + tracking * (0.4 + 0.4 * level) + 0.1 * level - 0.05 * action_rate
        return reward

    def on_track(self, truth: Truth) -> Mask:
        base = _base(truth)
        commanded = truth.goal * truth.time[:, None]
        error = np.linalg.norm(base.position[:, :2] - commanded, axis=1)
        near: Mask = error <= _TOLERANCE + _TOLERANCE_PER_METER * np.linalg.norm(commanded, axis=1)
        return near & (np.abs(base.attitude[:, 2]) <= _MAX_YAW)

    def lost(self, truth: Truth) -> Mask:
        base = _base(truth)
        tilted: Mask = base.rotation[:, 2, 2] < np.cos(_FALLEN_TILT)
        return tilted | (base.position[:, 2] < _FALLEN_HEIGHT)

    def target(self, truth: Truth) -> Array:
        return np.pad(truth.goal * truth.time[:, None], ((0, 0), (0, 1)))


def default_parameters(robot: Robot) -> dict[str, Any]:
    return {
        "link.trunk.payload": {"limits": [0, 5]},
        "link.*_shank.friction": {"limits": [0.3, 1.3], "shared": True},
        "actuator.*.kp": {"limits": [25, 55], "shared": True},
        "actuator.*.gain": {"limits": [0.7, 1.1], "shared": True},
        "actuator.*.delay": {"limits": [0, 0.04], "shared": True},
        "sensor.gyro_*.noise": {"limits": [0, 0.3], "shared": True},
        "world.push": {"limits": [0, 80]},
    }


def _gait_phase(senses: Senses) -> Array:
    return 2 * np.pi * _STRIDES_PER_SECOND * senses.time[:, None]


def _base(truth: Truth) -> BodyState:
    assert truth.base is not None  # The setup asks for a floating one.
    return truth.base
