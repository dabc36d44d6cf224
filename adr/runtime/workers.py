"""Workers that collect rollouts, wherever they run."""

from collections.abc import Callable, Sequence
from typing import Protocol

from adr.config import Config
from adr.episodes import Assignment
from adr.learn.rollout import Shapes
from adr.learn.sampler import Harvest, Sampler
from adr.policy import Policy
from adr.sim.world import EngineName
from adr.tasks.environment import Environment

ROBOTS_PER_WORKER = 64

Assign = Callable[[int], list[Assignment]]


class Workers(Protocol):
    shapes: Shapes

    def collect(self, policy: Policy, assign: Assign) -> list[Harvest]:
        """Return one harvest per worker. They may come from the policy of the call before."""


def make_environment(config: Config, robots: int, engine: EngineName = "pybullet") -> Environment:
    task, simulation = config.require_task("running episodes")
    return Environment(task, simulation.model, robots, engine)


def make_sampler(config: Config, seed: Sequence[int]) -> Sampler:
    return Sampler(make_environment(config, ROBOTS_PER_WORKER), config.space, seed)


class LocalWorker:
    """One worker in this process, for a run without Ray."""

    def __init__(self, config: Config, seed: Sequence[int]) -> None:
        self._sampler = make_sampler(config, seed)
        self.shapes, self._wanted = self._sampler.introduce()

    def collect(self, policy: Policy, assign: Assign) -> list[Harvest]:
        harvest = self._sampler.collect(policy, assign(self._wanted))
        self._wanted = harvest.wanted
        return [harvest]
