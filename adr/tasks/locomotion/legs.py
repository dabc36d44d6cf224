"""Finds a robot's feet and legs, and tells where the feet are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError
from adr.sim.model.kinematics import link_transforms, lowest_points
from adr.sim.model.robot import Joint, Robot

_FOOT_BAND = 0.35  # A limb that ends this share of the way up to the base is no leg.
_SOLE_THICKNESS = 0.002


def leg_of(robot: Robot, foot: str) -> list[Joint]:
    return [joint for joint in robot.chain(foot) if joint.kind != "fixed"]


def own_joints(robot: Robot, feet: Sequence[str]) -> list[list[Joint]]:
    """Return each foot's leg, without the joints that carry all feet, such as a waist's."""
    legs = [leg_of(robot, foot) for foot in feet]
    shared = [joint for joint in legs[0] if len(legs) > 1 and all(joint in leg for leg in legs)]
    return [[joint for joint in leg if joint not in shared] or leg for leg in legs]


def find_feet(robot: Robot, pose: Array) -> list[str]:
    """Return the outermost link of each limb that reaches down about as far as any."""
    heights = lowest_points(robot, pose)
    legs = {link: leg for link in heights if (leg := leg_of(robot, link))}
    inner_joints = {joint.name for leg in legs.values() for joint in leg[:-1]}
    frames, depth = link_transforms(robot, pose), min(heights.values(), default=0)
    feet = []
    for joint in (each for each in robot.movable_joints if each.name not in inner_joints):
        links = [link for link, leg in legs.items() if leg[-1] == joint]
        if any(heights[link] < (1 - _FOOT_BAND) * depth for link in links):
            tips = [(frames[link] @ np.r_[tip_point(robot, link, pose), 1])[:3] for link in links]
            feet.append(links[np.linalg.norm(tips - frames[joint.child][:3, 3], axis=1).argmax()])
    if not feet:
        raise InputError(
            "no limb of the robot ends in a collision shape below its base. "
            "Give its feet some, or name them and a pose under locomotion."
        )
    return feet


def tip_point(robot: Robot, foot: str, pose: Array) -> Array:
    """Return the part of a foot that is furthest from its leg's last joint, in its own frame."""
    frames, outline = link_transforms(robot, pose), _outline(robot, foot)
    joint = np.linalg.inv(frames[foot]) @ frames[leg_of(robot, foot)[-1].child]
    distances = np.linalg.norm(outline - joint[:3, 3], axis=1)
    point: Array = outline[distances > distances.max() - _SOLE_THICKNESS].mean(axis=0)
    return point


def sole_point(robot: Robot, foot: str, pose: Array) -> Array:
    """Return the middle of where a foot touches the ground in a pose, in its own frame."""
    outline = _outline(robot, foot)
    heights = outline @ link_transforms(robot, pose)[foot][2, :3]
    point: Array = outline[heights < heights.min() + _SOLE_THICKNESS].mean(axis=0)
    return point


def _outline(robot: Robot, name: str) -> Array:
    link = next(link for link in robot.links if link.name == name)
    return np.vstack([shape.outline() for shape in link.collisions])


@dataclass(frozen=True)
class _Level:
    """One joint of every leg, with a row for each leg. A shorter leg has one that does nothing."""

    columns: Indices
    turns: Array  # 1 for a revolute joint
    slides: Array  # 1 for a prismatic one
    axis: Array
    origin: Array  # The transforms from the joint before


class FootKinematics:
    """The forward kinematics of the soles alone, which is quick enough for every step."""

    def __init__(self, robot: Robot, feet: Sequence[str], pose: Array) -> None:
        legs, points = [], []
        for foot in feet:
            leg, origin = [], np.eye(4)
            for joint in robot.chain(foot):
                origin = origin @ joint.origin.matrix()
                if joint.kind != "fixed":
                    turns = joint.kind == "revolute"
                    column = robot.joint_names.index(joint.name)
                    leg.append((column, [turns], [not turns], joint.axis, origin))
                    origin = np.eye(4)
            legs.append(leg)
            points.append(origin[:3] @ np.r_[sole_point(robot, foot, pose), 1])
        idle = (0, [False], [False], (0, 0, 1), np.eye(4))
        padded = [[idle] * (max(map(len, legs)) - len(leg)) + leg for leg in legs]
        levels = (zip(*level, strict=True) for level in zip(*padded, strict=True))
        self._levels = [_Level(*map(np.array, fields)) for fields in levels]
        self._points = np.array(points)

    def soles(self, position: Array) -> Array:
        """Return where they are in the base's frame, shaped (robots, feet, 3)."""
        point = self._points
        for level in reversed(self._levels):
            coordinate, axis = position[:, level.columns, None], level.axis
            angle = coordinate * level.turns
            along = (point * axis).sum(axis=-1, keepdims=True) * axis
            turned = np.cos(angle) * (point - along) + np.sin(angle) * np.cross(axis, point)
            point = along + turned + coordinate * level.slides * axis
            point = (
                np.einsum("fij,rfj->rfi", level.origin[:, :3, :3], point) + level.origin[:, :3, 3]
            )
        return point
