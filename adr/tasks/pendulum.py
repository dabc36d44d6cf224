"""Swing a pendulum up with a motor too weak to lift it, and hold it there.

An episode lasts 5 s from rest at a random angle. It succeeds if the pendulum is within 0.2 rad
of upright throughout the last second.
"""

from pathlib import Path
from typing import Any

import numpy as np

from adr.arrays import Array, Mask
from adr.errors import InputError
from adr.sim.robot import JointState, Robot

URDF = Path(__file__).with_suffix(".urdf")
_TOLERANCE = 0.2
_HOLD = 1.0


class Pendulum:
    """Runs on any robot with one revolute joint. Upright is where its mass is highest."""

    duration = 5.0
    torque_limit = 2.0
    joint_limits = False

    def __init__(self, robot: Robot) -> None:
        self._upright = _upright_angle(robot)

    def start(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return rng.uniform(-np.pi, np.pi, size=1), np.zeros(1)

    def observe(self, joints: JointState) -> Array:
        tilt = joints.position - self._upright
        return np.hstack([np.cos(tilt), np.sin(tilt), joints.velocity])

    def reward(self, joints: JointState, action: Array) -> Array:
        tilt, speed = self._tilt(joints), joints.velocity[:, 0]
        height = 1 - (tilt / np.pi) ** 2
        balance = np.exp(-((tilt / (1.5 * _TOLERANCE)) ** 2) - (speed / 3) ** 2)
        reward: Array = 0.5 * height + 0.5 * balance - 0.002 * speed**2 - 0.01 * action[:, 0] ** 2
        return reward

    def on_track(self, joints: JointState, time: Array) -> Mask:
        still_swinging_up = time < self.duration - _HOLD - 1e-9
        return still_swinging_up | (np.abs(self._tilt(joints)) <= _TOLERANCE)

    def _tilt(self, joints: JointState) -> Array:
        """Return the angle from upright, from −π to π."""
        return (joints.position[:, 0] - self._upright + np.pi) % (2 * np.pi) - np.pi


def default_parameters(robot: Robot) -> dict[str, Any]:
    """For the built-in robot the mass runs from 0.3 to 1.0 kg; for another, in proportion.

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


def _upright_angle(robot: Robot) -> float:
    joints = robot.movable_joints
    if [joint.kind for joint in joints] != ["revolute"]:
        found = ", ".join(f"{joint.name} ({joint.kind})" for joint in joints)
        raise InputError(f"pendulum needs a robot with one revolute joint, and this has: {found}.")
    pivot = robot.frame(joints[0].child)
    axis = pivot[:3, :3] @ joints[0].axis
    moment = sum(
        link.mass * ((robot.frame(link.name) @ link.center_of_mass.matrix()) - pivot)[:3, 3]
        for link in robot.moving_links
    )
    # Turned by q, the moment's height is a constant + cosine_part·cos q + sine_part·sin q.
    cosine_part = (moment - axis * (axis @ moment))[2]
    sine_part = np.cross(axis, moment)[2]
    if np.hypot(cosine_part, sine_part) <= 1e-3 * np.linalg.norm(moment):
        raise InputError(
            f'turning joint "{joints[0].name}" lifts nothing, so it has no upright: its axis is '
            "vertical or passes through the center of mass. Gravity is along −z."
        )
    return float(np.arctan2(sine_part, cosine_part))
