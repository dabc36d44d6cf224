"""Scores and films a run's policy at fixed parameter values, in either engine."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from adr.config import Config, with_fixed_values
from adr.core.arrays import Indices
from adr.core.errors import InputError
from adr.core.status import Forecast, Status
from adr.estimation.forecast import ATTEMPTS, Forecaster
from adr.estimation.ledger import Ledger
from adr.estimation.stored_measurement import StoredMeasurement
from adr.policy.network import PolicyNetwork
from adr.rl.environments import ROBOTS_PER_WORKER
from adr.rl.forecast_trials import run_trials
from adr.rl.sampler import run_episodes
from adr.sim.engines.protocol import EngineName
from adr.sim.model.names import unmet_needs
from adr.sim.model.physics import Model
from adr.tasks.environment import Environment
from adr.tasks.task import Task

_SWEEP_POINTS = 9
_FRAME_SECONDS = 0.04


@dataclass(frozen=True)
class Score:
    success_rate: float
    low: float
    high: float
    """`low` to `high` is the exact (Clopper-Pearson) 95% interval."""
    episodes: int


class Evaluation:
    """Runs episodes without exploration, with each parameter at its center unless `at` has it.

    Every score has the same seeds, so that two differ by their values or their engine alone.
    """

    def __init__(
        self,
        config: Config,
        policy: PolicyNetwork,
        status: Status,
        at: Mapping[str, float],
        engine: EngineName,
        renderer: EngineName = "pybullet",
    ) -> None:
        self._config = config
        self._policy = policy
        self._status = status
        self._engine, self._renderer = engine, renderer
        centers = {name: parameter.center for name, parameter in status.parameters.items()}
        self.values = centers | dict(at)
        self._task, simulation = config.require_task("an evaluation")
        if renderer != "pybullet" and simulation.model.rig.camera is None:
            raise InputError("--renderer is for a task with a camera, and this run's has none.")
        self._varied = simulation.model
        self._model = with_fixed_values(self._varied, self.values)
        # A parameter that is 0 for now may leave others idle. A value that was asked for may not.
        for fault in unmet_needs(self._model):
            if any(fault.startswith(f"parameters.{name}:") for name in at.keys() - centers.keys()):
                raise InputError(fault.removeprefix("parameters."))

    def score(self, episodes: int, model: Model | None = None) -> Score:
        setting = (self._task, model or self._model, self._policy, self._engine)
        return score(*setting, episodes, self._config.seed, self._renderer)

    def sweep(self, name: str, episodes: int) -> Iterator[tuple[float, Score]]:
        """Score even steps from one limit of a parameter to the other."""
        space = self._varied.space
        index = space.index(name)
        for unit in np.linspace(0, 1, _SWEEP_POINTS):
            value = float(space.from_unit(np.full(len(space), unit))[index])
            yield (
                value,
                self.score(episodes, with_fixed_values(self._varied, self.values | {name: value})),
            )

    def forecast(
        self, measurements: Sequence[StoredMeasurement], attempts: Sequence[int]
    ) -> Forecast | None:
        """Make it anew, for the saved policy."""
        ledger = Ledger(self._config.space, measurements)
        trials = run_trials(self._config, self._policy, ledger.belief, self._status.steps)
        return Forecaster(trials).forecast(ledger.reports(), attempts or ATTEMPTS)

    def animation(self) -> bytes:
        """Return the first episode as a GIF, in real time."""
        from PIL import Image

        from adr.sim.engines.bullet.animation import Snapshot, render_animation

        snapshots: list[Snapshot] = []
        times: list[float] = []

        def note() -> None:
            truth = environment.truth()
            target = self._task.target(truth)[0] if hasattr(self._task, "target") else None
            snapshots.append(Snapshot(truth.position[0], environment.world.bodies()[0], target))
            times.append(truth.time[0])

        with closing(
            Environment(self._task, self._model, 1, self._engine, self._renderer)
        ) as environment:
            run_episodes(
                environment,
                self._policy,
                np.empty((1, 0)),
                _seeds(self._config.seed, 1).tolist(),
                note,
            )
        seconds = max(_FRAME_SECONDS, round(times[0], 2))
        shown = np.searchsorted(times, np.arange(times[0], times[-1] + 1e-9, seconds) - 2e-9)
        first, *others = map(
            Image.fromarray, render_animation(self._model.rig, [snapshots[i] for i in shown])
        )
        content = io.BytesIO()
        first.save(
            content, "GIF", append_images=others, save_all=True, duration=1000 * seconds, loop=0
        )
        return content.getvalue()


def score(
    task: Task,
    model: Model,
    policy: PolicyNetwork,
    engine: EngineName,
    episodes: int,
    seed: int,
    renderer: EngineName = "pybullet",
) -> Score:
    """Score a policy on a model without parameters."""
    batches = math.ceil(episodes / ROBOTS_PER_WORKER)
    robots = math.ceil(episodes / batches)
    with closing(Environment(task, model, robots, engine, renderer)) as environment:
        outcomes = [
            run_episodes(environment, policy, np.empty((robots, 0)), seeds.tolist())
            for seeds in _seeds(seed, batches * robots).reshape(batches, robots)
        ]
    wins = int(np.concatenate(outcomes)[:episodes].sum())
    losses = episodes - wins
    return Score(
        success_rate=wins / episodes,
        low=float(betaincinv(wins, losses + 1, 0.025)) if wins else 0.0,
        high=float(betaincinv(wins + 1, losses, 0.975)) if losses else 1.0,
        episodes=episodes,
    )


def _seeds(seed: int, count: int) -> Indices:
    return np.random.default_rng(seed).integers(2**32, size=count)
