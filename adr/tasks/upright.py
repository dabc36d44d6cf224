"""Finds the angle at which a joint holds its load highest."""

import numpy as np

from adr.core.errors import InputError
from adr.sim.model.kinematics import frames
from adr.sim.model.robot import Joint, Robot


def upright_angle(robot: Robot, joint: Joint) -> float:
    placed = frames(robot, np.zeros(len(robot.movable_joints)))
    pivot = placed[joint.child]
    axis = pivot[:3, :3] @ joint.axis
    moment = sum(
        link.mass * (placed[link.name] @ link.center_of_mass.matrix() - pivot)[:3, 3]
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
