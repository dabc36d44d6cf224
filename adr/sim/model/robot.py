"""A robot as plain data: what the simulation needs of a model file."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from adr.core.arrays import Array

Vector = tuple[float, float, float]
INERTIA_ENTRIES = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")


@dataclass(frozen=True)
class Pose:
    """A position and an orientation, as in a URDF's <origin>."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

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


@dataclass(frozen=True)
class Link:
    """A rigid body, with its inertia and its shapes."""

    name: str
    mass: float = 0.0
    center_of_mass: Pose = Pose()
    inertia: tuple[float, ...] = (0.0,) * 6  # `INERTIA_ENTRIES` about the center of mass, kg·m².
    collisions: tuple[Shape, ...] = ()
    friction: float = 1.0
    visuals: tuple[Shape, ...] = field(default=(), compare=False)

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
    friction: float = 0.0
    damping: float = 0.0
    effort: float = np.inf
    speed: float = field(default=np.inf, compare=False)  # The URDF's limit. It is not simulated.
    kp: float = 0.0  # The servo's gains come from a task, since no URDF has any.
    kd: float = 0.0


@dataclass(frozen=True)
class Robot:
    """A tree of links whose root is fixed to the world, unless it is `floating`."""

    links: tuple[Link, ...]  # Parents come before their children.
    joints: tuple[Joint, ...]
    floating: bool = False

    @property
    def movable_joints(self) -> tuple[Joint, ...]:
        """The joints that are not fixed, in the order of the URDF and of every array over them."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

    @property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.movable_joints]

    @property
    def moving_links(self) -> tuple[Link, ...]:
        return tuple(
            link
            for link in self.links
            if self.floating or any(joint.kind != "fixed" for joint in self.chain(link.name))
        )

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

    def without_limits(self, *, keep_efforts: bool = False) -> "Robot":
        joints = (
            replace(joint, limits=None, effort=joint.effort if keep_efforts else np.inf)
            for joint in self.joints
        )
        return replace(self, joints=tuple(joints))
