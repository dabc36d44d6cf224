"""Finds a robot's feet and legs, and tells where the feet are."""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.dynamics import motion_terms, motion_weights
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


class FootKinematics:
    """The forward kinematics of the soles alone, which is quick enough for every step.

    All legs take their joints together, and a shorter leg has some that do nothing.
    """

    def __init__(self, robot: Robot, feet: Sequence[str], pose: Array) -> None:
        depth = max(len(leg_of(robot, foot)) for foot in feet)
        self._columns = np.zeros((depth, len(feet)), np.intp)
        terms = np.zeros((depth, len(feet), 4, 4, 4))
        terms[:, :, 0] = np.eye(4)
        self._points = np.zeros((len(feet), 4, 1))
        for index, foot in enumerate(feet):
            level, origin = 0, np.eye(4)
            for joint in robot.chain(foot):
                origin = origin @ joint.origin.matrix()
                if joint.kind != "fixed":
                    self._columns[level, index] = robot.joint_names.index(joint.name)
                    terms[level, index] = origin @ motion_terms(joint)
                    level, origin = level + 1, np.eye(4)
            self._points[index, :, 0] = origin @ np.r_[sole_point(robot, foot, pose), 1]
        self._terms = terms.reshape(depth, len(feet), 16, 4)

    def soles(self, position: Array) -> Array:
        """Return where they are in the base's frame, shaped (robots, feet, 3)."""
        weights = motion_weights(position.T[self._columns], axis=2)[..., None, :]
        points = self._points  # Homogeneous, and shaped (feet, 4, robots)
        for terms, weight in zip(self._terms[::-1], weights[::-1], strict=True):
            points = ((terms @ points).reshape(len(points), 4, 4, -1) * weight).sum(axis=1)
        return points[:, :3].transpose(2, 0, 1)
