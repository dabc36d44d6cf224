"""How a link's mass is laid out in PyBullet, which cannot move a center of mass once loaded.

A link whose center can vary gets an extra link fixed to it for each axis of that variation. These
*sublinks* lie at the corners of a simplex around every place that the center can be. Distributing
the mass among them puts the center anywhere within, and their own inertias, some of them negative,
make up the tensor.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array
from adr.sim.model.kinematics import principal_axes
from adr.sim.model.robot import Link

_UPPER_TRIANGLE = np.triu_indices(3)


@dataclass(frozen=True)
class MassLayout:
    """The sublinks of one link, the link itself first, in the link's frame."""

    centers: Array  # Shaped (sublinks, 3).
    axes: Array  # Each sublink's principal axes, shaped (sublinks, 3, 3).

    @classmethod
    def spanning(cls, link: Link, low: Array, high: Array, any_inertia: bool) -> "MassLayout":
        """Lay out a link whose center can be anywhere in the box from `low` to `high`."""
        moves = (high > low) | any_inertia  # It takes all four sublinks to make up any tensor.
        edges = 4 * np.maximum(high - low, 0.01)  # Over 3, so that the link keeps some mass.
        # Rotated by 45°, a sublink's diagonal gives the product of inertia of the other two axes.
        rotated = Rotation.from_rotvec(np.pi / 4 * np.eye(3)).as_matrix()
        axes = [np.eye(3), *rotated]
        if not moves.all():
            _, principal = principal_axes(link.inertia_tensor())
            axes = [principal, np.eye(3), *rotated[~moves]][: 1 + moves.sum()]
        return cls(low + np.vstack([np.zeros(3), np.diag(edges)[moves]]), np.array(axes))

    def distribute(self, mass: Array, center: Array, tensor: Array) -> Array:
        """Return each sublink's mass and three principal moments, shaped (robots, sublinks, 4)."""
        if len(self.centers) == 1:
            masses = mass[:, None]
        else:
            edges = self.centers[1:] - self.centers[0]
            barycentric = (center - self.centers[0]) @ np.linalg.pinv(edges)
            masses = mass[:, None] * np.c_[1 - barycentric.sum(axis=1), barycentric]
            # The parallel axis theorem.
            offsets = self.centers - center[:, None]
            spread = np.einsum("rp,rpi,rpj->rij", masses, offsets, offsets)
            tensor = tensor + spread - np.einsum("rii->r", spread)[:, None, None] * np.eye(3)
        moments = (tensor[:, *_UPPER_TRIANGLE] @ self._tensor_to_moments).reshape(len(mass), -1, 3)
        return np.concatenate([masses[..., None], moments], axis=-1)

    @cached_property
    def _tensor_to_moments(self) -> Array:
        """The matrix from a tensor's six entries to the principal moments that add up to it."""
        per_axis = np.einsum("pik,pjk->pkij", self.axes, self.axes)[..., *_UPPER_TRIANGLE]
        return np.linalg.pinv(per_axis.reshape(-1, 6))
