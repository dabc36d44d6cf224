"""Gathers the rollouts of an update: from the pool or, while it gives none, in this process."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from adr.config import Config
from adr.endpoint import Endpoint
from adr.learn.sampler import Harvest
from adr.policy import Policy
from adr.runtime.pool import Pool, assign
from adr.runtime.sampling import make_sampler

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Headcount:
    least: int
    """How many workers the cluster must have room for at the start."""
    most: int


class Workers:
    def __init__(
        self,
        config: Config,
        endpoint: Endpoint,
        seed: Sequence[int],
        headcount: Headcount,
        pool: Pool | None,
    ) -> None:
        self._endpoint, self._least, self._pool = endpoint, max(headcount.least, 1), pool
        self._sampler = make_sampler(config, seed)
        self.shapes, self._wanted = self._sampler.introduce()
        self._here = True

    def collect(self, policy: Policy) -> list[Harvest]:
        """Their number changes only by doubling, since the update compiles anew for each."""
        at_work = self._pool.at_work if self._pool else 0
        count = max(self._least, (1 << at_work.bit_length()) // 2)
        return [self._next(policy) for _ in range(count)]

    def _next(self, policy: Policy) -> Harvest:
        if self._pool and (harvest := self._pool.take(policy)) is not None:
            if self._here:
                self._endpoint.abandon(self._sampler.unfinished())
                _log.info("Ray's workers have taken over.")
            self._here = False
            return harvest
        if not self._here:
            _log.warning("No worker delivers. This process collects until one does.")
        self._here = True
        harvest = self._sampler.collect(policy, assign(self._endpoint, self._wanted))
        self._wanted = harvest.wanted
        return harvest
