"""Scores a run's policy at fixed parameter values, in either engine."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from adr.config import Config, with_fixed_values
from adr.core.arrays import Indices
from adr.core.errors import InputError
from adr.core.status import Forecast
from adr.estimation.forecast import ATTEMPTS, Forecaster
from adr.estimation.ledger import Ledger
from adr.policy.network import Network
from adr.rl.environments import ROBOTS_PER_WORKER
from adr.rl.forecast_trials import run_trials
from adr.rl.sampler import run_episodes
from adr.sim.model.names import unmet_needs
from adr.sim.model.physics import Model
from adr.sim.model.rig import EngineName
from adr.tasks.environment import Environment

_SWEEP_POINTS = 9


@dataclass(frozen=True)
class Score:
    """A success rate, with its exact (Clopper-Pearson) 95% interval."""

    success_rate: float
    low: float
    high: float
    episodes: int


@dataclass
class Evaluation:
    """A policy without exploration, with each parameter at its center unless it is overridden.

    Every score has the same seeds, so that two differ by their values or their engine alone.
    """

    config: Config
    policy: Network
    centers: Mapping[str, float]
    overrides: Mapping[str, float]
    engine: EngineName
    renderer: EngineName

    def __post_init__(self) -> None:
        for name in self.overrides:
            self._refuse_custom(name)
        custom = self.config.custom_names
        centers = {name: center for name, center in self.centers.items() if name not in custom}
        self.values = centers | dict(self.overrides)
        self.task, self._simulation = self.config.require_task("an evaluation")
        if self.renderer != "pybullet" and self._simulation.model.rig.camera is None:
            raise InputError("--renderer is for a task with a camera, and this run's has none.")
        self.model = with_fixed_values(self._simulation.model, self.values)
        # A parameter that is 0 for now may leave others idle. A value that was asked for may not.
        added = tuple(f"parameters.{name}:" for name in self.overrides.keys() - centers.keys())
        for problem in unmet_needs(self.model):
            if problem.startswith(added):
                raise InputError(problem.removeprefix("parameters."))

    def score(self, episodes: int, model: Model | None = None) -> Score:
        model, seed = model or self.model, self.config.seed
        return score(self.config, model, self.policy, self.engine, episodes, seed, self.renderer)

    def sweep(self, name: str, episodes: int) -> Iterator[tuple[float, Score]]:
        """Score even steps from one limit of a parameter to the other."""
        self._refuse_custom(name)
        space = self._simulation.model.space
        for unit in np.linspace(0, 1, _SWEEP_POINTS):
            value = float(space.from_unit(np.full(len(space), unit))[space.index(name)])
            model = with_fixed_values(self._simulation.model, self.values | {name: value})
            yield value, self.score(episodes, model)

    def forecast(
        self, ledger: Ledger, step: int, attempts: Sequence[int] | None
    ) -> Forecast | None:
        """Forecast this policy's success on hardware, from new trials."""
        trials = run_trials(self.config, self.policy, ledger.estimate, step)
        return Forecaster(trials).forecast(ledger.real_episodes(), attempts or ATTEMPTS)

    def _refuse_custom(self, name: str) -> None:
        if name in self.config.custom_names:
            raise InputError(f"{name}: your own code applies it, so adr's simulation lacks it.")


def score(
    config: Config,
    model: Model,
    policy: Network,
    engine: EngineName,
    episodes: int,
    seed: int,
    renderer: EngineName = "pybullet",
) -> Score:
    """Score a policy at the config's task, on a model without parameters."""
    task, _ = config.require_task("an evaluation")
    batches = math.ceil(episodes / ROBOTS_PER_WORKER)
    robots = math.ceil(episodes / batches)
    seeds = episode_seeds(seed, batches * robots).reshape(batches, robots).tolist()
    success_return = config.adaptation.success_return
    with closing(Environment(task, model, robots, engine, renderer, success_return)) as environment:
        outcomes = [run_episodes(environment, policy, np.empty((robots, 0)), row) for row in seeds]
    successes = int(np.concatenate(outcomes)[:episodes].sum())
    failures = episodes - successes
    low = float(betaincinv(successes, failures + 1, 0.025)) if successes else 0.0
    high = float(betaincinv(successes + 1, failures, 0.975)) if failures else 1.0
    return Score(successes / episodes, low, high, episodes)


def episode_seeds(seed: int, count: int) -> Indices:
    return np.random.default_rng(seed).integers(2**32, size=count)
