"""The global stage of a fit: CMA-ES finds the basin that least squares then descends."""

import math
from collections.abc import Callable

import numpy as np
import optuna

from adr.arrays import Array

GENERATIONS = 12


def find_basin(cost: Callable[[Array], Array], start: Array, seed: int) -> Array:
    """Return the cheapest point found in the unit cube. `cost` scores a whole generation."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    population = 6 + math.floor(3 * math.log(len(start)))
    axes = {str(axis): optuna.distributions.FloatDistribution(0, 1) for axis in range(len(start))}
    sampler = optuna.samplers.CmaEsSampler(seed=seed, popsize=population)
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(dict(zip(axes, start.tolist(), strict=True)))
    for generation in range(GENERATIONS + 1):
        # The first trial is `start`, so that the result is never worse than the nominal values.
        trials = [study.ask(dict(axes)) for _ in range(population if generation else 1)]
        points = np.array([[trial.params[axis] for axis in axes] for trial in trials])
        for trial, value in zip(trials, cost(points).tolist(), strict=True):
            study.tell(trial, value)
    return np.array([study.best_params[axis] for axis in axes])
