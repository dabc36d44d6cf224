"""The two-joint arm of `push` and `reach`, which turns above a table."""

from pathlib import Path

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.robot import Robot
from adr.tasks.task import require_joints

URDF = Path(__file__).with_suffix(".urdf")
MIDDLE = np.array([0.42, 0.0])
"""Of where it works."""
_LINK = 0.35
"""The length of each of its two links."""
_REACH = (0.15, 0.68)


def require_arm(robot: Robot, task: str) -> None:
    demand = f"{task} needs an arm like {URDF.name}: two links of {_LINK} m that turn about z"
    require_joints(robot, ["revolute", "revolute"], demand)
    shoulder, elbow = robot.movable_joints
    if not (shoulder.axis == elbow.axis == (0, 0, 1) and elbow.origin.xyz[0] == _LINK):
        raise InputError(f"{demand}.")


def length(vectors: Array) -> Array:
    lengths: Array = np.hypot(vectors[:, 0], vectors[:, 1])
    return lengths


def fingertip(angles: Array) -> Array:
    headings = angles.cumsum(axis=1)
    place: Array = _LINK * np.stack(
        [np.cos(headings).sum(axis=1), np.sin(headings).sum(axis=1)], axis=1
    )
    return place


def angles_for(target: Array) -> Array:
    """Invert `fingertip`, for the nearest point within reach."""
    half_bend = np.arccos(np.clip(length(target), *_REACH) / (2 * _LINK))
    return np.stack([np.arctan2(target[:, 1], target[:, 0]) - half_bend, 2 * half_bend], axis=1)
