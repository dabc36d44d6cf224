"""The precision of a fit, from which its confidence intervals follow: a jackknife over windows.

Intervals from JᵀJ alone take every sample to be independent, but replay errors are correlated.
Here a window counts as one observation, and what the model gets wrong does not average out.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit
from scipy.stats import truncnorm

from adr.core.arrays import Array
from adr.core.estimate import Z_95
from adr.estimation.likelihood import LIMITS_PRECISION
from adr.sysid.fit import least_squares
from adr.sysid.fit.bias import effect_biases
from adr.sysid.fit.least_squares import ByWindow
from adr.sysid.fit.objective import Objective, outlier_weight

_MIN_STD = 0.001  # In unit coordinates: no model is so right that a fit could be surer.
_INDEPENDENT_MODEL_ERRORS = 60  # A wrong model makes this many, however long the log is.
_FLOATING_ERRORS = 300  # Each footfall errs in its own way, so a walk needs less regularization.
_REGULARIZATION = 24.0  # The precision of a value within a fifth of its limits from the nominal.
_MIN_EIGENVALUE = 1e-5  # A combination whose effects cancel to this share has none.
_MIN_AGREEMENT = 0.2
_JUMP = 1.5

AnyObjective = TypeVar("AnyObjective", bound=Objective)
Sides = list[ByWindow]  # The Jacobians by backward, and by forward differences.


def two_sided_jacobians(objective: Objective, point: Array, residuals: ByWindow) -> Sides:
    """Take both differences, which at a limit are both on its inner side."""
    step = objective.difference_step
    down = step * np.where(point < step, 2, -1)
    up = step * np.where(point > 1 - step, -2, 1)
    sides = least_squares.finite_differences(objective, point, residuals, down, up)
    if objective.is_floating:  # A contact that comes or goes makes a jump, on one side.
        for backward, forward in zip(*sides, strict=True):
            for one, other in ((backward, forward), (forward, backward)):
                jumps = np.linalg.norm(one, axis=0) > _JUMP * np.linalg.norm(other, axis=0)
                one[:, jumps] = other[:, jumps]
    return sides


def central_jacobians(backward: ByWindow, forward: ByWindow) -> ByWindow:
    return [(below + above) / 2 for below, above in zip(backward, forward, strict=True)]


def precision_and_bias(
    objective: Objective, residuals: ByWindow, sides: Sides, effects: ByWindow, pieces: int
) -> tuple[Array, Array]:
    """Return the fit's inverse covariance, and as rows its shifts by unmodeled `effects`.

    Both are zero along what the logs leave open. Each window counts as `pieces` observations:
    several, if it is long and leaves only noise.
    """
    residuals, backward, forward, effects = (
        _split_windows(arrays, pieces, objective.joint_count)
        for arrays in (residuals, *sides, effects)
    )
    jacobians = central_jacobians(backward, forward)
    full_hessian, _ = least_squares.normal_equations(residuals, jacobians)
    basis = _identifiable_basis(full_hessian, residuals, backward, forward)
    shifts = np.zeros((effects[0].shape[1] if effects else 0, len(basis)))
    if not basis.size:
        return np.zeros_like(full_hessian), shifts
    # In these coordinates the Hessian is about 1 in every direction.
    reduced: ByWindow = [jacobian @ basis for jacobian in jacobians]
    hessian, _ = least_squares.normal_equations(residuals, reduced)
    covariance = _covariance(objective, residuals, reduced)
    to_basis = np.linalg.solve(hessian, basis.T @ full_hessian)
    covariance += _MIN_STD**2 * to_basis @ to_basis.T
    precision: Array = to_basis.T @ np.linalg.solve(covariance, to_basis)
    if effects:
        shifts = (basis @ effect_biases(residuals, reduced, effects)).T
    return (precision + precision.T) / 2, shifts


def truncate_at_zero(precision: Array, overshoot: Array) -> Array:
    """Add the knowledge that a value is not negative, where the fit would go `overshoot` below 0.

    The value is then nearer to 0 than its error says, and so what it is confounded with is surer.
    """
    variance = np.diag(np.linalg.inv(precision + LIMITS_PRECISION * np.eye(len(overshoot))))
    z_scores = np.minimum(overshoot / np.sqrt(variance), 5)
    variance_share = np.array([truncnorm(z, np.inf, loc=-z).moment(2) for z in z_scores])
    return np.asarray(precision + np.diag((overshoot > 0) * (1 / variance_share - 1) / variance))


def regularize(objective: AnyObjective, residuals: ByWindow) -> AnyObjective:
    """Strengthen the priors in proportion to the variance that a wrong model adds to the fit."""
    squares = sum(outlier_weight(residual) * residual @ residual for residual in residuals)
    share = objective.model_error_share(residuals)
    errors = _FLOATING_ERRORS if objective.is_floating else _INDEPENDENT_MODEL_ERRORS
    variance = share * squares / errors
    return replace(objective, regularization=_REGULARIZATION * float(variance))


def _covariance(objective: Objective, residuals: ByWindow, jacobians: ByWindow) -> Array:
    """Return the jackknife's covariance plus the model's error."""
    hessians, gradients = least_squares.normal_equations_by_window(residuals, jacobians)
    count = len(residuals)
    hessian = hessians.sum(axis=0)
    identity = np.eye(len(hessian))
    # How far the fit would move without each window, to first order.
    shifts = np.linalg.solve(hessian - hessians + 1e-3 * identity, gradients[..., None])[..., 0]
    shifts -= shifts.mean(axis=0)  # At a limit, they all point past it.
    # The most that they could have moved it: if each joint's whole error had, independently.
    scatter = np.zeros_like(hessian)
    for residual, jacobian in zip(residuals, jacobians, strict=True):
        squares = np.sum(residual.reshape(-1, objective.joint_count) ** 2, axis=0)
        by_row = np.resize(squares, len(residual)) * outlier_weight(residual) ** 2
        scatter += jacobian.T * by_row @ jacobian
    worst_case = np.linalg.solve(hessian, np.linalg.solve(hessian, scatter).T)
    # A few windows may agree by luck, so add a share of that which fades with more.
    covariance: Array = shifts.T @ shifts + worst_case / count
    covariance *= (stdtrit(max(count - 1, 1), 0.975) / Z_95) ** 2  # Student's t
    model_error = objective.model_error_share(residuals) * worst_case
    simulator_error = objective.hidden_error**2 * identity
    covariance += (model_error + simulator_error) * count / _INDEPENDENT_MODEL_ERRORS
    return covariance


def _identifiable_basis(
    hessian: Array, residuals: ByWindow, backward: ByWindow, forward: ByWindow
) -> Array:
    """Return as columns the directions in which the error rises on both sides of the fit.

    A robot that stands still shows that friction is at least so much, and no more than that. And
    the jags of stiction would pass for information about combinations that the logs leave open.
    Neither gives the same Jacobian on both sides, so the product of the two keeps what is real.
    """
    norms = np.sqrt(np.diag(hessian))
    scale = np.where(norms > 1e-6, 1 / np.maximum(norms, 1e-6), 0)
    eigenvalues, directions = np.linalg.eigh(scale[:, None] * hessian * scale)
    strong = eigenvalues > _MIN_EIGENVALUE
    whitened = scale[:, None] * directions[:, strong] / np.sqrt(eigenvalues[strong])

    sides = zip(map(outlier_weight, residuals), backward, forward, strict=True)
    product = np.sum([weight * below.T @ above for weight, below, above in sides], axis=0)
    agreement, rotation = np.linalg.eigh(whitened.T @ (product + product.T) / 2 @ whitened)
    real = agreement > _MIN_AGREEMENT
    return np.asarray(whitened @ rotation[:, real] / np.sqrt(agreement[real]))


def _split_windows(arrays: ByWindow, count: int, joint_count: int) -> ByWindow:
    """Cut each window's rows into `count` pieces of whole samples, each scaled like a window."""
    pieces = []
    for array in arrays:
        samples = len(array) // joint_count
        pieces += np.split(array, joint_count * (samples * np.arange(1, count) // count))
    return [piece * np.sqrt(count) for piece in pieces if len(piece)]
