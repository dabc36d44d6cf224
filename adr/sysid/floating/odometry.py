"""Leg odometry: a base's height and velocity, from the parts of the robot that are lowest."""

import numpy as np

from adr.core.arrays import Array
from adr.logs.mapping import ACCELEROMETER
from adr.sim.model.kinematics import link_transforms
from adr.sim.model.robot import Robot
from adr.sysid.floating.base_motion import BaseMotion
from adr.sysid.smoothing import SmoothedMotion

_STANCE_HEIGHT = 0.004  # A foot this much above the lowest counts 1/e as much.
_INSTANT = 1e-4
_AROUND = np.linspace(-0.16, 0.16, 9)  # The moments that an accelerometer ties together, in s


def base_from_legs(
    robot: Robot, base: BaseMotion, joints: SmoothedMotion, time: Array, span: Array
) -> tuple[Array, Array]:
    """Return the position, above the origin, and the velocity at each time within a log's `span`.

    A foot may slip or be in the air, so the moments around each time vote on the velocity.
    """
    height, velocity = _on_lowest_points(robot, base, joints, time)
    if base.has(ACCELEROMETER):
        votes, (own, _) = [], base.dead_reckoning(time)
        for offset in _AROUND:
            other = np.clip(time + offset, *span)
            gained = base.dead_reckoning(other)[0] - own
            votes.append(_on_lowest_points(robot, base, joints, other)[1] - gained)
        velocity = np.median(votes, axis=0)
    return height[:, None] * [0, 0, 1], velocity


def _on_lowest_points(
    robot: Robot, base: BaseMotion, joints: SmoothedMotion, time: Array
) -> tuple[Array, Array]:
    """Return the height and the velocity at which those points rest on the floor."""
    position, velocity = joints.state(time)
    frames = link_transforms(robot, np.array([position, position + _INSTANT * velocity]))
    rotation, spin = base.rotation(time), base.spin(time)
    heights, velocities = [], []
    for link in (link for link in robot.links if link.collisions):
        outline = np.vstack([shape.outline() for shape in link.collisions])
        placed = rotation @ frames[link.name][..., :3, :]
        lowest = outline[(placed[0, :, 2, :3] @ outline.T).argmin(axis=1)]
        now, soon = (placed[..., :3] @ lowest[..., None])[..., 0] + placed[..., 3]
        heights.append(now[:, 2])
        velocities.append((soon - now) / _INSTANT + np.cross(spin, now))
    floor = np.min(heights, axis=0)
    weights = np.exp((floor - heights) / _STANCE_HEIGHT)[..., None]
    return -floor, -(weights * velocities).sum(axis=0) / weights.sum(axis=0)
