"""A robot as plain data: what the simulation needs of a URDF."""

from dataclasses import dataclass, replace

import numpy as np

from adr.arrays import Array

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
class Link:
    name: str
    mass: float = 0.0
    center_of_mass: Pose = Pose()
    inertia: tuple[float, ...] = (0.0,) * 6
    """About the center of mass in kg·m², in the order of `INERTIA_ENTRIES`."""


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


@dataclass(frozen=True)
class Robot:
    """A tree of links whose root is fixed to the world."""

    links: tuple[Link, ...]
    """The root comes first."""
    joints: tuple[Joint, ...]

    @property
    def movable_joints(self) -> tuple[Joint, ...]:
        """In the URDF's order, which is the order of every array over joints."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

    @property
    def moving_links(self) -> tuple[Link, ...]:
        """The links that some joint moves."""
        return tuple(
            link
            for link in self.links
            if any(joint.kind != "fixed" for joint in self.chain(link.name))
        )

    def chain(self, link: str) -> list[Joint]:
        """Return the joints that lead from the root to `link`."""
        joint = next((joint for joint in self.joints if joint.child == link), None)
        return [] if joint is None else [*self.chain(joint.parent), joint]

    def frame(self, link: str) -> Array:
        """Return the link's transform in the world, with every joint at zero."""
        transform: Array = np.eye(4)
        for joint in self.chain(link):
            transform = transform @ joint.origin.matrix()
        return transform

    def without_limits(self) -> "Robot":
        return replace(self, joints=tuple(replace(joint, limits=None) for joint in self.joints))


@dataclass(frozen=True)
class JointState:
    """Positions in rad or m and velocities in rad/s or m/s, each shaped (robots, joints)."""

    position: Array
    velocity: Array
