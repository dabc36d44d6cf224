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

_LATE_AFTER = 5  # In typical rollouts, each taken to last at least a second
_STUCK_AFTER = 60  # In typical rollouts, too
_MAX_POLICY_LAG = 8  # In updates. PPO cannot learn from an older policy's rollout.
_MAX_DEATHS_PER_WORKER = 3  # This many in a row mean that the cause lies in the task.

_log = logging.getLogger(__name__)


class RemoteWorker(Protocol):
    """A handle to a `Sampler` in another process."""

    def start(self, seed: Sequence[int]) -> Future[Any]:
        """Ask how many assignments it needs, which it answers once it has a place to run."""

    def collect(self, policies: RolloutPolicies, assignments: list[Assignment], /) -> Future[Any]:
        """Ask for a `RolloutBatch`."""

    def result_of(self, call: Future[Any]) -> Any:
        """Return a finished call's result, or raise `ProcessDiedError` if the worker is gone."""

    def stop(self) -> None: ...


WorkerFactory = Callable[[Config], RemoteWorker]


@dataclass(eq=False)
class _Slot:
    """A worker of the pool, with its pending call and the episodes that it holds."""

    worker: RemoteWorker
    call: Future[Any]
    asked_at: float | None = None  # None while it waits for a CPU, or starts
    policy_version: int = 0
    episode_ids: set[int] = field(default_factory=set)

    def is_due(self, stuck_before: float) -> bool:
        return self.call.done() or (self.asked_at is not None and self.asked_at < stuck_before)


@dataclass
class WorkerPool:
    """A fixed number of remote workers that collect asynchronously. A dead one is replaced."""

    cluster: Future[WorkerFactory]
    config: Config
    size: int
    endpoint: Endpoint
    seed: Sequence[int]
    hooks: TrainingHooks

    def __post_init__(self) -> None:
        self._seeds = ([*self.seed, number] for number in itertools.count(1))
        self._slots: list[_Slot] = []
        self._durations = deque([1.0], maxlen=9)
        self._policies: RolloutPolicies | None = None
        self._policy_version = self._deaths = 0

    @property
    def active_count(self) -> int:
        return sum(slot.asked_at is not None for slot in self._slots)

    def next_batch(self, policies: RolloutPolicies) -> RolloutBatch | None:
        """Return the batch that has waited longest, or none if no worker is about to deliver."""
        if policies is not self._policies:
            self._policies = policies
            self._policy_version += 1
        while self.cluster.done():
            while len(self._slots) < self.size:
                worker = self.cluster.result()(self.config)
                self._slots.append(_Slot(worker, worker.start(next(self._seeds))))
            typical = max(statistics.median(self._durations), 1)
            stuck_before = time.monotonic() - _STUCK_AFTER * typical
            if due := [slot for slot in self._slots if slot.is_due(stuck_before)]:
                if batch := self._receive(due[0], policies):
                    return batch
                continue
            times = [slot.asked_at for slot in self._slots if slot.asked_at]
            timeout = max(times) + _LATE_AFTER * typical - time.monotonic() if times else 0
            if timeout <= 0:
                break
            wait([slot.call for slot in self._slots], timeout, FIRST_COMPLETED)
        return None

    def close(self) -> None:
        while self._slots:
            self._stop(self._slots.pop())

    def _receive(self, slot: _Slot, policies: RolloutPolicies) -> RolloutBatch | None:
        """Take a worker's answer, and ask for its next rollout at once."""
        self._slots.remove(slot)
        try:
            if not slot.call.done():
                raise ProcessDiedError("it stopped answering")
            answer = slot.worker.result_of(slot.call)
        except ProcessDiedError as error:
            self._remove_dead(slot, error)
            return None
        if (asked_at := slot.asked_at) is None:
            self._ask(slot, policies, assignments_needed=answer)
            self.hooks.on_worker_count(self.active_count)
            _log.info("Workers at work: %d of %d.", self.active_count, self.size)
            return None
        batch: RolloutBatch = answer
        policy_lag = self._policy_version - slot.policy_version
        self._ask(slot, policies, batch.assignments_needed)
        slot.episode_ids -= {result.id for result in batch.results}
        self._durations.append(time.monotonic() - asked_at)
        self._deaths = 0
        if policy_lag > _MAX_POLICY_LAG:
            self.endpoint.report(batch.results)
            return None
        return batch

    def _ask(self, slot: _Slot, policies: RolloutPolicies, assignments_needed: int) -> None:
        assignments = assign(self.endpoint, assignments_needed)
        slot.episode_ids |= {assignment.id for assignment in assignments}
        slot.call = slot.worker.collect(policies, assignments)
        slot.asked_at = time.monotonic()
        slot.policy_version = self._policy_version
        self._slots.append(slot)

    def _stop(self, slot: _Slot) -> None:
        slot.worker.stop()
        self.endpoint.abandon(slot.episode_ids)
        self.hooks.on_worker_count(self.active_count)

    def _remove_dead(self, slot: _Slot, error: ProcessDiedError) -> None:
        self._stop(slot)
        self.hooks.on_death("worker")
        self._deaths += 1
        if self._deaths >= _MAX_DEATHS_PER_WORKER * self.size:
            raise AdrError(
                f"{self._deaths} workers died without a rollout in between, and the run was saved "
                f"and stopped. The last: {error}."
            ) from None
        _log.warning(
            f"A worker is lost, and its {len(slot.episode_ids)} episodes count for nothing: "
            f"{error}. Another takes its place once a CPU is free. "
            f"Workers at work: {self.active_count} of {self.size}."
        )


def assign(endpoint: Endpoint, count: int) -> list[Assignment]:
    """Return assignments, or none while the disk is full. Robots then repeat their values."""
    try:
        return endpoint.assign(count)
    except DiskFullError:
        return []
