"""What the swing-up tasks, `pendulum` and `cartpole`, share."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.sim.model.kinematics import link_transforms
from adr.sim.model.robot import Joint, Robot
from adr.tasks.task import Truth, hold_until_end

TOLERANCE = 0.2  # rad
_HOLD_SECONDS = 1.0


class SwingUp:
    """A task in which the robot's last joint must end upright, where its load is highest."""

    duration: float

    def __init__(self, robot: Robot) -> None:
        self._upright = _upright_angle(robot, robot.movable_joints[-1])

    def on_track(self, truth: Truth) -> Mask:
        is_upright = np.abs(self._tilt(truth)) <= TOLERANCE
        return hold_until_end(is_upright, truth, self.duration, _HOLD_SECONDS)

    def _tilt(self, truth: Truth) -> Array:
        """Return the angle from upright, from −π to π."""
        return (truth.position[:, -1] - self._upright + np.pi) % (2 * np.pi) - np.pi


def _upright_angle(robot: Robot, joint: Joint) -> float:
    link_frames = link_transforms(robot, np.zeros(len(robot.movable_joints)))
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
