"""Gathers the rollouts of each update."""

import logging
from dataclasses import dataclass

from adr.client.endpoint import Endpoint
from adr.rl.learner_config import RolloutPolicies
from adr.rl.rollout import Rollout
from adr.rl.sampler import RolloutBatch, Sampler
from adr.rl.worker_pool import WorkerPool, assign

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerLimits:
    """How many remote workers a run uses."""

    minimum: int  # The cluster must have room for this many at the start.
    maximum: int


@dataclass
class RolloutCollector:
    """The source of rollouts: the worker pool or, while that delivers none, a local sampler."""

    endpoint: Endpoint
    sampler: Sampler
    pool: WorkerPool | None
    min_batches: int
    _local: bool = True

    def collect(self, policies: RolloutPolicies) -> tuple[Rollout, float]:
        """Collect, and report the episodes. Return the rollout and their success rate."""
        # The number of batches changes only by doubling, since the update compiles anew for each.
        workers = self.pool.active_count if self.pool else 0
        power_of_two = (1 << workers.bit_length()) // 2
        batches = [self._next_batch(policies) for _ in range(max(self.min_batches, power_of_two))]
        results = [result for batch in batches for result in batch.results]
        self.endpoint.report(results)
        success_rate = sum(bool(result.success) for result in results) / max(len(results), 1)
        return Rollout.concatenate([batch.rollout for batch in batches]), success_rate

    def release(self) -> None:
        """Make room for another collector: give up the open episodes, and the pool's CPUs."""
        self.endpoint.abandon(self.sampler.unfinished_ids())
        if self.pool:
            self.pool.close()
        self.sampler.environment.close()

    def _next_batch(self, policies: RolloutPolicies) -> RolloutBatch:
        batch = self.pool.next_batch(policies) if self.pool else None
        if batch and self._local:
            self.endpoint.abandon(self.sampler.unfinished_ids())
            _log.info("Ray's workers have taken over.")
        elif not batch and not self._local:
            _log.warning("No worker delivers. This process collects until one does.")
        self._local = batch is None
        needed = self.sampler.assignments_needed()
        return batch or self.sampler.collect(policies, assign(self.endpoint, needed))
