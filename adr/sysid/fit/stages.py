"""Fits parameters to windows of motion: roughly on a few, closely on all, then how sure that is."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.logs.log import Log
from adr.sysid.fit.global_search import search
from adr.sysid.fit.intervals import Slopes, in_pieces, misfit, model_error, precision_of, with_zeros
from adr.sysid.fit.least_squares import descend, errors_of, follow, normal_equations
from adr.sysid.fit.objective import FreeParameters, Objective, loss
from adr.sysid.replay import Simulator, errors_at, rmse
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

_SEARCH_WINDOWS, _GENERATIONS = 6, 4
_ROUGH_WINDOWS, _ROUGH_JACOBIANS = 16, 3
_ROUGH_SHARE = 0.4
"""Of each window. Over a short time the error is nearly linear in the parameters."""
_CLOSE_WINDOWS, _CLOSE_JACOBIANS = 24, 3
_MAX_WINDOWS = 200
_LEAVE_OUT_EVERY = 5
_FAITHFUL = 0.3
"""The share of the squared error beyond noise, below which longer windows are tried."""
_LONGER, _AS_FAITHFUL = 4, 1.6
_CAUTION = 24.0
"""The precision of a value that is likely within a fifth of its limits from the nominal one."""
_LAST_DAMPING = 1e-3
"""The last steps stay off what is hardly determined, or the slopes would be another point's."""
_WORTH_CROSSING = 1 / 3
_TICKS = _ROUGH_JACOBIANS + 3 * _CLOSE_JACOBIANS + 12

Progress = Callable[[float], None]
"""Called with the share of the work done. It may raise, to end the fit."""


@dataclass(frozen=True)
class Fit:
    values: Array
    """Of all parameters, in SI units."""
    evidence: Evidence
    rmse_left_out: float | None
    """Of the fit before every fifth window was added, on those. None if there are too few."""
    overfit: float
    """How many times larger that fit's error was on the best of them than on its own."""
    beyond: Array
    """For each parameter: how far past a limit the logs would take it, in unit coordinates."""


