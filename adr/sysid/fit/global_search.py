"""The global stage of a fit: CMA-ES looks for a better starting point for least squares."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
import optuna

from adr.core.arrays import Array
from adr.sysid.fit.objective import Objective

_MAX_AXES = 16


def search_globally(objective: Objective, point: Array, seed: int, generations: int) -> Array:
    """Search the whole limits, since at the nominal values the robot may not even have moved."""
    # Many parameters move in groups, such as all friction together.
    names = objective.free_parameters.names
    kinds = [name.rpartition(".")[2] for name in names] if len(names) > _MAX_AXES else names
    members = np.equal.outer([*dict.fromkeys(kinds)], kinds)
    middle = members @ point / members.sum(axis=1)

    def spread(groups: Array) -> Array:
        return np.asarray(np.clip(point + (groups - middle) @ members, 0, 1))

    def cost(groups: Array) -> Array:
        return objective.cost(spread(groups), objective.residuals(spread(groups)))

    return spread(next(itertools.islice(cma_es(cost, middle, seed), generations - 1, None)))


def cma_es(cost: Callable[[Array], Array], start: Array, seed: int) -> Iterator[Array]:
    """Minimize over the unit cube, and yield the best point so far after each generation.

    `cost` scores a whole generation at once, with a point in each row.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    population = 6 + math.floor(3 * math.log(len(start)))
    axes = {str(axis): optuna.distributions.FloatDistribution(0, 1) for axis in range(len(start))}
    study = optuna.create_study(sampler=optuna.samplers.CmaEsSampler(seed=seed, popsize=population))
    # The first trial is `start`, so that the result is never worse than that.
    study.enqueue_trial(dict(zip(axes, start.tolist(), strict=True)))
    while True:
        trials = [study.ask(dict(axes)) for _ in range(population)]
        points = np.array([[trial.params[axis] for axis in axes] for trial in trials])
        for trial, value in zip(trials, cost(points).tolist(), strict=True):
            study.tell(trial, value)
        yield np.array([study.best_params[axis] for axis in axes])
