"""The stages of a fit: coarse on a few windows, fine on more, a last step on all, and intervals."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.progress import Progress
from adr.logs.log import Log
from adr.sim.model.physics import Model
from adr.sysid.branches import rounds_of
from adr.sysid.fit import confidence_intervals as intervals
from adr.sysid.fit.global_search import search_globally
from adr.sysid.fit.least_squares import levenberg_marquardt
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.replay_objective import ReplayObjective
from adr.sysid.fit.solution import Solution, solve_finally
from adr.sysid.fit.unexplained import MAX_UNEXPLAINED, unexplained_share
from adr.sysid.replay import Simulator, errors_at, rmse
from adr.sysid.smoothing import sample_noise
from adr.sysid.windows import WINDOW, Window, cut_windows, holdout_split, subsample, with_motion

_SEARCH_WINDOWS = 6
_SEARCH_GENERATIONS = 4
_THOROUGH_GENERATIONS, _MAX_THOROUGH_AXES = 16, 12
_NOISY_SHARE, _LEAST_NOISE, _NOISY_ROUNDS = 0.15, 0.02, 3  # Of the motion; in rad or m
_MIN_STD_OVER_NOISE = 2.0  # Of a whole log. With less motion, the fit errs beyond its intervals.
_COARSE_WINDOWS = 16
_COARSE_JACOBIANS = 3
_COARSE_SHARE = 0.4  # The part of each window used. Over a short time the error is nearly linear.
_FINE_WINDOWS = 24
_FINE_JACOBIANS = 3
_MAX_WINDOWS, _MAX_RUNS = 200, 3000  # The second is for a Jacobian: windows times parameters.
_LONG_WINDOW_FACTOR = 4
_ACCURATE_SHARE = 0.3  # A model is accurate if less of the squared residuals is its own error.
_MAX_ERROR_GROWTH = 1.6  # From short windows to long ones.
_TICKS = _COARSE_JACOBIANS + 3 * _FINE_JACOBIANS + 12  # The whole work, in coarse Jacobians.


@dataclass(frozen=True)
class Fit:
    """The result of fitting parameters to logged motion."""

    solution: Solution
    rmse_left_out: float | None = None  # On every fifth window, before those joined the fit.
    overfit: float = 1.0  # The least error on one of those, over the error on the fitted windows.
    leaves_only_noise: bool = False  # Of a log so noisy that its short windows cannot show that


def fit(
    model: Model,
    simulator: Simulator,
    logs: Sequence[Log],
    free_parameters: FreeParameters,
    start: Array,
    seed: int,
    progress: Progress,
) -> Fit:
    """Fit the free parameters to logs in which something moves."""
    ticks = itertools.count()

    def tick(count: int = 1) -> None:
        for _ in range(count):
            progress(min(next(ticks) / _TICKS, 1))

    # A coarse fit, repeated from elsewhere if the global search finds a better minimum.
    runs_per_window = len(rounds_of(simulator.influence[free_parameters.free]))
    most = int(np.clip(_MAX_RUNS // runs_per_window, _FINE_WINDOWS, _MAX_WINDOWS))
    windows = _select_windows(logs, simulator, most)
    if _is_noisy(windows) and (long := _select_windows(logs, simulator, most, _LONG_WINDOW_FACTOR)):
        objective = ReplayObjective(simulator, long, free_parameters=free_parameters)
        return _fit_noisy(model, objective, start, seed, tick)
    left_in, left_out = holdout_split(with_motion(windows))
    left_in = subsample(left_in, _FINE_WINDOWS)
    objective = ReplayObjective(simulator, left_in, free_parameters=free_parameters)
    point = coarse_fit(objective, start, tick)
    restart = search_globally(
        _coarsen(objective, point, _SEARCH_WINDOWS), point, seed, _SEARCH_GENERATIONS
    )
    if not np.allclose(restart, point):
        point = coarse_fit(objective, restart)
    errors = errors_at(simulator, left_in, free_parameters.values(point))
    if unexplained_share([*zip(left_in, errors, strict=True)]) > MAX_UNEXPLAINED:
        point = _search_thoroughly(objective, point, seed)

    # A fine fit, scored on the windows that were left out.
    objective = ReplayObjective.near(
        point, simulator, free_parameters, left_in
    ).with_start_projection(point)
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
    accurate = objective.model_error_share(residuals) < _ACCURATE_SHARE
    if accurate and (long_fit := _fit_long_windows(objective, logs, point, most)):
        objective, point = long_fit
        residuals = objective.residuals_at(point)
        pieces = _LONG_WINDOW_FACTOR
    objective = intervals.regularize(objective, residuals)
    tick(4)
    solution = solve_finally(objective, point, residuals, model, pieces)
    progress(1)
    return Fit(solution, rmse_left_out, overfit)


def coarse_fit(
    objective: ReplayObjective, point: Array, tick: Callable[[], None] = lambda: None
) -> Array:
    """Improve `point` on the beginnings of a few of the objective's windows."""
    coarse = _coarsen(objective, point, _COARSE_WINDOWS)
    return levenberg_marquardt(coarse, point, _COARSE_JACOBIANS, tick)


