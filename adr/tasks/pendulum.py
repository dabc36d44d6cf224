"""Swing a pendulum up with a motor too weak to lift it, and hold it there.

An episode lasts 5 s from rest at a random angle. It succeeds if the pendulum is within 0.2 rad
of upright throughout the last second.
"""

from pathlib import Path
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.robot import Robot
from adr.tasks.swing_up import TOLERANCE, SwingUp
from adr.tasks.task import Senses, Setup, Start, Truth, require_joints

URDF = Path(__file__).with_suffix(".urdf")
_MAX_TORQUE = 2.0


class Pendulum(SwingUp):
    """The swing-up of any robot with one revolute joint."""

    duration = 5.0
    setup = Setup(control="torque", floating=False, urdf_limits=False)

    def __init__(self, robot: Robot) -> None:
        require_joints(robot, ["revolute"], "pendulum needs a robot with one revolute joint")
        super().__init__(robot)

    def start(self, rng: np.random.Generator) -> Start:
        return Start(rng.uniform(-np.pi, np.pi, size=1))

    def command(self, action: Array, senses: Senses) -> Array:
        return _MAX_TORQUE * action

    def observe(self, senses: Senses) -> Array:
        tilt = senses.position - self._upright
        return np.concatenate([np.cos(tilt), np.sin(tilt), senses.velocity], axis=1)

    def reward(self, truth: Truth, action: Array) -> Array:
        tilt = self._tilt(truth)
        speed = truth.velocity[:, 0]
        height = 1 - (tilt / np.pi) ** 2
        balance = np.exp(-((tilt / (1.5 * TOLERANCE)) ** 2) - (speed / 3) ** 2)
        reward: Array = 0.5 * height + 0.5 * balance - 0.002 * speed**2 - 0.01 * action[:, 0] ** 2
        return reward


def default_parameters(robot: Robot) -> dict[str, Any]:
    """Return the limits: 0.3 to 1.0 kg for the built-in robot's mass, or in proportion.

    The motor's gain is left out. Scaling it is the same as scaling mass, friction, damping and
    armature together, so it would add no variety and keep a log from determining any of them.
    """
    joint = robot.movable_joints[0]
    link = max(robot.moving_links, key=lambda link: link.mass)
    return {
        f"link.{link.name}.mass": {"limits": [link.mass / 2, round(link.mass / 0.6, 9)]},
        f"joint.{joint.name}.friction": {"limits": [0, max(0.25, 2 * joint.friction)]},
        f"joint.{joint.name}.damping": {"limits": [0, max(0.1, 2 * joint.damping)]},
        f"joint.{joint.name}.armature": {"limits": [0, 0.05]},
        f"actuator.{joint.name}.delay": {"limits": [0, 0.1]},
        f"sensor.{joint.name}.noise": {"limits": [0, 0.05]},
    }
