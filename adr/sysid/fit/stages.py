"""The stages of a fit: coarse on a few windows, fine on more, a last step on all, and intervals."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.logs.log import Log
from adr.sysid.fit.confidence_intervals import (
    TwoSidedJacobians,
    fit_precision,
    model_error_share,
    model_error_variance,
    truncate_at_zero,
)
from adr.sysid.fit.global_search import search
from adr.sysid.fit.least_squares import damped_steps, levenberg_marquardt, normal_equations
from adr.sysid.fit.objective import FreeParameters, Objective, loss
from adr.sysid.replay import Simulator, errors_at, rmse
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

_SEARCH_WINDOWS = 6
_SEARCH_GENERATIONS = 4
_COARSE_WINDOWS = 16
_COARSE_JACOBIANS = 3
_COARSE_SHARE = 0.4
"""The share of each window that is used. Over a short time the error is nearly linear."""
_FINE_WINDOWS = 24
_FINE_JACOBIANS = 3
_MAX_WINDOWS = 200
_LEAVE_OUT_EVERY = 5
_LONG_WINDOW_FACTOR = 4
_ACCURATE_MODEL_ERROR_SHARE = 0.3
_MAX_ERROR_GROWTH_IN_LONG_WINDOWS = 1.6
_REGULARIZATION = 24.0
"""The precision of a value that is likely within a fifth of its limits from the nominal one."""
_FINAL_DAMPING = 1e-3
"""Keeps the last steps off what is hardly determined, or the Jacobians would be another point's."""
_MIN_LOSS_SAVED_PAST_LIMIT = 1 / 3
_TICKS = _COARSE_JACOBIANS + 3 * _FINE_JACOBIANS + 12

Item = TypeVar("Item")
Progress = Callable[[float], None]
"""Called with the share of the work done. It may raise, to end the fit."""


@dataclass(frozen=True)
class Fit:
    """The result of fitting parameters to logged motion."""

    values: Array
    """All parameters, in SI units."""
    evidence: Evidence
    rmse_left_out: float | None
    """The error on every fifth window, before those joined the fit. None if there are too few."""
    overfit: float
    """How many times larger the error was on the best of those than on the fitted windows."""
    overshoot: Array
    """How far past a limit the logs would take each parameter, in unit coordinates."""


def fit(
    simulator: Simulator,
    logs: Sequence[Log],
    free_parameters: FreeParameters,
    seed: int,
    progress: Progress,
) -> Fit:
    """Fit the free parameters to logs in which something moves."""
    ticks = itertools.count()

    def tick(count: int = 1) -> None:
        for _ in range(count):
            progress(min(next(ticks) / _TICKS, 1))

    # A coarse fit, repeated from elsewhere if the global search finds a better minimum.
    windows = _select_windows(logs, simulator)
    left_in, left_out = holdout_split([window for window in windows if window.moves.any()])
    left_in = subsample(left_in, _FINE_WINDOWS)
    point = coarse_fit(simulator, left_in, free_parameters, free_parameters.nominal, tick)
    restart = _search_globally(simulator, left_in, free_parameters, point, seed)
    if not np.allclose(restart, point):
        point = coarse_fit(simulator, left_in, free_parameters, restart)

    # A fine fit, scored on the windows that were left out.
    objective = Objective.near(point, simulator, free_parameters, left_in).forgiving(point)
    objective = _regularize(objective, objective.residuals_at(point))
    point = levenberg_marquardt(objective, point, _FINE_JACOBIANS, lambda: tick(3))
    rmse_left_out, overfit = _validate(objective, point, left_out)

    # The last steps, on all windows. Long ones tell far more, if they too leave nothing but noise.
    objective = replace(objective, windows=windows).forgiving(point)
    residuals = objective.residuals_at(point)
    pieces = 1
    tick(2)
    accurate = model_error_share(residuals, objective.joint_count) < _ACCURATE_MODEL_ERROR_SHARE
    if accurate and (long_fit := _fit_long_windows(objective, logs, point)):
        objective, point = long_fit
        residuals = objective.residuals_at(point)
        pieces = _LONG_WINDOW_FACTOR
    objective = _regularize(objective, residuals)
    tick(4)
    jacobians = TwoSidedJacobians.at(point, objective, residuals)
    point, residuals = damped_steps(objective, point, residuals, jacobians.central, _FINAL_DAMPING)
    progress(1)

    precision = fit_precision(objective, residuals, jacobians, pieces)
    hessian, gradient = normal_equations(residuals, jacobians.central)
    past_limit, loss_saved = _release_limits(objective, point, hessian, gradient)
    values = free_parameters.values(point)
    at_zero = values[free_parameters.free] == 0
    precision = truncate_at_zero(precision, np.abs(past_limit) * at_zero)
    shift = _release_priors(free_parameters, point, hessian, gradient)
    evidence = free_parameters.evidence(point, precision, shift)
    significant = loss_saved / loss(residuals) > _MIN_LOSS_SAVED_PAST_LIMIT
    overshoot = np.zeros(len(values))
    overshoot[free_parameters.free] = past_limit * significant
    return Fit(values, evidence, rmse_left_out, overfit, overshoot)


