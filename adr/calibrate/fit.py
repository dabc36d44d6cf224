"""Fits parameters to logs: CMA-ES, then robust least squares, then how sure that is."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from adr.arrays import Array, Mask
from adr.calibrate.descent import MOST_EVALUATIONS, Errors, RobustProblem
from adr.calibrate.replay import Simulator, Window, position_rmse, replay, start_effects
from adr.calibrate.search import GENERATIONS, find_basin
from adr.measurements import Evidence
from adr.parameters import Space

_SEARCH_WINDOWS = 32
_MOST_WINDOWS = 400
_DESCENTS = 2
"""The second has the smaller scale of error that the first one reached."""
_CAUCHY_TUNING = 2.385
"""The usual multiple of the typical error, which costs 5% of efficiency on clean data."""
_LEAST_ERROR = 1e-4
_LEAST_MOTION = 1e-3
_DIVERGED = 1e3

Progress = Callable[[float], None]
"""Called with the share of the work done. It may raise, to end the fit."""


@dataclass(frozen=True)
class Fit:
    evidence: Evidence
    rmse_before: float
    rmse_after: float


def fit(
    simulator: Simulator,
    windows: Sequence[Window],
    space: Space,
    free: Mask,
    seed: int,
    progress: Progress,
) -> Fit:
    """Fit the `free` parameters, with the others at their nominal values."""
    nominal = space.to_unit(space.nominal)
    sampled = _spread_out(_moving(windows), _SEARCH_WINDOWS)
    evaluations = itertools.count()

    def values(points: Array) -> Array:
        unit = np.tile(nominal, (len(points), 1))
        unit[:, free] = points
        return space.from_unit(unit)

    def errors(chosen: Sequence[Window], points: Array) -> list[Array]:
        return [
            np.clip(np.nan_to_num(error, nan=_DIVERGED), -_DIVERGED, _DIVERGED)
            for error in replay(simulator, chosen, values(points))
        ]

    def errors_beyond_start(chosen: Sequence[Window], near: Array) -> Errors:
        """Forgive whatever a slightly different start state would explain.

        A start velocity is itself an estimate, biased where the command jumps, and the
        parameters would otherwise bend to make up for it.
        """
        effects = start_effects(simulator, chosen, values(near[None])[0])
        return lambda points: [
            error - error @ shapes.T @ shapes
            for error, shapes in zip(errors(chosen, points), effects, strict=True)
        ]

    def tick() -> None:
        progress(next(evaluations) / (GENERATIONS + 1 + _DESCENTS * MOST_EVALUATIONS))

    def search_cost(points: Array) -> Array:
        tick()
        # The logarithm keeps disturbed windows from counting for much, at any scale of error.
        floors = [[(0.05 * window.motion) ** 2 + _LEAST_ERROR**2] for window in sampled]
        squares = np.array([np.mean(error**2, axis=1) for error in errors(sampled, points)])
        cost: Array = np.log(squares + floors).sum(axis=0)
        return cost

    point = find_basin(search_cost, nominal[free], seed)
    for _ in range(_DESCENTS):
        left_over = errors_beyond_start(sampled, point)(point[None])
        typical = np.median([np.sqrt(np.mean(error**2)) for error in left_over])
        problem = RobustProblem(
            errors_beyond_start(_spread_out(windows, _MOST_WINDOWS), point),
            scale=_CAUCHY_TUNING * max(float(typical), _LEAST_ERROR),
        )
        point = problem.descend(point, nominal[free], tick)

    best = values(point[None])[0]
    slope = space.slope(best)[free]
    precision = problem.precision(point) / np.outer(slope, slope)
    if max(window.motion for window in windows) < _LEAST_MOTION:
        precision[:] = 0  # What little the sensor shows is its own noise.
    names = list(itertools.compress(space.names, free))
    return Fit(
        Evidence(names, best[free].tolist(), precision.tolist()),
        rmse_before=position_rmse(simulator, windows, space.nominal),
        rmse_after=position_rmse(simulator, windows, best),
    )


def _moving(windows: Sequence[Window]) -> list[Window]:
    """Leave out the windows at rest, which most values fit equally well."""
    enough = 0.1 * np.percentile([window.motion for window in windows], 95)
    return [window for window in windows if window.motion >= enough]


def _spread_out(windows: Sequence[Window], most: int) -> list[Window]:
    picks = np.linspace(0, len(windows) - 1, min(most, len(windows)))
    return [windows[round(pick)] for pick in picks]
