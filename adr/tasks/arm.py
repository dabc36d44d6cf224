"""The two-joint arm of `push` and `reach`, which turns above a table."""

from pathlib import Path

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.robot import Robot
from adr.tasks.task import Senses, Setup, Truth, require_joints

URDF = Path(__file__).with_suffix(".urdf")
WORKSPACE_CENTER = np.array([0.42, 0.0])
SETUP = Setup(control="position", floating=False, physics_step=0.005, kp=40, kd=2.5)
_LINK_LENGTH = 0.35
_TARGET_RADII = (0.15, 0.68)  # The nearest to the shoulder and the furthest from it, in m.


class ArmTask:
    """A task in which actions move the fingertip, and the goal is a point on the table."""

    _name: str
    _action_scale: float  # How far from the fingertip an action of 1 puts its target, in m.

    def __init__(self, robot: Robot) -> None:
        links = f"two links of {_LINK_LENGTH} m that turn about z"
        requirement = f"{self._name} needs an arm like {URDF.name}: {links}"
        require_joints(robot, ["revolute", "revolute"], requirement)
        shoulder, elbow = robot.movable_joints
        if not (shoulder.axis == elbow.axis == (0, 0, 1) and elbow.origin.xyz[0] == _LINK_LENGTH):
            raise InputError(f"{requirement}.")

    def command(self, action: Array, senses: Senses) -> Array:
        return inverse_kinematics(fingertip(senses.position) + self._action_scale * action)

    def target(self, truth: Truth) -> Array:
        return np.pad(truth.goal, ((0, 0), (0, 1)))


def length(vectors: Array) -> Array:
    return np.hypot(vectors[:, 0], vectors[:, 1])


def fingertip(angles: Array) -> Array:
    """Return the fingertip's x and y, by forward kinematics."""
    headings = angles.cumsum(axis=1)
    x = np.cos(headings).sum(axis=1)
    y = np.sin(headings).sum(axis=1)
    position: Array = _LINK_LENGTH * np.stack([x, y], axis=1)
    return position


def inverse_kinematics(target: Array) -> Array:
    """Return the joint angles that put the fingertip as near to `target` as it can reach."""
    half_bend = np.arccos(np.clip(length(target), *_TARGET_RADII) / (2 * _LINK_LENGTH))
    return np.stack([np.arctan2(target[:, 1], target[:, 0]) - half_bend, 2 * half_bend], axis=1)