def fit(
    simulator: Simulator,
    logs: Sequence[Log],
    unknowns: FreeParameters,
    seed: int,
    progress: Progress,
) -> Fit:
    """Fit the unknowns to logs in which something moves."""
    ticks = itertools.count()

    def tick(size: int = 1) -> None:
        for _ in range(size):
            progress(min(next(ticks) / _TICKS, 1))

    windows = _chosen(logs, simulator, 1)
    moving = [window for window in windows if window.moves.any()]
    left_out = moving[_LEAVE_OUT_EVERY // 2 :: _LEAVE_OUT_EVERY] if len(moving) > 4 else []
    left_in = [window for window in moving if window not in left_out]
    left_in = subsample(left_in, _CLOSE_WINDOWS)
    point = rough_fit(simulator, left_in, unknowns, unknowns.nominal, tick)
    if (elsewhere := _better_basin(simulator, left_in, unknowns, point, seed)) is not None:
        point = rough_fit(simulator, left_in, unknowns, elsewhere)
    problem = Objective.near(point, simulator, unknowns, left_in).forgiving(point)
    problem = _cautious(problem, errors_of(problem, point))
    point = descend(problem, point, _CLOSE_JACOBIANS, lambda: tick(3))
    seen, unseen = (errors_at(simulator, w, unknowns.values(point)) for w in (left_in, left_out))

    problem = replace(problem, windows=windows).forgiving(point)
    errors, pieces = errors_of(problem, point), 1
    tick(2)
    if misfit(errors, problem.joints) < _FAITHFUL:
        longer = replace(problem, windows=_chosen(logs, simulator, _LONGER), pardons=None)
        if longer.windows and (further := _if_as_faithful(longer, point, problem.scale)):
            (problem, point, errors), pieces = further, _LONGER
    problem = _cautious(problem, errors)
    tick(4)
    slopes = Slopes.at(point, problem, errors)
    point, errors = follow(problem, point, errors, slopes.central, _LAST_DAMPING)
    progress(1)
    precision = precision_of(*in_pieces(errors, slopes, pieces, problem.joints), problem)
    past, saved = _pressure(problem, point, errors, slopes)
    precision = with_zeros(precision, np.abs(past) * (unknowns.values(point)[unknowns.free] == 0))
    beyond = np.zeros(len(unknowns.space))
    beyond[unknowns.free] = past * (saved > _WORTH_CROSSING)
    return Fit(
        unknowns.values(point),
        _evidence(unknowns, point, precision, errors, slopes),
        rmse_left_out=rmse(unseen) if left_out else None,
        overfit=min(rmse([each]) for each in unseen) / max(rmse(seen), 1e-9) if left_out else 1,
        beyond=beyond,
    )


def _cautious(problem: Objective, errors: Sequence[Array]) -> Objective:
    return replace(problem, caution=_CAUTION * model_error(errors, problem.joints))


def _chosen(logs: Sequence[Log], simulator: Simulator, times: int) -> list[Window]:
    """Windows at rest show what friction holds, and may be as many as those with motion."""
    windows = cut_windows(logs, simulator, times * WINDOW)
    moving = subsample([each for each in windows if each.moves.any()], _MAX_WINDOWS // times)
    return moving + subsample([each for each in windows if not each.moves.any()], len(moving))


def _if_as_faithful(
    longer: Objective, point: Array, scale: float
) -> tuple[Objective, Array, list[Array]] | None:
    """Longer windows tell far more, where the model leaves nothing but noise in them too."""
    point = descend(longer.forgiving(point), point, 1, lambda: None)
    longer = longer.restarted(point).forgiving(point)
    return (
        (longer, point, errors_of(longer, point)) if longer.scale < _AS_FAITHFUL * scale else None
    )


def rough_fit(
    simulator: Simulator,
    windows: Sequence[Window],
    unknowns: FreeParameters,
    point: Array,
    tick: Callable[[], None] = lambda: None,
) -> Array:
    few = [window.head(_ROUGH_SHARE) for window in subsample(windows, _ROUGH_WINDOWS)]
    return descend(Objective.near(point, simulator, unknowns, few), point, _ROUGH_JACOBIANS, tick)


def _better_basin(
    simulator: Simulator,
    windows: Sequence[Window],
    unknowns: FreeParameters,
    point: Array,
    seed: int,
) -> Array | None:
    """Search the whole limits, since at the nominal values the robot may not even have moved."""
    few = [window.head(_ROUGH_SHARE) for window in subsample(windows, _SEARCH_WINDOWS)]
    problem = Objective.near(point, simulator, unknowns, few)

    def cost(points: Array) -> Array:
        return loss(problem.errors(points)) + (points - unknowns.nominal) ** 2 @ unknowns.pull

    best = next(itertools.islice(search(cost, point, seed), _GENERATIONS - 1, None))
    return None if np.allclose(best, point) else best


def _evidence(
    unknowns: FreeParameters,
    point: Array,
    precision: Array,
    errors: Sequence[Array],
    slopes: Slopes,
) -> Evidence:
    """Take the priors' pull out again, so that they count once however many fits there are."""
    curvature, gradient = normal_equations(errors, slopes.central)
    inside = (point > 0) & (point < 1)
    weak = np.diag(np.full(len(point), unknowns.pull.min()))
    release = np.zeros(len(point))
    if np.isfinite(unknowns.space.prior[unknowns.free]).any():
        block = np.ix_(inside, inside)
        release[inside] = -np.linalg.solve((curvature + weak)[block], gradient[inside])
    slope = unknowns.slope(point)
    return Evidence(
        list(itertools.compress(unknowns.space.names, unknowns.free)),
        (unknowns.values(point)[unknowns.free] + slope * release).tolist(),
        (precision / np.outer(slope, slope)).tolist(),
        fitted=True,
    )


def _pressure(problem: Objective, point: Array, errors: Sequence[Array], slopes: Slopes) -> Array:
    """Free each limit in turn. Return how far past it the fit goes, and the share of loss saved."""
    curvature, gradient = normal_equations(errors, slopes.central)
    curvature += np.diag(problem.pull)
    inside, pressure = (point > 0) & (point < 1), np.zeros((2, len(point)))
    for axis in np.flatnonzero(~inside):
        loose = np.r_[axis, np.flatnonzero(inside)]
        step = -np.linalg.solve(curvature[np.ix_(loose, loose)], gradient[loose])
        if step[0] * (point[axis] - 0.5) > 0:
            pressure[:, axis] = step[0], -step @ gradient[loose] / loss(errors)
    return pressure
