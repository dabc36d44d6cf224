"""The last steps of any fit, and what its logs say with and without the limits and the priors."""

from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.estimate import Evidence
from adr.sim.model.physics import Model
from adr.sysid.fit import confidence_intervals as intervals
from adr.sysid.fit.least_squares import ByWindow, damped_steps, normal_equations
from adr.sysid.fit.objective import FreeParameters, Objective, loss
from adr.sysid.fit.scale import without_scale
from adr.sysid.fit.unmodeled import UnmodeledEffects

_FINAL_DAMPING = 1e-3
"""Keeps the last steps off what is hardly determined, or the Jacobians would be another point's."""
_MIN_LOSS_SAVED_PAST_LIMIT = 1 / 3


@dataclass(frozen=True)
class Solution:
    """The best values, and how sure they are."""

    point: Array  # The free parameters, in unit coordinates
    values: Array  # All parameters, in SI units
    evidence: Evidence
    overshoot: Array  # How far past a limit the logs would take each value, in unit coordinates
    limit_matters: Mask  # Whether that would remove much of the error

    @classmethod
    def within_limits(
        cls, parameters: FreeParameters, point: Array, evidence: Evidence
    ) -> "Solution":
        values = parameters.values(point)
        return cls(point, values, evidence, 0 * values, np.zeros(len(values), bool))


def solve_finally(
    objective: Objective, point: Array, residuals: ByWindow, model: Model, pieces: int = 1
) -> Solution:
    """Start near the best point. Each window counts as `pieces` observations."""
    free_parameters = objective.free_parameters
    sides = intervals.two_sided_jacobians(objective, point, residuals)
    jacobians = intervals.central_jacobians(*sides)
    point, residuals = damped_steps(objective, point, residuals, jacobians, _FINAL_DAMPING)
    if (pushed := _onto_limits(objective, point, residuals, jacobians)) is not None:
        point, residuals = pushed, objective.residuals_at(pushed)

    effects = UnmodeledEffects(model, objective.is_floating)
    added = objective.effect_jacobians(point, effects) if effects.names else []
    precision, shifts = intervals.precision_and_bias(objective, residuals, sides, added, pieces)
    bias = dict(zip(effects.names, shifts, strict=True))
    lags = effects.lag_in_delays(free_parameters.space, free_parameters.values(point))
    bias["lag"] = lags[free_parameters.free] / free_parameters.si_per_unit(point)
    hessian, gradient = normal_equations(residuals, jacobians)
    past_limit, loss_saved = _release_limits(objective, point, hessian, gradient)
    values = free_parameters.values(point)
    at_zero = values[free_parameters.free] == 0
    precision = intervals.truncate_at_zero(precision, np.abs(past_limit) * at_zero)
    precision = without_scale(precision, model, free_parameters, point)
    shift = _release_priors(objective, point, hessian, gradient)
    evidence = free_parameters.evidence(point, precision, shift, bias)
    overshoot, saved = np.zeros((2, len(values)))
    overshoot[free_parameters.free], saved[free_parameters.free] = past_limit, loss_saved
    limit_matters = saved > _MIN_LOSS_SAVED_PAST_LIMIT * loss(residuals)
    return Solution(point, values, evidence, overshoot, limit_matters)


def _onto_limits(
    objective: Objective, point: Array, residuals: ByWindow, jacobians: ByWindow
) -> Array | None:
    """Move the value that would gain much beyond its limit onto that, if there is one.

    Such a limit spoils the model, whose regularization then keeps the value off the limit.
    """
    inside = (point > 0) & (point < 1)
    hessian, gradient = normal_equations(residuals, jacobians)
    prior, nominal = objective.prior_precision, objective.free_parameters.nominal
    covariance = np.linalg.inv((hessian + np.diag(prior))[np.ix_(inside, inside)])
    best = point[inside] - covariance @ (gradient + prior * (point - nominal))[inside]
    # From there, each value in turn is freed of its regularization.
    curvature = 1 / np.diag(covariance) - objective.regularization
    step = objective.regularization * (best - nominal[inside]) / curvature
    target = best + step
    saved = step**2 * curvature * ((target < 0) | (target > 1))
    if saved.max(initial=0) <= _MIN_LOSS_SAVED_PAST_LIMIT * loss(residuals):
        return None
    moved = point.copy()
    moved[np.flatnonzero(inside)[saved.argmax()]] = np.clip(target[saved.argmax()], 0, 1)
    return moved


def _release_priors(objective: Objective, point: Array, hessian: Array, gradient: Array) -> Array:
    """Return the step that undoes the priors, so that they count once however many fits follow."""
    free_parameters = objective.free_parameters
    step = np.zeros(len(point))
    if np.isfinite(free_parameters.space.prior[free_parameters.free]).any():
        inside = (point > 0) & (point < 1)
        hessian = hessian + free_parameters.prior_precision.min() * np.eye(len(point))
        step[inside] = -np.linalg.solve(hessian[np.ix_(inside, inside)], gradient[inside])
    return step


def _release_limits(
    objective: Objective, point: Array, hessian: Array, gradient: Array
) -> tuple[Array, Array]:
    """Lift each active limit in turn. Return how far past it the fit goes, and the loss saved."""
    hessian = hessian + np.diag(objective.prior_precision)
    inside = (point > 0) & (point < 1)
    values = objective.free_parameters.values(point)[objective.free_parameters.free]
    past_limit, loss_saved = np.zeros((2, len(point)))
    for axis in np.flatnonzero(~inside):
        released = np.r_[axis, np.flatnonzero(inside)]
        curvature = hessian[np.ix_(released, released)]
        # A limit that is only a guess may itself be what spoils the model.
        curvature[0, 0] -= objective.regularization * (values[axis] != 0)
        step = -np.linalg.solve(curvature, gradient[released])
        if step[0] * (point[axis] - 0.5) > 0:  # The step leads outward.
            past_limit[axis] = step[0]
            loss_saved[axis] = -step @ gradient[released]
    return past_limit, loss_saved
