"""Fits a walk: the windows' starts and the parameters in turn."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.core.progress import Progress
from adr.sim.model.catalogue import SLIDING_FRICTION
from adr.sim.model.names import quantity_of
from adr.sim.model.physics import Model
from adr.sysid.fit.confidence_intervals import regularize
from adr.sysid.fit.least_squares import levenberg_marquardt
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.solution import Solution, solve_finally
from adr.sysid.floating.objective import FloatingObjective
from adr.sysid.floating.profile import Profile

_ROUNDS, _JACOBIANS = 4, 2
_FRICTIONS, _LEAST_FRICTION = 9, 0.05  # How many are tried, from this share of the upper limit
# By how much of the best loss a friction must be worse to be ruled out. An engine's feet creep and
# chatter as no real ones do, and more so at a high friction, so that side takes more.
_RISE_BELOW, _RISE_ABOVE = 0.1, 0.6
_RISE_TO_PREFER = 0.2  # From this on, the best fit is a better guess than the nominal value.


def fit_walk(
    model: Model, objective: FloatingObjective, point: Array, progress: Progress
) -> tuple[FloatingObjective, Solution]:
    """Return the objective with its starts fitted, and the solution."""
    names = objective.free_parameters.names
    frictions = [
        axis for axis, name in enumerate(names) if quantity_of(name, model.rig) is SLIDING_FRICTION
    ]
    objective = objective.with_fitted_starts(point)
    for done in range(_ROUNDS):
        progress((done + 1) / (_ROUNDS + 3))
        objective = objective.with_fitted_starts(point)
        objective = regularize(objective, objective.residuals_at(point))
        if done == 1:  # A friction that is too high has no slope to follow.
            for axis in frictions:
                point[axis] = _friction_profile(objective, point, axis).best
        point = levenberg_marquardt(objective, point, _JACOBIANS)
    progress((_ROUNDS + 1) / (_ROUNDS + 3))

    rest, point, bounds = _set_open_frictions_aside(objective, point, frictions)
    if not len(point):
        return objective, Solution.within_limits(rest.free_parameters, point, bounds)
    solution = solve_finally(rest, point, rest.residuals_at(point), model)
    return objective, replace(solution, evidence=solution.evidence.joined(bounds))


def _friction_profile(objective: FloatingObjective, point: Array, axis: int) -> Profile:
    parameters = objective.free_parameters
    space, column = parameters.space, parameters.space.index(parameters.names[axis])
    low, high = space.parameters[column].limits
    values = np.tile(space.nominal, (_FRICTIONS + 1, 1))
    values[:, column] = low, *np.geomspace(max(low, _LEAST_FRICTION * high), high, _FRICTIONS)
    return Profile.of(objective, point, axis, space.to_unit(values)[:, column])


def _set_open_frictions_aside(
    objective: FloatingObjective, point: Array, frictions: list[int]
) -> tuple[FloatingObjective, Array, Evidence]:
    """Fix those that nothing bounds from above. Return the rest, and what is known of those."""
    parameters = objective.free_parameters
    space, names = parameters.space, parameters.names
    least, is_open = np.zeros(len(point)), np.zeros(len(point), bool)
    guess = parameters.nominal
    for axis in frictions:
        profile = _friction_profile(objective, point, axis)
        is_open[axis] = profile.edge(1, _RISE_ABOVE) is None
        least[axis] = profile.edge(-1, _RISE_BELOW) or 0
        if least[axis] > guess[axis] or profile.edge(1, _RISE_TO_PREFER) is not None:
            guess[axis] = point[axis]
    bounds = space.named(parameters.values(least))
    at_least = {name: bounds[name] for name in np.compress(is_open & (least > 0), names).tolist()}
    values = parameters.values(guess)
    free = parameters.free & ~np.isin(space.names, np.compress(is_open, names))
    rest = FreeParameters(space.with_nominal(np.where(free, space.nominal, values)), free)
    means = [float(values[space.index(name)]) for name in at_least]
    precision = np.zeros((len(means), len(means))).tolist()
    evidence = Evidence([*at_least], means, precision, fitted=True, at_least=at_least)
    return replace(objective, free_parameters=rest), point[~is_open], evidence
