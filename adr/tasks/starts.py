"""Checks the initial states that a task draws, and stacks them into arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.kinematics import lowest_points
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Pose, Robot
from adr.sim.state import BodyState, JointState
from adr.tasks.task import Start


class StackedStarts(NamedTuple):
    """The initial states of several episodes, with a row for each."""

    joints: JointState
    bodies: BodyState
    goals: Array


def stack_starts(starts: Sequence[Start], rig: Rig) -> StackedStarts:
    position, velocity = np.empty((2, len(starts), len(rig.robot.movable_joints)))
    frames = np.empty((len(starts), len(rig.free_bodies), 4, 4))
    for row, start in enumerate(starts):
        if not isinstance(start, Start):
            raise InputError(f"the task's start() must return an adr.Start, not {start!r:.60}.")
        try:
            position[row] = start.position
            velocity[row] = start.velocity
            placed = {link.name: (*pose.xyz, *pose.rpy) for link, pose in rig.robot.objects}
            poses = [{**placed, **start.objects}[body.name] for body in rig.objects]
            if rig.robot.floating:
                base = standing_pose(rig.robot, position[row]) if start.base is None else start.base
                poses.insert(0, base)
            for index, (x, y, z, roll, pitch, yaw) in enumerate(poses):
                frames[row, index] = Pose((x, y, z), (roll, pitch, yaw)).matrix()
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"the task's start() must give {position.shape[1]} positions, and a pose of six "
                f"numbers for every object, not {start!r:.200}."
            ) from None
    goals = np.array([np.ravel(start.goal) for start in starts], dtype=float)
    return StackedStarts(JointState(position, velocity), BodyState.at_rest(frames), goals)


def standing_pose(robot: Robot, position: Array, clearance: float = 0.0) -> Sequence[float]:
    """Return the level pose of the base that puts the robot `clearance` above the ground."""
    lowest = min(lowest_points(robot, position).values(), default=0)
    return 0, 0, clearance - lowest, 0, 0, 0
