"""How closely a fit determines its parameters.

Intervals from JᵀJ alone take every sample to be independent, and replay errors are anything but.
Here a window counts as one observation, and what the model gets wrong does not average out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit
from scipy.stats import truncnorm

from adr.core.arrays import Array
from adr.core.estimate import Z_95
from adr.estimation.likelihood import LIMITS
from adr.sysid.fit.least_squares import DIFFERENCE, normal_equations
from adr.sysid.fit.objective import Objective, weight

_MIN_STD = 0.001
"""In unit coordinates: no model is so right that a fit could be surer than this."""
_SIMULATOR_ERROR = 4e-4
"""In rad or m: about what its time step costs in a window, which noise may hide."""
_MODEL_ERRORS = 60
"""How many independent errors a wrong model is taken to make, however long the log is."""
_MAX_CORRELATION = 0.95
_NOISE_ALLOWANCE = 1.5
_MIN_INDEPENDENCE = 1e-5
"""A combination whose effects cancel to this share of their squares has no effect."""


@dataclass(frozen=True)
class Slopes:
    """Each window's Jacobian, shaped (residuals, parameters), taken on both sides of a point."""

    below: list[Array]
    above: list[Array]

    @classmethod
    def at(cls, point: Array, problem: Objective, errors: Sequence[Array]) -> "Slopes":
        """At a limit, both are taken on the inner side."""
        low, high = point < DIFFERENCE, point > 1 - DIFFERENCE
        first = DIFFERENCE * np.where(low, 2, -1)
        second = DIFFERENCE * np.where(high, -2, 1)
        beside = problem.errors(point + np.vstack([np.diag(first), np.diag(second)]))
        changes = [np.split(near - error, 2) for near, error in zip(beside, errors, strict=True)]
        return cls([one.T / first for one, _ in changes], [two.T / second for _, two in changes])

    @property
    def central(self) -> list[Array]:
        return [(below + above) / 2 for below, above in zip(self.below, self.above, strict=True)]


def in_pieces(
    errors: Sequence[Array], slopes: Slopes, count: int, joints: int
) -> tuple[list[Array], Slopes]:
    """Part long windows whose errors are noise: each piece is an observation of its own."""

    def parted(arrays: Sequence[Array]) -> list[Array]:
        return [
            piece * np.sqrt(count)
            for array in arrays
            for samples in [len(array) // joints]
            for piece in np.split(array, joints * (samples * np.arange(1, count) // count))
            if len(piece)
        ]

    return parted(errors), Slopes(parted(slopes.below), parted(slopes.above))


def precision_of(errors: Sequence[Array], slopes: Slopes, problem: Objective) -> Array:
    """Return the inverse covariance of the fit, which is zero along what the logs leave open."""
    basis = _determined(errors, slopes)
    if not (rank := basis.shape[1]):
        return np.zeros((len(basis), len(basis)))
    # In these coordinates the curvature is about 1 in every direction.
    central = [slope @ basis for slope in slopes.central]
    parts = [
        normal_equations([error], [slope]) for error, slope in zip(errors, central, strict=True)
    ]
    curvature = np.sum([own for own, _ in parts], axis=0)

    # How far the fit would move without each window: a jackknife, linearized.
    guard = 1e-3 * np.eye(rank)
    shifts = np.array([np.linalg.solve(curvature - own + guard, pull) for own, pull in parts])
    shifts -= shifts.mean(axis=0)  # At a limit, they all pull past it.
    # The most that the windows could have moved it: if each one's whole error had, independently.
    most = np.sum([own * weight(e) * (e @ e) for (own, _), e in zip(parts, errors, strict=True)], 0)
    most = np.linalg.solve(curvature, np.linalg.solve(curvature, most).T)
    # A few windows may agree by luck, so add a share of that which fades with more.
    covariance = shifts.T @ shifts + most / len(errors)
    covariance *= (stdtrit(max(len(errors) - 1, 1), 0.975) / Z_95) ** 2
    hidden = (_SIMULATOR_ERROR / problem.scale) ** 2 * np.eye(rank)
    covariance += (misfit(errors, problem.joints) * most + hidden) * len(errors) / _MODEL_ERRORS

    to_basis = np.linalg.solve(curvature, basis.T @ normal_equations(errors, slopes.central)[0])
    covariance += _MIN_STD**2 * to_basis @ to_basis.T
    precision: Array = to_basis.T @ np.linalg.solve(covariance, to_basis)
    return (precision + precision.T) / 2


def with_zeros(precision: Array, past: Array) -> Array:
    """Add what it tells that a value cannot be negative, where the fit would go so far `past` 0.

    The value is then nearer to 0 than its error says, and so what it is confounded with is surer.
    """
    variance = np.diag(np.linalg.inv(precision + LIMITS * np.eye(len(past))))
    depth = past / np.sqrt(variance)
    left = np.array([truncnorm(each, np.inf, loc=-each).moment(2) for each in np.minimum(depth, 5)])
    tightened: Array = precision + np.diag((past > 0) * (1 / left - 1) / variance)
    return tightened


def _determined(errors: Sequence[Array], slopes: Slopes) -> Array:
    """Return as columns the directions in which the error rises on both sides of the fit.

    A robot that stands still shows that friction is at least so much, and no more than that. And
    the jags of stiction would pass for information about combinations that the logs leave open.
    Neither gives the same slope on both sides, so the product of the two keeps what is real.
    """
    sides = zip(errors, slopes.below, slopes.above, strict=True)
    product = np.sum([weight(error) * below.T @ above for error, below, above in sides], axis=0)
    curvature = normal_equations(errors, slopes.central)[0]
    size = np.sqrt(np.diag(curvature))
    scale = np.where(size > 1e-6, 1 / np.maximum(size, 1e-6), 0)
    strengths, directions = np.linalg.eigh(scale[:, None] * curvature * scale)
    strong = strengths > _MIN_INDEPENDENCE
    whitened = scale[:, None] * directions[:, strong] / np.sqrt(strengths[strong])
    agreement, mixes = np.linalg.eigh(whitened.T @ (product + product.T) / 2 @ whitened)
    real = agreement > 0.2
    basis: Array = whitened @ mixes[:, real] / np.sqrt(agreement[real])
    return basis


def model_error(errors: Sequence[Array], joints: int) -> float:
    """Return the variance that a wrong model adds, where the curvature of the loss is 1."""
    squares = sum(weight(error) * error @ error for error in errors)
    return float(misfit(errors, joints) * squares / _MODEL_ERRORS)


def misfit(errors: Sequence[Array], joints: int) -> float:
    """Return the share of the squared error that the sensors' noise does not account for."""
    tables = [(weight(each), each.reshape(-1, joints)) for each in errors]
    total = sum(share * np.sum(table**2) for share, table in tables)
    return float(max(1 - _NOISE_ALLOWANCE * noise_in(tables).sum() / max(total, 1e-30), 0))


def noise_in(tables: Sequence[tuple[float, Array]]) -> Array:
    """Return each joint's sum of squared noise in weighted errors, shaped (samples, joints).

    Noise shows in the changes from sample to sample, and a wrong model in slow departures.
    """
    one, two = (
        np.sum([share * np.sum((e[lag:] - e[:-lag]) ** 2, axis=0) for share, e in tables], axis=0)
        for lag in (1, 2)
    )
    correlation = np.clip(two / np.maximum(one, 1e-30) - 1, 0, _MAX_CORRELATION)
    noise: Array = one / 2 / (1 - correlation)
    return noise
