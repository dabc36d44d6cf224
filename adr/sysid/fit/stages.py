"""The stages of a fit: coarse on a few windows, fine on more, a last step on all, and intervals."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.core.progress import Progress
from adr.logs.log import Log
from adr.sysid.fit import confidence_intervals as intervals
from adr.sysid.fit.global_search import cma_es
from adr.sysid.fit.least_squares import damped_steps, levenberg_marquardt, normal_equations
from adr.sysid.fit.objective import FreeParameters, Objective, loss
from adr.sysid.replay import Simulator, errors_at, rmse
from adr.sysid.windows import WINDOW, Window, cut_windows, holdout_split, subsample, with_motion

_SEARCH_WINDOWS = 6
_SEARCH_GENERATIONS = 4
_COARSE_WINDOWS = 16
_COARSE_JACOBIANS = 3
_COARSE_SHARE = 0.4  # The part of each window used. Over a short time the error is nearly linear.
_FINE_WINDOWS = 24
_FINE_JACOBIANS = 3
_MAX_WINDOWS = 200
_LONG_WINDOW_FACTOR = 4
_ACCURATE_SHARE = 0.3  # A model is accurate if less of the squared residuals is its own error.
_MAX_ERROR_GROWTH = 1.6  # From short windows to long ones.
_FINAL_DAMPING = 1e-3
"""Keeps the last steps off what is hardly determined, or the Jacobians would be another point's."""
_MIN_LOSS_SAVED_PAST_LIMIT = 1 / 3
_TICKS = _COARSE_JACOBIANS + 3 * _FINE_JACOBIANS + 12  # The whole work, in coarse Jacobians.


@dataclass(frozen=True)
class Fit:
    """The result of fitting parameters to logged motion."""

    values: Array  # All parameters, in SI units.
    evidence: Evidence
    rmse_left_out: float | None  # On every fifth window, before those joined the fit.
    overfit: float  # The least error on one of those, over the error on the fitted windows.
    overshoot: Array  # How far past a limit the logs would take each value, in unit coordinates.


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
    left_in, left_out = holdout_split(with_motion(windows))
    left_in = subsample(left_in, _FINE_WINDOWS)
    objective = Objective(simulator, free_parameters, left_in)
    point = coarse_fit(objective, free_parameters.nominal, tick)
    restart = _search_globally(objective, point, seed)
    if not np.allclose(restart, point):
        point = coarse_fit(objective, restart)

    # A fine fit, scored on the windows that were left out.
    objective = Objective.near(point, simulator, free_parameters, left_in).with_start_projection(
        point
    )
    objective = intervals.regularize(objective, objective.residuals_at(point))
    point = levenberg_marquardt(objective, point, _FINE_JACOBIANS, lambda: tick(3))
    rmse_left_in = rmse(errors_at(simulator, left_in, free_parameters.values(point)))
    rmse_left_out, overfit = None, 1.0
    if errors := errors_at(simulator, left_out, free_parameters.values(point)):
        rmse_left_out = rmse(errors)
        overfit = min(rmse([error]) for error in errors) / max(rmse_left_in, 1e-9)

    # The last steps, on all windows. Long ones tell far more, if they too leave nothing but noise.
    objective = replace(objective, windows=windows).with_start_projection(point)
    residuals = objective.residuals_at(point)
    pieces = 1
    tick(2)
    accurate = intervals.model_error_share(residuals, objective.joint_count) < _ACCURATE_SHARE
    if accurate and (long_fit := _fit_long_windows(objective, logs, point)):
        objective, point = long_fit
        residuals = objective.residuals_at(point)
        pieces = _LONG_WINDOW_FACTOR
    objective = intervals.regularize(objective, residuals)
    tick(4)
    sides = intervals.two_sided_jacobians(objective, point, residuals)
    jacobians = intervals.central_jacobians(*sides)
    point, residuals = damped_steps(objective, point, residuals, jacobians, _FINAL_DAMPING)
    progress(1)

    # The intervals, and what the logs would say without the limits and the priors.
    precision = intervals.fit_precision(objective, residuals, sides, pieces)
    hessian, gradient = normal_equations(residuals, jacobians)
    past_limit, loss_saved = _release_limits(objective, point, hessian, gradient)
    values = free_parameters.values(point)
    at_zero = values[free_parameters.free] == 0
    precision = intervals.truncate_at_zero(precision, np.abs(past_limit) * at_zero)
    shift = _release_priors(objective, point, hessian, gradient)
    evidence = free_parameters.evidence(point, precision, shift)
    significant = loss_saved / loss(residuals) > _MIN_LOSS_SAVED_PAST_LIMIT
    overshoot = np.zeros(len(values))
    overshoot[free_parameters.free] = past_limit * significant
    return Fit(values, evidence, rmse_left_out, overfit, overshoot)


def coarse_fit(
    objective: Objective, point: Array, tick: Callable[[], None] = lambda: None
) -> Array:
    """Improve `point` on the beginnings of a few of the objective's windows."""
    coarse = _coarsen(objective, point, _COARSE_WINDOWS)
    return levenberg_marquardt(coarse, point, _COARSE_JACOBIANS, tick)


def _search_globally(objective: Objective, point: Array, seed: int) -> Array:
    """Search the whole limits, since at the nominal values the robot may not even have moved."""
    coarse = _coarsen(objective, point, _SEARCH_WINDOWS)
    generations = cma_es(lambda points: coarse.cost(points, coarse.residuals(points)), point, seed)
    return next(itertools.islice(generations, _SEARCH_GENERATIONS - 1, None))


def _coarsen(objective: Objective, point: Array, window_count: int) -> Objective:
    heads = [window.head(_COARSE_SHARE) for window in subsample(objective.windows, window_count)]
    return Objective.near(point, objective.simulator, objective.free_parameters, heads)


def _select_windows(logs: Sequence[Log], simulator: Simulator, factor: int = 1) -> list[Window]:
    """Return windows with motion, and up to as many at rest, which show what friction holds."""
    windows = cut_windows(logs, simulator, factor * WINDOW)
    moving = subsample(with_motion(windows), _MAX_WINDOWS // factor)
    resting = [window for window in windows if not window.moves.any()]
    return moving + subsample(resting, len(moving))


def _fit_long_windows(
    objective: Objective, logs: Sequence[Log], point: Array
) -> tuple[Objective, Array] | None:
    """Return an objective on long windows and a point fitted to it, unless the error grows."""
    windows = _select_windows(logs, objective.simulator, _LONG_WINDOW_FACTOR)
    if not windows:
        return None
    longer = replace(objective, windows=windows, start_projections=())
    point = levenberg_marquardt(longer.with_start_projection(point), point, max_jacobians=1)
    longer = longer.with_fitted_starts(point).with_start_projection(point)
    return (longer, point) if longer.scale < _MAX_ERROR_GROWTH * objective.scale else None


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
    past_limit, loss_saved = np.zeros((2, len(point)))
    for axis in np.flatnonzero(~inside):
        released = np.r_[axis, np.flatnonzero(inside)]
        step = -np.linalg.solve(hessian[np.ix_(released, released)], gradient[released])
        if step[0] * (point[axis] - 0.5) > 0:  # The step leads outward.
            past_limit[axis] = step[0]
            loss_saved[axis] = -step @ gradient[released]
    return past_limit, loss_saved
