"""How closely a least-squares fit determines its parameters.

Intervals from JᵀJ alone take every sample to be independent, and replay errors are anything
but. Here each window counts as one observation (the sandwich estimator, clustered by window).
"""

from collections.abc import Sequence

import numpy as np

from adr.arrays import Array

_LEAST_STD = 0.002
"""In unit coordinates: no model is so right that a fit could be surer than this."""


def precision_of(residuals: Sequence[Array], jacobians: Sequence[Array]) -> Array:
    """Return the inverse covariance of the fit, from each window's residuals and Jacobian."""
    windows = list(zip(residuals, jacobians, strict=True))
    curvature = np.sum([jacobian.T @ jacobian for jacobian in jacobians], axis=0)
    gradients = np.array([jacobian.T @ residual for residual, jacobian in windows])
    # The gradients of a few windows understate their own scatter, since the fit made them
    # cancel. So add the most that they could scatter, with a weight that fades as windows add up.
    most = np.sum(
        [jacobian.T @ jacobian * (residual @ residual) for residual, jacobian in windows], axis=0
    )
    scatter = gradients.T @ gradients + most * len(curvature) / len(windows)
    scatter += _LEAST_STD**2 * curvature @ curvature
    precision: Array = curvature @ np.linalg.pinv(scatter, hermitian=True) @ curvature
    return (precision + precision.T) / 2
