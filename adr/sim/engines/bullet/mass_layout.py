"""How a link's mass is laid out in PyBullet, which cannot move a center of mass once loaded.

A link whose center can vary gets one more fixed to it for each axis along which it can. They lie at
the corners of a simplex around every place that the center can be. Sharing the mass out among them
puts the center anywhere within, and their own inertias, some of them negative, make up the tensor.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array
from adr.sim.model.robot import Link

_UPPER = np.triu_indices(3)


@dataclass(frozen=True)
class Layout:
    """The pieces of one link, the link itself first, in the link's frame."""

    centers: Array
    """Shaped (pieces, 3)."""
    turns: Array
    """Each piece's principal axes, shaped (pieces, 3, 3)."""

    @classmethod
    def rigid(cls, link: Link) -> "Layout":
        axes = np.linalg.eigh(link.inertia_tensor())[1]
        return cls(np.array([link.center_of_mass.xyz]), (axes * np.sign(np.linalg.det(axes)))[None])

    @classmethod
    def movable(cls, link: Link, low: Array, high: Array) -> "Layout":
        """`low` and `high` are the corners of the box in which the center can be."""
        moves = high > low
        reach = 4 * np.maximum(high - low, 0.01)  # Over 3, so that the link keeps some mass.
        # Turned by 45°, a piece's diagonal gives the product of inertia of the other two axes.
        turned = Rotation.from_rotvec(np.pi / 4 * np.eye(3)).as_matrix()
        if moves.all():
            turns = [np.eye(3), *turned]
        else:
            turns = [*cls.rigid(link).turns, np.eye(3), *turned[~moves]][: 1 + moves.sum()]
        return cls(low + np.vstack([np.zeros(3), np.diag(reach)[moves]]), np.array(turns))

    def share(self, mass: Array, center: Array, tensor: Array) -> Array:
        """Return each piece's mass and three principal moments, shaped (robots, pieces, 4)."""
        if len(self.centers) == 1:
            masses = mass[:, None]
        else:
            shares = (center - self.centers[0]) @ np.linalg.pinv(self.centers[1:] - self.centers[0])
            masses = mass[:, None] * np.c_[1 - shares.sum(axis=1), shares]
            arms = self.centers - center[:, None]
            spread = np.einsum("rp,rpi,rpj->rij", masses, arms, arms)
            tensor = tensor + spread - np.einsum("rii->r", spread)[:, None, None] * np.eye(3)
        moments = (tensor[:, *_UPPER] @ self._solver).reshape(len(mass), -1, 3)
        return np.concatenate([masses[..., None], moments], axis=-1)

    @cached_property
    def _solver(self) -> Array:
        """Takes a tensor's six entries to the principal moments that add up to it."""
        each_axis = np.einsum("pik,pjk->pkij", self.turns, self.turns)[..., *_UPPER]
        return np.linalg.pinv(each_axis.reshape(-1, 6))
