"""The state of joints and of free bodies. Every array has a row for each robot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array

Seeds = Sequence[int]  # One for each robot that starts an episode.


@dataclass(frozen=True)
class JointState:
    """The joints' positions in rad or m and velocities in rad/s or m/s, as (robots, joints)."""

    position: Array
    velocity: Array


@dataclass(frozen=True)
class BodyState:
    """The poses and velocities of free bodies, in the world: a floating base, then the objects.

    The leading axes are (robots, bodies), or (robots,) for a single body.
    """

    position: Array
    rotation: Array  # Matrices, whose columns are the body's axes.
    velocity: Array
    spin: Array  # The angular velocity, in rad/s.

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
        roll = np.arctan2(self.rotation[..., 2, 1], self.rotation[..., 2, 2])
        pitch = -np.arcsin(np.clip(self.rotation[..., 2, 0], -1, 1))
        yaw = np.arctan2(self.rotation[..., 1, 0], self.rotation[..., 0, 0])
        return np.stack([roll, pitch, yaw], axis=-1)

    def after(self, seconds: float) -> "BodyState":
        """Let the bodies drift for a moment, to first order."""
        turn = np.cross(self.spin[..., None], self.rotation, axis=-2)
        position = self.position + seconds * self.velocity
        return BodyState(position, self.rotation + seconds * turn, self.velocity, self.spin)

    def local(self, vectors: Array) -> Array:
        """Express vectors of the world along the bodies' own axes."""
        along: Array = np.einsum("...ij,...i->...j", self.rotation, vectors)
        return along
