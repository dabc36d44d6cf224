"""The two-joint arm of `push` and `reach`, which turns above a table."""

from pathlib import Path

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.robot import Robot
from adr.tasks.task import require_joints

URDF = Path(__file__).with_suffix(".urdf")
WORKSPACE_CENTER = np.array([0.42, 0.0])
_LINK_LENGTH = 0.35
_REACH = (0.15, 0.68)
"""The least and the greatest distance of a target from the shoulder."""


def require_arm(robot: Robot, task: str) -> None:
    needs = f"{task} needs an arm like {URDF.name}: two links of {_LINK_LENGTH} m that turn about z"
    require_joints(robot, ["revolute", "revolute"], needs)
    shoulder, elbow = robot.movable_joints
    if not (shoulder.axis == elbow.axis == (0, 0, 1) and elbow.origin.xyz[0] == _LINK_LENGTH):
        raise InputError(f"{needs}.")


def length(vectors: Array) -> Array:
    lengths: Array = np.hypot(vectors[:, 0], vectors[:, 1])
    return lengths


def fingertip(angles: Array) -> Array:
    """Return the fingertip's x and y, by forward kinematics."""
    headings = angles.cumsum(axis=1)
    x = np.cos(headings).sum(axis=1)
    y = np.sin(headings).sum(axis=1)
    position: Array = _LINK_LENGTH * np.stack([x, y], axis=1)
    return position


def inverse_kinematics(target: Array) -> Array:
    """Return the joint angles that put the fingertip as near to `target` as it can reach."""
    half_bend = np.arccos(np.clip(length(target), *_REACH) / (2 * _LINK_LENGTH))
    return np.stack([np.arctan2(target[:, 1], target[:, 0]) - half_bend, 2 * half_bend], axis=1)
