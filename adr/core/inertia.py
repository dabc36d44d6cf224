"""Inertia tensors from their six entries."""

import numpy as np

from adr.core.arrays import Array

INERTIA_ENTRIES = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
TENSOR = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # Each element's place among the entries


def nearest_solid(tensors: Array) -> Array:
    """Return the nearest inertias that solids can have: those of a covariance of mass."""
    covariance = np.trace(tensors, axis1=-2, axis2=-1)[..., None, None] / 2 * np.eye(3) - tensors
    spreads, axes = np.linalg.eigh(covariance)
    spreads = np.maximum(spreads, 1e-6 * np.abs(spreads).max(axis=-1, keepdims=True))
    moments = spreads.sum(axis=-1, keepdims=True) - spreads
    return np.asarray(axes * moments[..., None, :] @ axes.swapaxes(-1, -2))
