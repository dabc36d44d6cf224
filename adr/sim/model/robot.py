"""A robot as plain data: what the simulation needs of a URDF."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from adr.core.arrays import Array

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Pose:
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
    size: tuple[float, ...]
    """A box's three sides, a sphere's radius, or a radius and a length."""
    pose: Pose = Pose()
    corners: tuple[Vector, ...] = ()
    """Of a hull."""

    def outline(self) -> Array:
        """Return points in the link's frame whose hull is close to the shape's."""
        around = np.arange(16) * np.pi / 8
        ring = np.c_[np.cos(around), np.sin(around), 0 * around]
        if self.kind == "hull":
            points = np.array(self.corners)
        elif self.kind == "box":
            points = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * self.size
        else:
            radius, length = (*self.size, 0.0)[:2]
            rings = [ring[:, order] for order in ([0, 1, 2], [0, 2, 1], [2, 0, 1])]
            end = radius * (ring if self.kind == "cylinder" else np.vstack(rings))
            points = np.vstack([end + np.array([0, 0, side * length / 2]) for side in (-1, 1)])
        transform = self.pose.matrix()
        placed: Array = points @ transform[:3, :3].T + transform[:3, 3]
        return placed


@dataclass(frozen=True)
class Link:
    name: str
    mass: float = 0.0
    center_of_mass: Pose = Pose()
    inertia: tuple[float, ...] = (0.0,) * 6
    """About the center of mass in kg·m², in the order of `INERTIA_ENTRIES`."""
    collisions: tuple[Shape, ...] = ()
    friction: float = 1.0
    visuals: tuple[Shape, ...] = field(default=(), compare=False)

    def inertia_tensor(self) -> Array:
        """Return the inertia about the center of mass, along the link's own axes."""
        xx, xy, xz, yy, yz, zz = self.inertia
        turn = self.center_of_mass.matrix()[:3, :3]
        tensor: Array = turn @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ turn.T
        return tensor


INERTIA_ENTRIES = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")


@dataclass(frozen=True)
class Joint:
    name: str
    kind: str
    """`revolute`, `prismatic` or `fixed`. A continuous joint is revolute without limits."""
    parent: str
    child: str
    origin: Pose = Pose()
    axis: Vector = (1.0, 0.0, 0.0)
    limits: tuple[float, float] | None = None
    friction: float = 0.0
    damping: float = 0.0
    effort: float = np.inf
    speed: float = field(default=np.inf, compare=False)
    """The URDF's limit, which the simulation does not apply."""
    kp: float = 0.0
    kd: float = 0.0
    """No URDF has gains. These are a task's."""


@dataclass(frozen=True)
class Robot:
    """A tree of links whose root is fixed to the world, unless it is `floating`."""

    links: tuple[Link, ...]
    """Parents come before their children."""
    joints: tuple[Joint, ...]
    floating: bool = False

    @property
    def movable_joints(self) -> tuple[Joint, ...]:
        """In the URDF's order, which is the order of every array over joints."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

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

    def carried_by(self, joint: Joint) -> list[Link]:
        return [link for link in self.links if joint in self.chain(link.name)]

    def without_limits(self, *, keep_efforts: bool = False) -> "Robot":
        joints = (
            replace(joint, limits=None, effort=joint.effort if keep_efforts else np.inf)
            for joint in self.joints
        )
        return replace(self, joints=tuple(joints))
