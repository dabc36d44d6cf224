"""Conversions of rotations and inertia tensors, over any leading axes."""

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array


def quaternions(rotations: Array, *, scalar_first: bool = False) -> Array:
    """Convert rotation matrices to quaternions: x, y, z, w, unless `scalar_first`."""
    flat = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat(scalar_first=scalar_first)
    return np.reshape(flat, (*rotations.shape[:-2], 4))


def principal_axes(tensors: Array) -> tuple[Array, Array]:
    """Return the principal moments, and their axes as the columns of rotation matrices."""
    moments, axes = np.linalg.eigh(tensors)
    return moments, axes * np.sign(np.linalg.det(axes))[..., None, None]
