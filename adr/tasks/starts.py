"""Checks the starts that a task draws, and gathers them into arrays."""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.kinematics import lowest_points
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Pose
from adr.sim.state import BodyState, JointState
from adr.tasks.task import Start


def stack_starts(starts: Sequence[Start], rig: Rig) -> tuple[JointState, BodyState, Array]:
    """Return the joints, the free bodies and the goals, with a row for each start."""
    position, velocity = np.empty((2, len(starts), len(rig.robot.movable_joints)))
    frames = np.empty((len(starts), len(rig.free_bodies), 4, 4))
    for row, start in enumerate(starts):
        if not isinstance(start, Start):
            raise InputError(f"the task's start() must return an adr.Start, not {start!r:.60}.")
        try:
            position[row], velocity[row] = start.position, start.velocity
            poses = [start.objects[each.name] for each in rig.objects]
            if rig.robot.floating:
                poses.insert(0, _standing(rig, position[row]) if start.base is None else start.base)
            for body, (x, y, z, roll, pitch, yaw) in enumerate(poses):
                frames[row, body] = Pose((x, y, z), (roll, pitch, yaw)).matrix()
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"the task's start() must give {position.shape[1]} positions, and a pose of six "
                f"numbers for every object, not {start!r:.200}."
            ) from None
    goals = np.array([np.ravel(start.goal) for start in starts], dtype=float)
    return JointState(position, velocity), BodyState.at_rest(frames), goals


def _standing(rig: Rig, position: Array) -> Sequence[float]:
    return 0, 0, -min(lowest_points(rig.robot, position).values(), default=0), 0, 0, 0
