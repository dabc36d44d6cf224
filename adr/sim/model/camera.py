"""The description of a camera, and of the bodies that it sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.robot import Link, Pose, Robot, Shape, Vector

GROUND, TARGET = "ground", "target"
ROBOT_COLOR = (0.2, 0.48, 0.8)
OBJECT_COLOR = (0.95, 0.6, 0.1)
TARGET_COLOR = (0.2, 0.75, 0.3)
_GROUND_COLOR = (0.7, 0.7, 0.7)
_MIN_SIDE, _MAX_SIDE = 16, 256  # pixels
_FLOOR_SIDE = 20.0  # Times the distance from the camera to what it looks at.


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A camera that stands still in the world. The policy sees its latest frame."""

    position: Vector
    looks_at: Vector
    field_of_view: float = 0.8  # From the top of the image to its bottom, in radians.
    width: int = 48
    height: int = 48
    floor: bool = True  # Whether a floor is drawn at z = 0.
    marker: float = 0.0  # The radius of a disc that is drawn at the task's `target`.

    def __post_init__(self) -> None:
        if np.shape([self.position, self.looks_at]) != (2, 3) or not 0 < self.distance < np.inf:
            raise InputError("a camera needs a position and another point that it looks_at.")
        if not all(isinstance(side, int) and _MIN_SIDE <= side <= _MAX_SIDE for side in self.size):
            raise InputError(f"a camera's sides have {_MIN_SIDE} to {_MAX_SIDE} pixels.")
        if not (0 < self.field_of_view < 3 and self.marker >= 0):
            raise InputError("a camera needs a field_of_view of 0 to 3 rad, and a marker from 0.")

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(np.subtract(self.looks_at, self.position)))

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def clipping_range(self) -> tuple[float, float]:
        """The nearest and the furthest depth that it sees."""
        return self.distance / 20, self.distance * _FLOOR_SIDE

    def rotation(self) -> Array:
        """Return its axes as columns: to the image's right, to its top, and away from the scene."""
        back = np.subtract(self.position, self.looks_at) / self.distance
        right = np.cross((0, 0, 1), back) if np.hypot(*back[:2]) > 1e-9 else np.eye(3)[0]
        right /= np.linalg.norm(right)
        return np.transpose([right, np.cross(back, right), back])


@dataclass(frozen=True)
class VisualBody:
    """A rigid body as the camera sees it: a link, an object, the floor or the target's marker."""

    name: str
    shapes: tuple[Shape, ...]
    color: Vector


def visual_bodies(camera: Camera, robot: Robot, objects: Sequence[Link]) -> tuple[VisualBody, ...]:
    """Return the robot's links, the objects, the floor and the marker, in that order."""
    links = robot.links
    bodies = [VisualBody(link.name, visible_shapes(robot, link), ROBOT_COLOR) for link in links]
    bodies += (VisualBody(link.name, link.collisions, OBJECT_COLOR) for link in objects)

    def add(name: str, shape: Shape, color: Vector) -> None:
        if any(body.name == name for body in bodies):
            raise InputError(f'task: its camera draws a "{name}", and a link has that name too.')
        bodies.append(VisualBody(name, (shape,), color))

    thickness = camera.distance / 200
    if camera.floor:
        side = _FLOOR_SIDE * camera.distance
        below = Pose((*camera.looks_at[:2], -thickness / 2))
        add(GROUND, Shape("box", (side, side, thickness), below), _GROUND_COLOR)
    if camera.marker:
        above = Pose((0, 0, thickness / 2))
        add(TARGET, Shape("cylinder", (camera.marker, thickness), above), TARGET_COLOR)
    return tuple(body for body in bodies if body.shapes)


def visible_shapes(robot: Robot, link: Link) -> tuple[Shape, ...]:
    """Return a link's visual shapes, or else its collision shapes, or else rods to its joints."""
    if link.visuals or link.collisions or link.is_frame or (robot.mjcf and not link.mass):
        return link.visuals or link.collisions
    rods = []
    for x, y, z in robot.child_origins(link) or [link.center_of_mass.xyz]:
        if length := float(np.linalg.norm([x, y, z])):
            pose = Pose((x / 2, y / 2, z / 2), (0, np.arccos(z / length), np.arctan2(y, x)))
            rods.append(Shape("capsule", (length / 20, length), pose))
    return tuple(rods)
