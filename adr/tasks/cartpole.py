"""Swing a pole up by moving its cart, and balance it.

An episode lasts 6 s from near hanging. It succeeds if the cart never goes further than 1 m from
the middle, and the pole is within 0.2 rad of upright throughout the last second.
"""

from pathlib import Path
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model.robot import Robot
from adr.tasks.task import Senses, Setup, Start, Truth, require_joints, wrapped
from adr.tasks.upright import upright_angle

URDF = Path(__file__).with_suffix(".urdf")
_FORCE = 12.0
_RAIL = 1.0
_TOLERANCE = 0.2
_HOLD = 1.0


class Cartpole:
    """Runs on any robot with a prismatic joint and then a revolute one."""

    duration = 6.0

    def __init__(self, robot: Robot) -> None:
        demand = "cartpole needs a robot with a prismatic joint and then a revolute one"
        require_joints(robot, ["prismatic", "revolute"], demand)
        self._upright = upright_angle(robot, robot.movable_joints[1])
        self.setup = Setup(
            control="torque",
            floating=False,
            physics_step=0.005,
            actions=1,
            urdf_limits=False,
            passive=[robot.movable_joints[1].name],
        )

    def start(self, rng: np.random.Generator) -> Start:
        return Start([rng.uniform(-0.2, 0.2), self._upright + np.pi + rng.uniform(-0.5, 0.5)])

    def command(self, action: Array, senses: Senses) -> Array:
        forces: Array = action * np.array([_FORCE, 0])
        return forces

    def observe(self, senses: Senses) -> Array:
        place, tilt = senses.position[:, :1], senses.position[:, 1:] - self._upright
        return np.concatenate([place, np.cos(tilt), np.sin(tilt), senses.velocity], axis=1)

    def reward(self, truth: Truth, action: Array) -> Array:
        tilt, spin = wrapped(truth.position[:, 1] - self._upright), truth.velocity[:, 1]
        height = (1 + np.cos(tilt)) / (2 + (spin / 6) ** 2)
        balance = np.exp(-((tilt / (2 * _TOLERANCE)) ** 2) - (spin / 4) ** 2)
        centered = 1 - 0.6 * (truth.position[:, 0] / _RAIL) ** 2
        reward: Array = centered * (0.1 + 0.45 * height + 0.45 * balance) - 0.01 * action[:, 0] ** 2
        return reward

    def on_track(self, truth: Truth) -> Mask:
        still_swinging_up = truth.time < self.duration - _HOLD - 1e-9
        tilt = wrapped(truth.position[:, 1] - self._upright)
        return still_swinging_up | (np.abs(tilt) <= _TOLERANCE)

    def lost(self, truth: Truth) -> Mask:
        return np.abs(truth.position[:, 0]) > _RAIL


def default_parameters(robot: Robot) -> dict[str, Any]:
    slider, hinge = robot.movable_joints
    masses = {
        f"link.{link.name}.mass": {"limits": [link.mass / 2, 2 * link.mass], "scale": "log"}
        for link in robot.moving_links
        if link.mass
    }
    return masses | {
        f"joint.{slider.name}.friction": {"limits": [0, max(2, 2 * slider.friction)]},
        f"joint.{hinge.name}.friction": {"limits": [0, max(0.01, 2 * hinge.friction)]},
        f"actuator.{slider.name}.delay": {"limits": [0, 0.06]},
        f"sensor.{hinge.name}.noise": {"limits": [0, 0.03]},
    }
