"""The local stage of a fit: Levenberg-Marquardt within the limits, on finite differences.

Simulation is all of the cost, so one Jacobian serves for as many steps as it keeps gaining.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import lsq_linear

from adr.core.arrays import Array
from adr.sysid.branches import rounds_of, split_rounds
from adr.sysid.fit.objective import Objective, outlier_weight

_STEPS_PER_JACOBIAN = 4
_COST_TOLERANCE = 0.01  # It stops when a step gains less than about this share of the cost.
_INITIAL_DAMPING = 1e-3

ByWindow = list[Array]  # Each window's residuals, or its Jacobian shaped (residuals, parameters).


def levenberg_marquardt(
    objective: Objective, point: Array, max_jacobians: int, tick: Callable[[], None] = lambda: None
) -> Array:
    """Return a point of lower cost. `tick` is called before each Jacobian."""
    residuals = objective.residuals_at(point)
    for _ in range(max_jacobians):
        tick()
        cost_before = objective.cost(point, residuals)
        steps = difference_steps(point, objective.difference_step)
        [jacobians] = finite_differences(objective, point, residuals, steps)
        point, residuals = damped_steps(objective, point, residuals, jacobians, min_damping=0)
        if objective.cost(point, residuals) > (1 - 3 * _COST_TOLERANCE) * cost_before:
            break
    return point


def difference_steps(point: Array, size: float = Objective.difference_step) -> Array:
    """Return the steps of forward differences, which go backward at an upper limit."""
    return np.where(point + size > 1, -size, size)


def finite_differences(
    objective: Objective, point: Array, residuals: ByWindow, *steps: Array
) -> list[ByWindow]:
    """Return the Jacobians for each vector of steps, all from one batch of simulations."""
    influence = objective.influence
    rounds = rounds_of(influence)
    perturbed = objective.residuals(point + np.vstack([rounds * step for step in steps]))
    sides: list[ByWindow] = [[] for _ in steps]
    for new, old in zip(perturbed, residuals, strict=True):
        for side, changes, step in zip(sides, np.split(new - old, len(steps)), steps, strict=True):
            side.append(split_rounds(changes, rounds, influence) / step)
    return sides


def damped_steps(
    objective: Objective, point: Array, residuals: ByWindow, jacobians: ByWindow, min_damping: float
) -> tuple[Array, ByWindow]:
    """Take a few steps on the same Jacobians. Return the best point, and its residuals."""
    damping = _INITIAL_DAMPING
    cost = objective.cost(point, residuals)
    for _ in range(_STEPS_PER_JACOBIAN):
        hessian, gradient = normal_equations(residuals, jacobians)
        hessian += np.diag(objective.prior_precision + damping * np.diag(hessian))
        gradient += objective.prior_precision * (point - objective.free_parameters.nominal)
        root = np.linalg.cholesky(hessian).T
        target = -np.linalg.solve(root.T, gradient)
        step = lsq_linear(root, target, bounds=(-point, 1 - point), method="bvls").x
        trial = np.clip(point + step, 0, 1).round(12)
        trial_residuals = objective.residuals_at(trial)
        gain = cost - objective.cost(trial, trial_residuals)
        if gain > 0:
            point, residuals = trial, trial_residuals
            cost -= gain
        if abs(gain) < _COST_TOLERANCE * cost / 10:
            break
        damping = max(damping * (0.01 if gain > 0 else 100), min_damping)
    return point, residuals


def normal_equations(residuals: ByWindow, jacobians: ByWindow) -> tuple[Array, Array]:
    """Return JᵀWJ and JᵀWr: half the Gauss-Newton Hessian and half the gradient of the loss."""
    hessians, gradients = normal_equations_by_window(residuals, jacobians)
    return hessians.sum(axis=0), gradients.sum(axis=0)


def normal_equations_by_window(residuals: ByWindow, jacobians: ByWindow) -> tuple[Array, Array]:
    hessians, gradients = [], []
    for residual, jacobian in zip(residuals, jacobians, strict=True):
        weighted = outlier_weight(residual) * jacobian.T
        hessians.append(weighted @ jacobian)
        gradients.append(weighted @ residual)
    return np.array(hessians), np.array(gradients)
