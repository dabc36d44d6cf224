"""A robot as plain data: what the simulation needs of a model file."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array

Vector = tuple[float, float, float]
Mimic = tuple[str, float, float]  # The leading joint, and the factor and offset on its position
Control = Literal["torque", "position", "velocity"]
_DIRECTIONS = np.array([xyz for xyz in itertools.product(range(-3, 4), repeat=3) if any(xyz)])
MIN_JOINTS_OF_AN_ARM = 3


@dataclass(frozen=True)
class Pose:
    """A position and an orientation, as in a URDF's <origin>."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @classmethod
    def of(cls, transform: Array) -> "Pose":
        with warnings.catch_warnings(action="ignore"):  # In gimbal lock any answer will do.
            angles = Rotation.from_matrix(transform[:3, :3]).as_euler("xyz")
        return cls(tuple(transform[:3, 3].tolist()), tuple(angles.tolist()))

    def matrix(self) -> Array:
        """Return the homogeneous transform: roll, pitch and yaw about the fixed axes."""
        cos_r, cos_p, cos_y = np.cos(self.rpy)
        sin_r, sin_p, sin_y = np.sin(self.rpy)
        roll = np.array([[1, 0, 0], [0, cos_r, -sin_r], [0, sin_r, cos_r]])
        pitch = np.array([[cos_p, 0, sin_p], [0, 1, 0], [-sin_p, 0, cos_p]])
        yaw = np.array([[cos_y, -sin_y, 0], [sin_y, cos_y, 0], [0, 0, 1]])
        transform = np.eye(4)
        transform[:3, :3] = yaw @ pitch @ roll
        transform[:3, 3] = self.xyz
        return transform


@dataclass(frozen=True)
class Shape:
    """A convex solid. A cylinder or a capsule lies along its z axis."""

    kind: Literal["box", "sphere", "cylinder", "capsule", "hull"]
    size: tuple[float, ...]  # A box's three sides, a sphere's radius, or a radius and a length.
    pose: Pose = Pose()
    corners: tuple[Vector, ...] = ()  # A hull's vertices.

    def outline(self) -> Array:
        """Return points in the link's frame whose hull is close to the shape's."""
        if self.kind == "hull":
            points = np.array(self.corners)
        elif self.kind == "box":
            points = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * self.size
        else:
            radius, length = (self.size[0], 0.0) if self.kind == "sphere" else self.size
            angles = np.arange(16) * np.pi / 8
            ring = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
            rings = [ring[:, order] for order in ([0, 1, 2], [0, 2, 1], [2, 0, 1])]
            end = radius * (ring if self.kind == "cylinder" else np.vstack(rings))
            points = np.vstack([end + np.array([0, 0, side * length / 2]) for side in (-1, 1)])
        transform = self.pose.matrix()
        placed: Array = points @ transform[:3, :3].T + transform[:3, 3]
        return placed


def outermost_points(points: Array) -> Array:
    """Return a few of a solid's points, whose convex hull is close to that of all."""
    normalized = points / np.ptp(points, axis=0).clip(1e-12)
    furthest = [np.argmax(normalized @ direction) for direction in _DIRECTIONS]
    return points[np.unique(furthest)].astype(float)


@dataclass(frozen=True)
class VisualMesh:
    """A mesh that is only passed on, to a twin."""

    file: str  # As `ModelFile` names it
    pose: Pose
    scale: Vector


@dataclass(frozen=True)
class Link:
    """A rigid body, with its inertia and its shapes."""

    name: str
    mass: float = 0.0
    center_of_mass: Pose = Pose()
    inertia: tuple[float, ...] = (0.0,) * 6  # `INERTIA_ENTRIES` about the center of mass, kg·m².
    collisions: tuple[Shape, ...] = ()
    friction: float = 1.0
    rolling_friction: float = 0.0
    spinning_friction: float = 0.0
    visuals: tuple[Shape, ...] = field(default=(), compare=False)
    visual_meshes: tuple[VisualMesh, ...] = field(default=(), compare=False)
    is_frame: bool = False  # No body of the file's, but a massless place for one of its joints

    def inertia_tensor(self) -> Array:
        """Return the inertia about the center of mass, along the link's own axes."""
        xx, xy, xz, yy, yz, zz = self.inertia
        axes = self.center_of_mass.matrix()[:3, :3]
        tensor: Array = axes @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ axes.T
        return tensor


