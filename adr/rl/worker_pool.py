"""Keeps remote workers busy while they come, go, die and lag. It knows nothing of Ray."""

import itertools
import logging
import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, Protocol

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.core.episodes import Assignment
from adr.core.errors import AdrError, DiskFullError, ProcessDiedError
from adr.rl.hooks import TrainingHooks
from adr.rl.learner_config import RolloutPolicies
from adr.rl.sampler import RolloutBatch

_LATE, _STUCK = 5, 60
"""In usual rollouts, each taken to last at least a second."""
_STALE_UPDATES = 8
_FRUITLESS_DEATHS = 3
"""For each worker asked for, in a row, before the cause is taken to lie in the task."""

_log = logging.getLogger(__name__)


class RemoteWorker(Protocol):
    def start(self, seed: Sequence[int]) -> Future[Any]:
        """Ask how many assignments it wants, which it answers once it has a place to run."""

    def collect(
        self,
        players: RolloutPolicies,
        assignments: list[Assignment],
    ) -> Future[Any]: ...

    def answer(self, call: Future[Any]) -> Any:
        """Return a finished call's result, or raise `ProcessDiedError` if the worker is gone."""

    def dismiss(self) -> None: ...


WorkerFactory = Callable[[Config], RemoteWorker]


@dataclass(eq=False)
class _Place:
    worker: RemoteWorker
    call: Future[Any]
    since: float | None = None
    """When its rollout was asked for. None while it waits for a CPU, or starts."""
    update: int = 0
    ids: set[int] = field(default_factory=set)


class WorkerPool:
    def __init__(
        self,
        hire: Future[WorkerFactory],
        config: Config,
        size: int,
        endpoint: Endpoint,
        seed: Sequence[int],
        hooks: TrainingHooks,
    ) -> None:
        """`hire` is done once there is a cluster."""
        self._hire, self._size, self._endpoint, self._hooks = hire, size, endpoint, hooks
        self._config = config
        self._seeds = ([*seed, number] for number in itertools.count(1))
        self._places: list[_Place] = []
        self._durations = deque([1.0], maxlen=9)
        self._players: RolloutPolicies | None = None
        self._update = self._deaths = 0

    @property
    def at_work(self) -> int:
        return sum(place.since is not None for place in self._places)

    def take(self, players: RolloutPolicies) -> RolloutBatch | None:
        """Return the harvest that has waited longest, or none if no worker is about to deliver."""
        self._update, self._players = self._update + (players is not self._players), players
        while self._hire.done():
            while len(self._places) < self._size:
                worker = self._hire.result()(self._config)
                self._places.append(_Place(worker, worker.start(next(self._seeds))))
            usual = max(statistics.median(self._durations), 1)
            if (place := self._next_due(time.monotonic() - _STUCK * usual)) is None:
                latest = max((each.since for each in self._places if each.since), default=None)
                if latest is None or (patience := latest + _LATE * usual - time.monotonic()) <= 0:
                    break
                wait([each.call for each in self._places], patience, FIRST_COMPLETED)
            elif (harvest := self._attend(place, players)) is not None:
                return harvest
        return None

    def close(self) -> None:
        while self._places:
            self._dismiss(self._places.pop())

    def _next_due(self, stuck_before: float) -> _Place | None:
        due = (p for p in self._places if p.call.done() or (p.since and p.since < stuck_before))
        return next(due, None)

    def _attend(self, place: _Place, players: RolloutPolicies) -> RolloutBatch | None:
        """Take a worker's answer, and give it more to do at once."""
        self._places.remove(place)
        try:
            if not place.call.done():
                raise ProcessDiedError("it stopped answering")
            answer = place.worker.answer(place.call)
        except ProcessDiedError as error:
            self._bury(place, error)
            return None
        since, age = place.since, self._update - place.update
        assignments = assign(self._endpoint, answer if since is None else answer.wanted)
        place.ids.update(each.id for each in assignments)
        place.call = place.worker.collect(players, assignments)
        place.since, place.update = time.monotonic(), self._update
        self._places.append(place)
        if since is None:
            self._hooks.on_worker_count(self.at_work)
            _log.info("Workers at work: %d of %d.", self.at_work, self._size)
            return None
        harvest: RolloutBatch = answer
        place.ids.difference_update(result.id for result in harvest.results)
        self._durations.append(place.since - since)
        self._deaths = 0
        if age > _STALE_UPDATES:  # PPO cannot learn from so old a policy.
            self._endpoint.report(harvest.results)
            return None
        return harvest

    def _dismiss(self, place: _Place) -> None:
        place.worker.dismiss()
        self._endpoint.abandon(place.ids)
        self._hooks.on_worker_count(self.at_work)

    def _bury(self, place: _Place, error: ProcessDiedError) -> None:
        self._dismiss(place)
        self._hooks.on_death("worker")
        self._deaths += 1
        if self._deaths >= _FRUITLESS_DEATHS * self._size:
            raise AdrError(
                f"{self._deaths} workers died without a rollout in between, and the run was saved "
                f"and stopped. The last: {error}."
            ) from None
        _log.warning(
            "A worker is lost, and its %d episodes count for nothing: %s. Another takes its place "
            "once a CPU is free. Workers at work: %d of %d.",
            *(len(place.ids), error, self.at_work, self._size),
        )


def assign(endpoint: Endpoint, count: int) -> list[Assignment]:
    """Without assignments robots repeat their values, and so a full disk does not stop them."""
    try:
        return endpoint.assign(count)
    except DiskFullError:
        return []
