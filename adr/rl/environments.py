"""Makes a config's environment, and a sampler in it."""

from collections.abc import Sequence

from adr.config import Config
from adr.rl.sampler import Sampler
from adr.sim.model.rig import EngineName
from adr.tasks.environment import Environment

ROBOTS_PER_WORKER = 64


def make_environment(config: Config, robots: int, engine: EngineName | None = None) -> Environment:
    task, simulation = config.require_task("running episodes")
    success_return = config.adaptation.success_return
    return Environment(task, simulation.model, robots, engine, success_return=success_return)


def make_sampler(config: Config, seed: Sequence[int]) -> Sampler:
    return Sampler(make_environment(config, ROBOTS_PER_WORKER), config.space, seed)