@dataclass(frozen=True)
class Joint:
    """A joint between two links, with at most one degree of freedom."""

    name: str
    kind: str  # revolute, prismatic or fixed. A continuous joint is revolute without limits.
    parent: str
    child: str
    origin: Pose = Pose()
    axis: Vector = (1.0, 0.0, 0.0)
    limits: tuple[float, float] | None = None
    rest: float = 0.0  # Its position in the pose of the file
    friction: float = 0.0
    damping: float = 0.0
    armature: float = 0.0
    effort: float = np.inf
    speed: float = field(default=np.inf, compare=False)  # The URDF's limit. It is not simulated.
    mimic: Mimic | None = field(default=None, compare=False)

    # Its drive, from an MJCF's actuator. The gains may also come from a task.
    control: Control | None = None
    kp: float = 0.0
    kd: float = 0.0
    command_limits: tuple[float, float] | None = None  # Of a servo's target
    delay: float = 0.0
    lag: float = 0.0

    def motion(self, position: Array) -> Array:
        """Return the child's transforms from the joint's origin, shaped (..., 4, 4)."""
        motion = np.tile(np.eye(4), (*position.shape, 1, 1))
        if self.kind == "prismatic":
            motion[..., :3, 3] = np.multiply(self.axis, position[..., None])
        elif self.kind == "revolute":  # Rodrigues' formula.
            angle, skew = position[..., None, None], np.cross(np.eye(3), self.axis)
            motion[..., :3, :3] += np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew
        return motion


@dataclass(frozen=True)
class Mjcf:
    """An MJCF without what is only seen. MuJoCo simulates this, not the `Robot` read from it."""

    text: str
    assets: Mapping[str, bytes] = field(hash=False)


@dataclass(frozen=True)
class Robot:
    """A tree of links whose root is fixed to the world, unless it is `floating`."""

    links: tuple[Link, ...]  # Parents come before their children.
    joints: tuple[Joint, ...]
    floating: bool = False
    locked: tuple[tuple[str, float], ...] = ()  # The joints that a config has fixed, and where
    joints_in_file: tuple[str, ...] = ()  # Then all joints as they were, parents first

    # What only an MJCF can say
    has_ground: bool = False  # A floor or terrain of its own
    ground_height: float = 0.0  # Beneath the origin, for a floating base
    is_upright: bool = True  # Whether the file has a floating base with its z axis up
    objects: tuple[tuple[Link, Pose], ...] = ()  # Free bodies, each where the file has it
    touching: tuple[tuple[str, str], ...] = ()  # The pairs of links that collide with each other
    keyframes: tuple[tuple[str, tuple[float, ...]], ...] = ()  # Joint positions, standing first
    gravity: Vector = (0.0, 0.0, -9.81)
    time_step: float = np.inf
    extras: tuple[str, ...] = ()  # In words, what only MuJoCo simulates
    other_actuators: tuple[str, ...] = ()  # Those that act on no joint
    mjcf: Mjcf | None = field(default=None, repr=False)

    @property
    def movable_joints(self) -> tuple[Joint, ...]:
        """The joints that are not fixed, in the order of the file and of every array over them."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

    @property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.movable_joints]

    @property
    def passive_joints(self) -> list[str]:
        """Those without an actuator in a file that has any, and else those that mimic another."""
        joints = self.movable_joints
        if self.other_actuators or any(joint.control for joint in joints):
            return [joint.name for joint in joints if joint.control is None]
        return [joint.name for joint in joints if joint.mimic]

    def parents_first(self) -> tuple[str, ...]:
        """Return the joints in the file's order, but none before one that carries it.

        Some exporters list an arm from its tip, while engines and drivers count from the base.
        """
        chains = (self.chain(joint.child) for joint in self.movable_joints)
        names = (joint.name for chain in chains for joint in chain if joint.kind != "fixed")
        return self.joints_in_file or tuple(dict.fromkeys(names))

    @property
    def moving_links(self) -> tuple[Link, ...]:
        return tuple(link for link in self.links if not link.is_frame and self.moves(link.name))

    def moves(self, link: str) -> bool:
        return self.floating or any(joint.kind != "fixed" for joint in self.chain(link))

    def chain(self, link: str) -> list[Joint]:
        """Return the joints that lead from the root to `link`."""
        joint = next((joint for joint in self.joints if joint.child == link), None)
        return [] if joint is None else [*self.chain(joint.parent), joint]

    def child_origins(self, link: Link) -> list[Vector]:
        """Return where the link's child joints are, in its frame."""
        return [joint.origin.xyz for joint in self.joints if joint.parent == link.name]

    def carried_by(self, joint: Joint) -> list[Link]:
        """Return the links beyond `joint`, which move with it."""
        return [link for link in self.links if joint in self.chain(link.name)]

    def tool_link(self, links: Sequence[Link]) -> Link:
        """Return the last of these links, or the one from which their last branch, as fingers."""
        paths = [[joint.child for joint in self.chain(link.name)] for link in links]
        longest = [path for path in paths if len(path) == max(map(len, paths))]
        holders = (link for link in links if all(link.name in path for path in longest))
        last = links[paths.index(longest[0])]
        return max(holders, key=lambda link: len(self.chain(link.name)), default=last)

    def without_limits(self, *, keep_efforts: bool = False) -> "Robot":
        """Return the robot with nothing in its way: no end stops, and none of its own links."""
        joints = [replace(joint, limits=None, command_limits=None) for joint in self.joints]
        if not keep_efforts:
            joints = [replace(joint, effort=np.inf) for joint in joints]
        return replace(self, joints=tuple(joints), touching=())
