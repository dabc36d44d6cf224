"""Locks joints: each becomes a fixed joint at one position."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from adr.core.errors import InputError, suggest
from adr.sim.model.kinematics import rest_pose
from adr.sim.model.robot import Joint, Pose, Robot


def lock(robot: Robot, locked: Sequence[str] | Mapping[str, float]) -> Robot:
    """A joint without a position given is locked in the resting pose. Its mimics lock with it."""
    if not locked:
        return robot
    rest = dict(zip(robot.joint_names, rest_pose(robot).tolist(), strict=True))
    for name in locked:
        if name not in rest:
            raise InputError(f'no joint "{name}". {suggest(name, rest, "Joints")}')
    positions = dict(locked) if isinstance(locked, Mapping) else {n: rest[n] for n in locked}
    for joint in robot.movable_joints:
        leader, factor, offset = joint.mimic or (joint.name, 1, 0)
        if leader in positions:
            positions.setdefault(joint.name, factor * positions[leader] + offset)
        elif joint.name in positions:
            raise InputError(f'"{joint.name}" mimics "{leader}". Lock that one.')
    if len(positions) == len(rest):
        raise InputError("it leaves no joint that moves.")
    if robot.mjcf:
        from adr.sim.model.mjcf.reader import read_locked  # Late, since it loads MuJoCo.

        result = read_locked(robot, positions)
    else:
        joints = (_fixed(joint, positions.get(joint.name)) for joint in robot.joints)
        result = replace(robot, joints=tuple(joints))
    return replace(result, locked=tuple(positions.items()), joints_in_file=robot.parents_first())


def _fixed(joint: Joint, position: float | None) -> Joint:
    if position is None:
        return joint
    origin = Pose.of(joint.origin.matrix() @ joint.motion(np.array(position)))
    return Joint(joint.name, "fixed", joint.parent, joint.child, origin)
