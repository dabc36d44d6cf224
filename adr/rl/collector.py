"""Gathers the rollouts of an update: from the pool or, while it gives none, in this process."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.learner_config import RolloutPolicies
from adr.rl.rollout import Rollout
from adr.rl.sampler import RolloutBatch, Sampler
from adr.rl.worker_pool import WorkerPool, assign

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerLimits:
    least: int
    """How many workers the cluster must have room for at the start."""
    most: int


class RolloutCollector:
    def __init__(
        self,
        config: Config,
        endpoint: Endpoint,
        seed: Sequence[int],
        headcount: WorkerLimits,
        pool: WorkerPool | None,
    ) -> None:
        self._endpoint, self._least, self._pool = endpoint, max(headcount.least, 1), pool
        self._environment = make_environment(config, ROBOTS_PER_WORKER)
        self._sampler = Sampler(self._environment, config.space, seed)
        self.shapes, self._wanted = self._sampler.introduce()
        self._here = True

    def collect(self, players: RolloutPolicies) -> tuple[Rollout, float]:
        """Collect, and report the episodes. Return the rollout and their success rate."""
        # The number of harvests changes only by doubling, since the update compiles anew for each.
        at_work = self._pool.at_work if self._pool else 0
        count = max(self._least, (1 << at_work.bit_length()) // 2)
        harvests = [self._next(players) for _ in range(count)]
        self._endpoint.report(results := [each for harvest in harvests for each in harvest.results])
        success_rate = sum(result.success for result in results) / max(len(results), 1)
        return Rollout.join([harvest.rollout for harvest in harvests]), success_rate

    def close(self) -> None:
        self._environment.close()

    def release(self) -> None:
        """Close, and make room for others: give up the open episodes, and the pool's CPUs."""
        self._endpoint.abandon(self._sampler.unfinished())
        if self._pool:
            self._pool.close()
        self.close()

    def _next(self, players: RolloutPolicies) -> RolloutBatch:
        if self._pool and (harvest := self._pool.take(players)) is not None:
            if self._here:
                self._endpoint.abandon(self._sampler.unfinished())
                _log.info("Ray's workers have taken over.")
            self._here = False
            return harvest
        if not self._here:
            _log.warning("No worker delivers. This process collects until one does.")
        self._here = True
        harvest = self._sampler.collect(players, assign(self._endpoint, self._wanted))
        self._wanted = harvest.wanted
        return harvest