def _search_thoroughly(objective: ReplayObjective, point: Array, seed: int) -> Array:
    """Wide limits have several minima, as where a long delay looks like a weak motor."""
    if len(point) > _MAX_THOROUGH_AXES:
        return point
    windows = subsample(objective.windows, _COARSE_WINDOWS)
    whole = ReplayObjective.near(point, objective.simulator, objective.free_parameters, windows)
    found = search_globally(whole, point, seed, _THOROUGH_GENERATIONS)
    return levenberg_marquardt(whole, found, _COARSE_JACOBIANS)


def _is_noisy(windows: Sequence[Window]) -> bool:
    noise = np.median([np.linalg.norm(sample_noise(window.measured)) for window in windows])
    motion = np.percentile([np.linalg.norm(window.position_std) for window in windows], 75)
    return bool(noise > max(_NOISY_SHARE * motion, _LEAST_NOISE))


def _fit_noisy(
    model: Model, objective: ReplayObjective, point: Array, seed: int, tick: Callable[[int], None]
) -> Fit:
    """Fit long windows. In short ones, the model that best forgets a noisy start would win."""
    point = _search_thoroughly(objective, point, seed)
    objective = ReplayObjective.near(
        point, objective.simulator, objective.free_parameters, objective.windows
    )
    for _ in range(_NOISY_ROUNDS):
        tick(_TICKS // (_NOISY_ROUNDS + 1))
        objective = objective.with_fitted_starts(point).with_start_projection(point)
        point = levenberg_marquardt(objective, point, _FINE_JACOBIANS)
    residuals = objective.residuals_at(point)
    objective = intervals.regularize(objective, residuals)
    solution = solve_finally(objective, point, residuals, model, _LONG_WINDOW_FACTOR)
    measured = np.vstack([window.measured for window in objective.windows])
    moves = (measured.std(axis=0) > _MIN_STD_OVER_NOISE * sample_noise(measured)).any()
    return Fit(solution, leaves_only_noise=moves and not objective.model_error_share(residuals))


def _coarsen(objective: ReplayObjective, point: Array, window_count: int) -> ReplayObjective:
    heads = [window.head(_COARSE_SHARE) for window in subsample(objective.windows, window_count)]
    return ReplayObjective.near(point, objective.simulator, objective.free_parameters, heads)


def _select_windows(
    logs: Sequence[Log], simulator: Simulator, most: int, factor: int = 1
) -> list[Window]:
    """Return windows with motion, and up to as many at rest, which show what friction holds."""
    windows = cut_windows(logs, simulator, factor * WINDOW)
    moving = subsample(with_motion(windows), most // factor)
    resting = [window for window in windows if not window.moves.any()]
    return moving + subsample(resting, len(moving))


def _fit_long_windows(
    objective: ReplayObjective, logs: Sequence[Log], point: Array, most: int
) -> tuple[ReplayObjective, Array] | None:
    """Return an objective on long windows and a point fitted to it, unless the error grows."""
    windows = _select_windows(logs, objective.simulator, most, _LONG_WINDOW_FACTOR)
    if not windows:
        return None
    longer = replace(objective, windows=windows, start_projections=())
    point = levenberg_marquardt(longer.with_start_projection(point), point, max_jacobians=1)
    longer = longer.with_fitted_starts(point).with_start_projection(point)
    return (longer, point) if longer.scale < _MAX_ERROR_GROWTH * objective.scale else None