def coarse_fit(
    simulator: Simulator,
    windows: Sequence[Window],
    free_parameters: FreeParameters,
    point: Array,
    tick: Callable[[], None] = lambda: None,
) -> Array:
    """Improve `point` on the beginnings of a few windows."""
    heads = [window.head(_COARSE_SHARE) for window in subsample(windows, _COARSE_WINDOWS)]
    objective = Objective.near(point, simulator, free_parameters, heads)
    return levenberg_marquardt(objective, point, _COARSE_JACOBIANS, tick)


def holdout_split(items: Sequence[Item]) -> tuple[list[Item], list[Item]]:
    """Return the items to fit, and every fifth one to validate on, if there are so many."""
    left_in = list(items)
    if len(items) < _LEAVE_OUT_EVERY:
        return left_in, []
    every_fifth = slice(_LEAVE_OUT_EVERY // 2, None, _LEAVE_OUT_EVERY)
    del left_in[every_fifth]
    return left_in, list(items[every_fifth])


def _select_windows(logs: Sequence[Log], simulator: Simulator, factor: int = 1) -> list[Window]:
    """Return windows with motion, and up to as many at rest, which show what friction holds."""
    windows = cut_windows(logs, simulator, factor * WINDOW)
    moving = [window for window in windows if window.moves.any()]
    resting = [window for window in windows if not window.moves.any()]
    moving = subsample(moving, _MAX_WINDOWS // factor)
    return moving + subsample(resting, len(moving))


def _search_globally(
    simulator: Simulator,
    windows: Sequence[Window],
    free_parameters: FreeParameters,
    point: Array,
    seed: int,
) -> Array:
    """Search the whole limits, since at the nominal values the robot may not even have moved."""
    heads = [window.head(_COARSE_SHARE) for window in subsample(windows, _SEARCH_WINDOWS)]
    objective = Objective.near(point, simulator, free_parameters, heads)

    def cost(points: Array) -> Array:
        penalty = (points - free_parameters.nominal) ** 2 @ free_parameters.prior_precision
        return loss(objective.errors(points)) + penalty

    return next(itertools.islice(search(cost, point, seed), _SEARCH_GENERATIONS - 1, None))


def _regularize(objective: Objective, residuals: Sequence[Array]) -> Objective:
    variance = model_error_variance(residuals, objective.joint_count)
    return replace(objective, regularization=_REGULARIZATION * variance)


def _validate(
    objective: Objective, point: Array, left_out: Sequence[Window]
) -> tuple[float | None, float]:
    """Return a fit's `rmse_left_out` and `overfit`."""
    values = objective.unknowns.values(point)
    training_rmse = rmse(errors_at(objective.simulator, objective.windows, values))
    errors = errors_at(objective.simulator, left_out, values)
    if not errors:
        return None, 1
    return rmse(errors), min(rmse([error]) for error in errors) / max(training_rmse, 1e-9)


def _fit_long_windows(
    objective: Objective, logs: Sequence[Log], point: Array
) -> tuple[Objective, Array] | None:
    """Return an objective on long windows and a point fitted to it, unless the error grows."""
    windows = _select_windows(logs, objective.simulator, _LONG_WINDOW_FACTOR)
    if not windows:
        return None
    longer = replace(objective, windows=windows, start_projections=())
    point = levenberg_marquardt(longer.forgiving(point), point, max_jacobians=1)
    longer = longer.with_fitted_starts(point).forgiving(point)
    if longer.scale < _MAX_ERROR_GROWTH_IN_LONG_WINDOWS * objective.scale:
        return longer, point
    return None


def _release_priors(
    free_parameters: FreeParameters, point: Array, hessian: Array, gradient: Array
) -> Array:
    """Return the step that undoes the priors, so that they count once however many fits follow."""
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
    past_limit, loss_saved = np.zeros((2, len(point)))
    for axis in np.flatnonzero(~inside):
        released = np.r_[axis, np.flatnonzero(inside)]
        step = -np.linalg.solve(hessian[np.ix_(released, released)], gradient[released])
        outward = step[0] * (point[axis] - 0.5) > 0
        if outward:
            past_limit[axis] = step[0]
            loss_saved[axis] = -step @ gradient[released]
    return past_limit, loss_saved
