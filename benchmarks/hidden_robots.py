"""The robots of the transfer benchmark, which no trainer sees, and how a policy is scored there."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import qmc

import adr
from adr.policy.network import PolicyNetwork
from adr.rl.sampler import run_episodes
from adr.robot import commands, program
from adr.robot.stand_in import StandIn, hidden_model
from adr.sim.model.physics import Model
from adr.tasks.environment import Environment

ROBOTS, EPISODES, LOG_SECONDS, DRIFT = 8, 64, 30, 0.15
_SEED = 1


@dataclass(frozen=True)
class HiddenRobot:
    """One robot of a task, with values that no trainer sees."""

    task: str
    number: int

    @property
    def values(self) -> dict[str, float]:
        """Each eight are a Latin hypercube: they cover every eighth of every parameter's limits."""
        space, (cube, row) = adr.load_config(self.task).space, divmod(self.number, ROBOTS)
        sampler = qmc.LatinHypercube(len(space), rng=np.random.default_rng([_SEED, cube]))
        return space.named(space.from_unit(sampler.random(ROBOTS)[row]))

    def model(self, drift_seed: int | None = None) -> Model:
        """A drift takes each value up or down by 15%, also beyond its limits."""
        model = hidden_model(adr.load_config(self.task), values := self.values)
        if drift_seed is None:
            return model
        rng = np.random.default_rng([_SEED, self.number, drift_seed])
        drifted = {
            name: value * (1 + rng.choice([-DRIFT, DRIFT])) for name, value in values.items()
        }
        return replace(model, fixed=model.fixed | drifted)

    def outbox(self, seed: int, folder: Path) -> adr.Outbox:
        """Return one with the log that `adr robot` would send."""
        config, outbox = adr.load_config(self.task), adr.Outbox(folder)
        hardware = StandIn(config, self.values, 1000 * self.number + seed)
        program.record(hardware, commands.sweep(config, LOG_SECONDS), outbox)
        return outbox

    def episodes(
        self, policy: PolicyNetwork, count: int = EPISODES, drift_seed: int | None = None
    ) -> np.ndarray:
        """Tell which succeed. It is the stand-in, many at a time."""
        task, model = adr.load_config(self.task).task, self.model(drift_seed)
        seeds = np.random.default_rng([_SEED, self.number]).integers(2**32, size=count)
        with closing(Environment(task, model, count, "mujoco")) as environment:
            return run_episodes(environment, policy, np.empty((count, 0)), seeds.tolist())

    def scores(self, policy: PolicyNetwork, seed: int) -> list[float]:
        """Return the success as measured, and after the drift."""
        return [float(self.episodes(policy, drift_seed=drift).mean()) for drift in (None, seed)]
