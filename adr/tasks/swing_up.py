"""The geometry of the swing-up tasks, `pendulum` and `cartpole`."""

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.kinematics import frames
from adr.sim.model.robot import Joint, Robot


def wrap_angle(angle: Array) -> Array:
    """Return the same angle from −π to π."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def upright_angle(robot: Robot, joint: Joint) -> float:
    """Return the angle at which the joint holds its load highest."""
    link_frames = frames(robot, np.zeros(len(robot.movable_joints)))
    pivot = link_frames[joint.child]
    axis = pivot[:3, :3] @ joint.axis
    moment = sum(
        link.mass * (link_frames[link.name] @ link.center_of_mass.matrix() - pivot)[:3, 3]
        for link in robot.carried_by(joint)
    )
    # Turned by q, the moment's height is a constant + cosine_part·cos q + sine_part·sin q.
    cosine_part = (moment - axis * (axis @ moment))[2]
    sine_part = np.cross(axis, moment)[2]
    if np.hypot(cosine_part, sine_part) <= 1e-3 * np.linalg.norm(moment):
        raise InputError(
            f'turning joint "{joint.name}" lifts nothing, so it has no upright: its axis is '
            "vertical or passes through the center of mass. Gravity is along −z."
        )
    return float(np.arctan2(sine_part, cosine_part))
