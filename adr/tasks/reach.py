"""Bring the fingertip of a two-joint arm over a disc on the table, which only a camera shows.

An episode lasts 2 s. Disc and finger start anywhere in a rectangle of 24 by 30 cm. It succeeds if
the fingertip is within 3 cm of the disc's middle throughout the last 0.3 s.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model.camera import Camera
from adr.sim.model.robot import Robot
from adr.tasks import arm
from adr.tasks.arm import WORKSPACE_CENTER, fingertip, inverse_kinematics, length
from adr.tasks.task import Senses, Start, Truth, hold_until_end

URDF = arm.URDF
_HALF_SIDES = np.array([0.12, 0.15])
_TOLERANCE = 0.03
_HOLD_SECONDS = 0.3
_CAMERA = Camera(position=(0.8, 0, 0.6), looks_at=(0.42, 0, 0), marker=_TOLERANCE)


class Reach(arm.ArmTask):
    """Reaching from pixels: the policy sees the goal in the camera's frames alone."""

    duration = 2.0
    setup = replace(arm.SETUP, control_period=0.1, camera=_CAMERA)
    _name = "reach"
    _action_scale = 0.06

    def start(self, rng: np.random.Generator) -> Start:
        finger, goal = WORKSPACE_CENTER + _HALF_SIDES * rng.uniform(-1, 1, size=(2, 2))
        return Start(inverse_kinematics(finger[None])[0], goal=goal)

    def observe(self, senses: Senses) -> Array:
        return fingertip(senses.position)

    def reward(self, truth: Truth, action: Array) -> Array:
        distance = length(truth.goal - fingertip(truth.position))
        near = 1 - np.tanh(distance / 0.15)
        arrived = np.exp(-((distance / _TOLERANCE) ** 2))
        reward: Array = 0.5 * near + 0.5 * arrived - 0.02 * (action**2).sum(axis=1)
        return reward

    def on_track(self, truth: Truth) -> Mask:
        distance = length(truth.goal - fingertip(truth.position))
        return hold_until_end(distance <= _TOLERANCE, truth, self.duration, _HOLD_SECONDS)


def default_parameters(robot: Robot) -> dict[str, Any]:
    limits = {
        "light.azimuth": (-2, 2),
        "light.elevation": (0.6, 1.5),
        "light.strength": (0.65, 1.25),
        "light.red": (0.85, 1.15),
        "light.blue": (0.85, 1.15),
        **{f"link.ground.{color}": (0.45, 0.85) for color in ("red", "green", "blue")},
        "link.target.red": (0, 0.45),
        "link.target.green": (0.55, 1),
        "link.target.blue": (0.05, 0.5),
        "link.*arm.red": (0, 0.45),
        "link.*arm.green": (0.25, 0.6),
        "link.*arm.blue": (0.55, 1),
        "link.*.texture": (0, 0.25),
        "camera.x": (0.78, 0.82),
        "camera.y": (-0.02, 0.02),
        "camera.z": (0.58, 0.62),
        **{f"camera.{angle}": (-0.04, 0.04) for angle in ("roll", "pitch", "yaw")},
        "camera.field_of_view": (0.75, 0.85),
        "camera.brightness": (-0.15, 0.15),
        "camera.contrast": (0.7, 1.3),
        "camera.white_balance": (-0.15, 0.15),
        "camera.noise": (0, 0.05),
        "camera.blur": (0, 1),
        "camera.distortion": (-0.1, 0.1),
        "camera.delay": (0, 0.1),
        "camera.dropout": (0, 0.2),
    }
    return {name: {"limits": ends, "shared": "*" in name} for name, ends in limits.items()}
