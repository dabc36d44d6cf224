"""Swing a pole up by moving its cart, and balance it.

An episode lasts 6 s from near hanging. It succeeds if the cart never goes further than 1 m from
the middle, and the pole is within 0.2 rad of upright throughout the last second.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model.robot import Robot
from adr.tasks.swing_up import TOLERANCE, SwingUp
from adr.tasks.task import Senses, Setup, Start, Truth, require_joints

URDF = Path(__file__).with_suffix(".urdf")
_MAX_FORCE = 12.0
_RAIL_END = 1.0
_SETUP = Setup(control="torque", floating=False, physics_step=0.005, actions=1, urdf_limits=False)


class Cartpole(SwingUp):
    """The swing-up of any robot with a prismatic joint and then a revolute one."""

    duration = 6.0

    def __init__(self, robot: Robot) -> None:
        requirement = "cartpole needs a robot with a prismatic joint and then a revolute one"
        require_joints(robot, ["prismatic", "revolute"], requirement)
        super().__init__(robot)
        self.setup = replace(_SETUP, passive=[robot.movable_joints[1].name])

    def start(self, rng: np.random.Generator) -> Start:
        return Start([rng.uniform(-0.2, 0.2), self._upright + np.pi + rng.uniform(-0.5, 0.5)])

    def command(self, action: Array, senses: Senses) -> Array:
        forces: Array = action * np.array([_MAX_FORCE, 0])
        return forces

    def observe(self, senses: Senses) -> Array:
        cart = senses.position[:, :1]
        tilt = senses.position[:, 1:] - self._upright
        return np.concatenate([cart, np.cos(tilt), np.sin(tilt), senses.velocity], axis=1)

    def reward(self, truth: Truth, action: Array) -> Array:
        tilt = self._tilt(truth)
        speed = truth.velocity[:, 1]
        height = (1 + np.cos(tilt)) / (2 + (speed / 6) ** 2)
        balance = np.exp(-((tilt / (2 * TOLERANCE)) ** 2) - (speed / 4) ** 2)
        centered = 1 - 0.6 * (truth.position[:, 0] / _RAIL_END) ** 2
        reward: Array = centered * (0.1 + 0.45 * height + 0.45 * balance) - 0.01 * action[:, 0] ** 2
        return reward

    def lost(self, truth: Truth) -> Mask:
        return np.abs(truth.position[:, 0]) > _RAIL_END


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
