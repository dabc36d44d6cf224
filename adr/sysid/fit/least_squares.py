"""The local stage of a fit: Levenberg and Marquardt's method, within the limits.

Simulation is all of the cost, so one Jacobian serves for as many steps as it keeps gaining.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import lsq_linear

from adr.core.arrays import Array
from adr.sysid.fit.objective import Objective, loss, weight

DIFFERENCE = 0.004
"""In unit coordinates. Stiction makes the error jagged at a finer grain."""
_STEPS_PER_JACOBIAN = 4
_WORTH_GOING_ON = 0.01
"""The share of the cost that a step must remove."""
_FIRST_DAMPING = 1e-3


def descend(problem: Objective, point: Array, jacobians: int, tick: Callable[[], None]) -> Array:
    """Return a better point, from up to so many Jacobians."""
    errors = errors_of(problem, point)
    for _ in range(jacobians):
        tick()
        before = _cost(problem, point, errors)
        steps = np.where(point + DIFFERENCE > 1, -DIFFERENCE, DIFFERENCE)
        beside = problem.errors(point + np.diag(steps))
        slopes = [(near - error).T / steps for near, error in zip(beside, errors, strict=True)]
        point, errors = follow(problem, point, errors, slopes)
        if _cost(problem, point, errors) > (1 - 3 * _WORTH_GOING_ON) * before:
            break
    return point


def errors_of(problem: Objective, point: Array) -> list[Array]:
    return [error[0] for error in problem.errors(point[None])]


def follow(
    problem: Objective,
    point: Array,
    errors: list[Array],
    slopes: Sequence[Array],
    least_damping: float = 0.0,
) -> tuple[Array, list[Array]]:
    """Step downhill along these slopes, each shaped (residuals, parameters)."""
    unknowns, damping, cost = problem.unknowns, _FIRST_DAMPING, _cost(problem, point, errors)
    for _ in range(_STEPS_PER_JACOBIAN):
        curvature, gradient = normal_equations(errors, slopes)
        curvature += np.diag(problem.pull + damping * np.diag(curvature))
        gradient += problem.pull * (point - unknowns.nominal)
        root = np.linalg.cholesky(curvature).T
        wanted = -np.linalg.solve(root.T, gradient)
        step = lsq_linear(root, wanted, (-point, 1 - point), "bvls").x
        trial = np.clip(point + step, 0, 1).round(12)
        trial_errors = errors_of(problem, trial)
        gain = cost - _cost(problem, trial, trial_errors)
        if gain > 0:
            point, errors, cost = trial, trial_errors, cost - gain
        if abs(gain) < _WORTH_GOING_ON * cost / 10:
            break
        damping = max(damping * (0.01 if gain > 0 else 100), least_damping)
    return point, errors


def normal_equations(errors: Sequence[Array], slopes: Sequence[Array]) -> tuple[Array, Array]:
    """Return half the curvature and half the gradient of the loss."""
    windows = [(weight(error), error, slope) for error, slope in zip(errors, slopes, strict=True)]
    return (
        np.sum([share * slope.T @ slope for share, _, slope in windows], axis=0),
        np.sum([share * slope.T @ error for share, error, slope in windows], axis=0),
    )


def _cost(problem: Objective, point: Array, errors: Sequence[Array]) -> float:
    unknowns = problem.unknowns
    return float(loss(errors) + problem.pull @ (point - unknowns.nominal) ** 2)
