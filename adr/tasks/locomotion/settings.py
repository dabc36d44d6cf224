"""Completes a config's `locomotion` section with what the model file shows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError, error_prefix, suggest
from adr.sim.model.kinematics import lowest_points, rest_pose
from adr.sim.model.robot import Robot
from adr.tasks.locomotion.legs import find_feet, leg_of, own_joints
from adr.tasks.locomotion.rewards import TERMS
from adr.tasks.locomotion.stance import find_stance

GRAVITY = 9.81
# In the robot's own units, as the rewards are
_COMMANDS = {"forward": (-0.3, 0.6), "sideways": (-0.18, 0.18), "turn": (-0.1, 0.1)}


@dataclass(frozen=True)
class Settings:
    """The `locomotion` section. Names may be patterns, until it is completed."""

    feet: Sequence[str] = ()
    joints: Sequence[str] = ()  # Those that the policy moves
    pose: str | Mapping[str, float] = field(default_factory=dict)  # Or a keyframe's name
    action_scale: float = 0.5  # How far an action of 1 moves a target, in rad
    commands: Mapping[str, Sequence[float]] = field(default_factory=dict)
    rewards: Mapping[str, float] = field(default_factory=dict)


def complete(given: Settings, robot: Robot) -> Settings:
    with error_prefix("feet"):
        solid = [
            link.name for link in robot.links[1:] if link.collisions and leg_of(robot, link.name)
        ]
        feet = _matches(given.feet, solid, "link with a collision shape", "Such links")
    with error_prefix("pose"):
        pose, is_set = _given_pose(given.pose, robot)
    feet = feet or find_feet(robot, pose)
    if not is_set.all():
        pose = np.where(is_set, pose, find_stance(robot, feet))
    with error_prefix("joints"):
        joints = _matches(given.joints, robot.joint_names, "joint", "Joints")
    for key, known, plural in (("commands", _COMMANDS, "Commands"), ("rewards", TERMS, "Terms")):
        if unknown := sorted(getattr(given, key).keys() - known.keys()):
            raise InputError(f'{key}: no "{unknown[0]}". {suggest(unknown[0], known, plural)}')

    height = standing_height(robot, feet, pose)
    speed = math.sqrt(GRAVITY * height)
    units = {"forward": speed, "sideways": speed, "turn": speed / height}
    commands = {
        name: [round(units[name] * end, 2) for end in ends] for name, ends in _COMMANDS.items()
    }
    return Settings(
        feet=feet,
        joints=joints or _leg_motors(robot, feet),
        pose=dict(zip(robot.joint_names, pose.tolist(), strict=True)),
        action_scale=given.action_scale,
        commands=commands | {name: list(ends) for name, ends in given.commands.items()},
        rewards={name: weight for name, (weight, _) in TERMS.items()} | dict(given.rewards),
    )


def standing_height(robot: Robot, feet: Sequence[str], pose: Array) -> float:
    heights = lowest_points(robot, pose)
    if (height := -min(heights[foot] for foot in feet)) <= 0:
        raise InputError("pose: the feet are not below the base in it. Give one to stand in.")
    return height


def _given_pose(given: str | Mapping[str, float], robot: Robot) -> tuple[Array, Array]:
    """Return the pose, and for which joints the config or a keyframe has set it."""
    keyframes, names = dict(robot.keyframes), robot.joint_names
    if isinstance(given, str):
        if given not in keyframes:
            raise InputError(f'no keyframe "{given}". {suggest(given, keyframes, "Keyframes")}')
        return np.array(keyframes[given]), np.ones(len(names), bool)
    pose, is_set = rest_pose(robot), np.full(len(names), bool(keyframes))
    for pattern in sorted(given, key=lambda pattern: "*" not in pattern):
        for name in _matches([pattern], names, "joint", "Joints"):
            column = names.index(name)
            low, high = robot.movable_joints[column].limits or (-math.inf, math.inf)
            is_in_file = math.isclose(given[pattern], pose[column])
            if not (low <= given[pattern] <= high or is_in_file):
                raise InputError(
                    f"{name}: {given[pattern]:g} is outside its limits [{low:g}, {high:g}]."
                )
            pose[column], is_set[column] = given[pattern], True
    return pose, is_set


def _matches(patterns: Sequence[str], names: Sequence[str], noun: str, plural: str) -> list[str]:
    def is_match(name: str, pattern: str) -> bool:
        return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))

    for pattern in patterns:
        if not any(is_match(name, pattern) for name in names):
            raise InputError(f'no {noun} "{pattern}". {suggest(pattern, names, plural)}')
    return [name for name in names if any(is_match(name, pattern) for pattern in patterns)]


def _leg_motors(robot: Robot, feet: Sequence[str]) -> list[str]:
    in_legs = {joint.name for leg in own_joints(robot, feet) for joint in leg}
    return [name for name in robot.joint_names if name in in_legs - set(robot.passive_joints)]
