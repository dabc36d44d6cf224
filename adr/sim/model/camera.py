"""A camera, and the scenery that it sees."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.core.errors import InputError
from adr.sim.model.robot import Link, Pose, Robot, Shape, Vector

GROUND, TARGET = "ground", "target"
AMBIENT, DIFFUSE = 0.5, 0.4
"""The shares of the light that come from all around, and from its direction."""
_COLORS = {GROUND: (0.7, 0.7, 0.7), TARGET: (0.2, 0.75, 0.3)}
_ROBOT, _OBJECT = (0.2, 0.48, 0.8), (0.95, 0.6, 0.1)
_SIDES = range(16, 257)
_FLOOR = 20.0
"""Its side, in distances from the camera to what it looks at."""


@dataclass(frozen=True, kw_only=True)
class Camera:
    """It stands still in the world. The policy sees its latest frame."""

    position: Vector
    looks_at: Vector
    field_of_view: float = 0.8
    """From the top of the image to its bottom, in radians."""
    width: int = 48
    height: int = 48
    floor: bool = True
    """Whether one is drawn at z = 0."""
    marker: float = 0.0
    """The radius of a disc that is drawn at the task's `target`."""

    def __post_init__(self) -> None:
        if np.shape([self.position, self.looks_at]) != (2, 3) or not 0 < self.distance < np.inf:
            raise InputError("a camera needs a position and another point that it looks_at.")
        if not all(isinstance(each, int) and each in _SIDES for each in (self.width, self.height)):
            raise InputError(f"a camera's sides have {_SIDES[0]} to {_SIDES[-1]} pixels.")
        if not (0 < self.field_of_view < 3 and self.marker >= 0):
            raise InputError("a camera needs a field_of_view of 0 to 3 rad, and a marker from 0.")

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(np.subtract(self.looks_at, self.position)))

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def depths(self) -> tuple[float, float]:
        """The nearest and the furthest that it sees."""
        return self.distance / 20, self.distance * _FLOOR

    def rotation(self) -> Array:
        """Return its axes as columns: to the image's right, to its top, and away from the scene."""
        back = np.subtract(self.position, self.looks_at) / self.distance
        right = np.cross((0, 0, 1), back) if np.hypot(*back[:2]) > 1e-9 else np.eye(3)[0]
        right /= np.linalg.norm(right)
        return np.transpose([right, np.cross(back, right), back])


@dataclass(frozen=True)
class Prop:
    """Something to be seen."""

    name: str
    shapes: tuple[Shape, ...]
    color: Vector


@dataclass(frozen=True)
class Shot:
    """All that one frame depends on, before the camera's faults."""

    poses: Array
    turns: Array
    colors: Array
    """Of each prop: a homogeneous transform, its quaternion as x, y, z, w, and RGB from 0 to 1."""
    eye: Array
    field_of_view: float
    toward_light: Array
    light: Array
    """Its red, green and blue, which are 1 in the usual light."""


class Renderer(Protocol):
    def draw(self, shot: Shot) -> tuple[Images, Array, Indices]:
        """Return each pixel's color, its depth along the view, and its prop or −1."""

    def close(self) -> None: ...


def props_of(camera: Camera, robot: Robot, objects: tuple[Link, ...]) -> tuple[Prop, ...]:
    """Return the robot's links, the objects, the floor and the marker, in that order."""
    props = [Prop(link.name, dressed(robot, link).collisions, _ROBOT) for link in robot.links]
    props += (Prop(link.name, link.collisions, _OBJECT) for link in objects)
    side, thin = _FLOOR * camera.distance, camera.distance / 200
    floor = Shape("box", (side, side, thin), Pose((*camera.looks_at[:2], -thin / 2)))
    disc = Shape("cylinder", (camera.marker, thin), Pose((0, 0, thin / 2)))
    for name, shape, wanted in ((GROUND, floor, camera.floor), (TARGET, disc, camera.marker)):
        if wanted and any(each.name == name for each in props):
            raise InputError(f'task: its camera draws a "{name}", and a link has that name too.')
        props += [Prop(name, (shape,), _COLORS[name])] * bool(wanted)
    return tuple(each for each in props if each.shapes)


def dressed(robot: Robot, link: Link) -> Link:
    """Put what is to be seen of a link in place of its collision shapes: rods, if it has none."""
    if link.visuals or link.collisions:
        return replace(link, collisions=link.visuals or link.collisions)
    ends = [joint.origin.xyz for joint in robot.joints if joint.parent == link.name]
    rods = []
    for x, y, z in ends or [link.center_of_mass.xyz]:
        if length := float(np.linalg.norm([x, y, z])):
            pose = Pose((x / 2, y / 2, z / 2), (0, np.arccos(z / length), np.arctan2(y, x)))
            rods.append(Shape("capsule", (length / 20, length), pose))
    return replace(link, collisions=tuple(rods))
