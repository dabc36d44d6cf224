"""Workers that collect rollouts, wherever they run."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

from adr.config import Config
from adr.endpoint import Endpoint
from adr.episodes import Assignment
from adr.learn.sampler import Harvest, Sampler
from adr.policy import Policy
from adr.sim.world import EngineName
from adr.tasks.environment import Environment

ROBOTS_PER_WORKER = 64

_log = logging.getLogger(__name__)

Assign = Callable[[int], list[Assignment]]


class RemoteWorkers(Protocol):
    def collect(self, policy: Policy, assign: Assign) -> list[Harvest]:
        """Return one harvest per worker. They may come from the policy of the call before."""


def make_environment(config: Config, robots: int, engine: EngineName = "pybullet") -> Environment:
    task, simulation = config.require_task("running episodes")
    return Environment(task, simulation.model, robots, engine)


def make_sampler(config: Config, seed: Sequence[int]) -> Sampler:
    return Sampler(make_environment(config, ROBOTS_PER_WORKER), config.space, seed)


class Workers:
    """Collects in this process, until the remote workers are ready, if any are coming."""

    def __init__(
        self,
        config: Config,
        endpoint: Endpoint,
        seed: Sequence[int],
        count: int,
        coming: Future[RemoteWorkers] | None,
    ) -> None:
        self._endpoint = endpoint
        self._count = count
        self._coming = coming
        self._remote: RemoteWorkers | None = None
        self._environment = make_environment(config, ROBOTS_PER_WORKER)
        self._sampler = Sampler(self._environment, config.space, seed)
        self.shapes, self._wanted = self._sampler.introduce()

    def collect(self, policy: Policy) -> list[Harvest]:
        """Return as many harvests from here as from there, so that the update compiles once."""
        if self._coming is not None and self._coming.done():
            self._remote, self._coming = self._coming.result(), None
            self._endpoint.abandon(self._sampler.unfinished())
            self._environment.close()
            _log.info("Ray's workers have taken over.")
        if self._remote is not None:
            return self._remote.collect(policy, self._endpoint.assign)
        harvests = []
        for _ in range(self._count):
            harvests.append(self._sampler.collect(policy, self._endpoint.assign(self._wanted)))
            self._wanted = harvests[-1].wanted
        return harvests
