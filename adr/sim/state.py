"""What passes between a world and its physics engine. Every array has a row for each robot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array


@dataclass(frozen=True)
class JointState:
    """Positions in rad or m and velocities in rad/s or m/s, each shaped (robots, joints)."""

    position: Array
    velocity: Array


@dataclass(frozen=True)
class BodyState:
    """The frames of free bodies, in the world: a floating base first, then the objects.

    The leading axes are (robots, bodies), or (robots,) for a single body.
    """

    position: Array
    rotation: Array
    """Matrices, whose columns are the body's axes."""
    velocity: Array
    spin: Array

    @classmethod
    def at_rest(cls, frames: Array) -> "BodyState":
        """Place bodies at homogeneous transforms."""
        position = frames[..., :3, 3]
        return cls(position, frames[..., :3, :3], 0 * position, 0 * position)

    def __getitem__(self, index: Any) -> "BodyState":
        return BodyState(*(array[index] for array in vars(self).values()))

    @property
    def attitude(self) -> Array:
        """Roll, pitch and yaw, as in a URDF."""
        turn = self.rotation
        roll = np.arctan2(turn[..., 2, 1], turn[..., 2, 2])
        pitch = -np.arcsin(np.clip(turn[..., 2, 0], -1, 1))
        return np.stack([roll, pitch, np.arctan2(turn[..., 1, 0], turn[..., 0, 0])], axis=-1)

    def local(self, vectors: Array) -> Array:
        """Express vectors of the world along the bodies' own axes."""
        along: Array = np.einsum("...ij,...i->...j", self.rotation, vectors)
        return along


@dataclass(frozen=True)
class Drive:
    """What acts on the robots for one physics step. None leaves what the episode began with."""

    torque: Array
    """In N·m or N, shaped (robots, joints), as are `friction` and `armature`."""
    friction: Array | None = None
    armature: Array | None = None
    push: Array | None = None
    """A force in N on the center of mass of the rig's pushed link, shaped (robots, 3)."""
