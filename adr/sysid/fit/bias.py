"""The bias that unmodeled effects give a fit.

A fit absorbs the part of an effect that looks like its parameters, which leaves no trace in the
residuals. The effects are therefore *consider parameters*, as in orbit determination: they are not
fitted, but their likely sizes widen the intervals.
"""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array
from adr.sysid.fit.least_squares import ByWindow, normal_equations, normal_equations_by_window
from adr.sysid.fit.objective import outlier_weight

_ROUNDS = 5
_PRIOR_WEIGHT = 0.1  # That of an effect's typical size, beside 1 for what the logs show


def effect_biases(residuals: ByWindow, jacobians: ByWindow, effects: Sequence[Array]) -> Array:
    """Return as columns independent shifts of the fit, each at one standard deviation.

    `effects` are the Jacobians for their typical sizes. Those of the fit have full rank.
    """
    hessian, _ = normal_equations(residuals, jacobians)
    windows = [*zip(map(outlier_weight, residuals), jacobians, effects, strict=True)]
    absorbed = np.linalg.solve(hessian, sum(weight * fit.T @ own for weight, fit, own in windows))
    visible = [own - fit @ absorbed for _, fit, own in windows]

    # What stays visible tells each size, as surely as the windows agree on it.
    hessians, gradients = normal_equations_by_window(residuals, visible)
    hessian = hessians.sum(axis=0)
    noise = np.sum(gradients**2, axis=0) / (np.diag(hessian) + 1e-12) + 1e-12
    precision, pull = hessian / np.sqrt(np.outer(noise, noise)), -gradients.sum(axis=0) / noise
    # The prior has heavy tails: an effect is often absent, and at times far larger than typical.
    variance = np.ones(len(pull))
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(precision + np.diag(1 / variance))
        second_moment = covariance + np.outer(covariance @ pull, covariance @ pull)
        variance = (np.diag(second_moment) + _PRIOR_WEIGHT) / (1 + _PRIOR_WEIGHT)
    # The symmetric root keeps each column to its own effect, so that two fits can be compared.
    eigenvalues, directions = np.linalg.eigh(second_moment)
    return np.asarray(absorbed @ directions * np.sqrt(np.maximum(eigenvalues, 0)) @ directions.T)
