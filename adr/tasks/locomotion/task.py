"""The rules of locomotion.

An episode lasts 5 s from standing, with one command: a velocity forward and sideways, and a rate
of turn. It succeeds if the robot never falls, and stays near the arc that the command leads along.
"""

import math
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError, join_names
from adr.sim.model.robot import Robot
from adr.sim.state import BodyState
from adr.tasks.locomotion.legs import FootKinematics
from adr.tasks.locomotion.rewards import TERMS, Motion
from adr.tasks.locomotion.settings import GRAVITY, Settings, complete, standing_height
from adr.tasks.locomotion.stance import stance_gains
from adr.tasks.task import Senses, Setup, Start, Truth

_PHYSICS_STEP = 0.005
_MUJOCO_DEFAULT_STEP = 0.002  # A file that asks for a shorter one needs it.
_START_SPREAD = 0.05  # rad
_PLACE_TOLERANCE, _HEADING_TOLERANCE = 1.0, 0.5  # In units of the robot's height, and in rad
_GROWING_TOLERANCE = 0.25  # Each grows by this share of what was commanded so far.
_FALLEN_HEIGHT, _FALLEN_TILT = 0.5, 0.8
_INSTANT = 1e-4  # The time over which a foot's velocity is taken


class Locomotion:
    """Velocity tracking for any legged robot. Actions move the joints' targets from the stance."""

    duration = 5.0

    def __init__(self, robot: Robot, settings: Settings | None = None) -> None:
        if robot.mjcf and not robot.floating:
            raise InputError("the robot's base must be free. Give its body a <freejoint/>.")
        if not robot.is_upright:
            raise InputError("the base's z axis must point up. Put it in an upright free body.")
        self.settings = settings = complete(settings or Settings(), robot)
        self._stance = np.array([*dict(settings.pose).values()])  # type: ignore[arg-type]
        self._moved = [robot.joint_names.index(name) for name in settings.joints]
        self._action_to_targets = settings.action_scale * np.eye(len(self._stance))[self._moved]
        self._commands = np.transpose(list(settings.commands.values()))
        self._terms = [
            (weight, TERMS[name][1]) for name, weight in settings.rewards.items() if weight
        ]
        self._feet = FootKinematics(robot, settings.feet, self._stance)
        self._height = standing_height(robot, settings.feet, self._stance)
        self._speed = math.sqrt(GRAVITY * self._height)
        load = GRAVITY * sum(link.mass for link in robot.links) / len(settings.feet)
        step = robot.time_step if robot.time_step < _MUJOCO_DEFAULT_STEP else _PHYSICS_STEP
        kp, kd = stance_gains(robot, self._stance, load * self._height, step)
        self.setup = Setup(
            control="position",
            floating=True,
            physics_step=step,
            kp=kp,
            kd=kd,
            actions=len(self._moved),
        )

    def describe_stance(self) -> str:
        feet = join_names(self.settings.feet, 12)
        return f"The robot stands {self._height:.2g} m high on {feet}, with its base's z axis up."

    def start(self, rng: np.random.Generator) -> Start:
        pose = self._stance.copy()
        pose[self._moved] += rng.uniform(-_START_SPREAD, _START_SPREAD, len(self._moved))
        height = -self._feet.soles(pose[None])[0, :, 2].min()
        return Start(pose, goal=rng.uniform(*self._commands), base=(0, 0, height, 0, 0, 0))

    def command(self, action: Array, senses: Senses) -> Array:
        targets: Array = self._stance + action @ self._action_to_targets
        return targets

    def observe(self, senses: Senses) -> Array:
        """Return what encoders and an IMU give. No robot knows its own velocity or its heading."""
        joints = [senses.position[:, self._moved], senses.velocity[:, self._moved]]
        imu = [senses.sensors["gyro"], senses.sensors["attitude"][:, :2]]
        return np.concatenate([*joints, *imu, senses.goal], axis=1)

    def reward(self, truth: Truth, action: Array) -> Array:
        motion = self._motion(truth, action)
        total = sum((weight * term(motion) for weight, term in self._terms), 0 * truth.time)
        return np.asarray(np.maximum(total, 0))  # Or falling at once would pay.

    def on_track(self, truth: Truth) -> Mask:
        base = _base(truth)
        distance = np.hypot(*truth.goal[:, :2].T) * truth.time
        error = np.linalg.norm((base.position - self.target(truth))[:, :2], axis=1)
        is_near: Mask = error <= _PLACE_TOLERANCE * self._height + _GROWING_TOLERANCE * distance
        heading = truth.goal[:, 2] * truth.time
        heading_error = np.abs(np.angle(np.exp(1j * (base.attitude[:, 2] - heading))))
        is_aligned: Mask = heading_error <= _HEADING_TOLERANCE + _GROWING_TOLERANCE * abs(heading)
        return is_near & is_aligned

    def lost(self, truth: Truth) -> Mask:
        base = _base(truth)
        is_tilted: Mask = base.rotation[:, 2, 2] < math.cos(_FALLEN_TILT)
        return is_tilted | (base.position[:, 2] < _FALLEN_HEIGHT * self._height)

    def target(self, truth: Truth) -> Array:
        """Return where the command leads by now: along an arc, whose chord halves the turn."""
        forward, sideways, turn = truth.goal.T
        half_turn = turn * truth.time / 2
        chord = (forward + 1j * sideways) * truth.time * np.sinc(half_turn / np.pi)
        place = chord * np.exp(1j * half_turn)
        return np.transpose([place.real, place.imag, 0 * turn])

    def _motion(self, truth: Truth, action: Array) -> Motion:
        base, height, speed = _base(truth), self._height, self._speed
        poses = np.vstack([truth.position, truth.position + _INSTANT * truth.velocity])
        soles = self._feet.soles(poses).reshape(2, len(action), -1, 3)
        now, soon = soles @ base.rotation.mT
        foot_velocity = base.velocity[:, None] + np.cross(base.spin[:, None], now)
        foot_velocity += (soon - now) / _INSTANT
        heading = np.exp(1j * np.arctan2(base.rotation[:, 1, 0], base.rotation[:, 0, 0]))
        along = (base.velocity[:, 0] + 1j * base.velocity[:, 1]) / heading
        commanded = truth.goal[:, 0] + 1j * truth.goal[:, 1]
        return Motion(
            commanded_speed=np.abs(commanded) / speed,
            velocity_error=np.abs(along - commanded) / speed,
            turn_error=(base.spin[:, 2] - truth.goal[:, 2]) * height / speed,
            vertical_velocity=base.velocity[:, 2] / speed,
            spin=base.local(base.spin) * height / speed,
            up=base.rotation[:, 2],
            height=base.position[:, 2] / height,
            foot_height=(base.position[:, 2:] + now[..., 2]) / height,
            foot_speed=np.hypot(foot_velocity[..., 0], foot_velocity[..., 1]) / speed,
            deflection=(truth.position - self._stance)[:, self._moved],
            action_change=action - truth.last_action,
        )


def default_parameters(robot: Robot) -> dict[str, Any]:
    """Return limits in proportion to the robot's mass, and to its gains."""
    mass = sum(link.mass for link in robot.links)
    in_base = (
        link for link in robot.links if all(j.kind == "fixed" for j in robot.chain(link.name))
    )
    trunk = max(in_base, key=lambda link: link.mass)
    payload = [round(-min(0.1 * mass, 0.3 * trunk.mass), 2), round(0.5 * mass, 2)]
    return {
        f"link.{trunk.name}.payload": {"limits": payload},
        "link.*.friction": {"limits": [0.2, 1.5], "nominal": 0.8, "shared": True},
        "actuator.*.kp": {"limits": [0.6, 1.4], "relative": True, "shared": True},
        "actuator.*.gain": {"limits": [0.7, 1.2], "shared": True},
        "actuator.*.delay": {"limits": [0, 0.04], "nominal": 0, "shared": True},
        "sensor.gyro_*.noise": {"limits": [0, 0.3], "shared": True},
        "world.push": {"limits": [0, round(5 * mass, 1)]},
    }


def _base(truth: Truth) -> BodyState:
    assert truth.base is not None  # The setup asks for a floating one.
    return truth.base
