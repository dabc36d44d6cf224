"""Keeps a number of remote workers, while they come, go, die and lag. It knows nothing of Ray."""

import itertools
import logging
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from adr.core.episodes import AssignmentArrays, EpisodeResult
from adr.core.errors import AdrError, ProcessDiedError
from adr.rl.remote import Actors, Reference, RemoteWorker, RolloutSummary
from adr.rl.training_report import TrainingReport

_UNTIMED_ROLLOUT_SECONDS = 10  # Until the first has come. A camera's frames take that long.
_LATE_AFTER = 5  # In typical rollouts, each taken to last at least a second
_STUCK_AFTER = 60  # In typical rollouts, too
_MAX_DEATHS_PER_WORKER = 3  # This many in a row mean that the cause lies in the task.
_TIMED_ROLLOUTS = 31

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    """A finished rollout, and the version of the policy that acted in it."""

    rollout: Reference
    results: list[EpisodeResult]  # Of the episodes that ended in it
    policy_version: int


@dataclass(eq=False)
class _Slot:
    """A worker of the pool, with its last call and the episodes that it holds."""

    worker: RemoteWorker
    call: Future[Any]
    asked_at: float = 0.0
    rollout: Reference = None
    policy_version: int = 0
    assignments_needed: int = 0
    episode_ids: set[int] = field(default_factory=set)


class WorkerPool:
    """Remote workers, each of which is starting, idle or collecting. A dead one is replaced."""

    def __init__(
        self, actors: Actors, size: int, seed: Sequence[int], clock: Callable[[], float]
    ) -> None:
        self._actors = actors
        self._size = size
        self._seeds = ([*seed, number] for number in itertools.count(1))
        self._clock = clock
        self._starting: list[_Slot] = []  # They may be waiting for a CPU.
        # Last in, first out: if all took turns, their episodes would span many more updates.
        self._idle: list[_Slot] = []
        self._collecting: list[_Slot] = []
        self._durations: deque[float] = deque(maxlen=_TIMED_ROLLOUTS)
        self._deaths = 0

    @property
    def started_count(self) -> int:
        return len(self._idle) + len(self._collecting)

    @property
    def idle_count(self) -> int:
        return len(self._idle)

    def punctual_count(self) -> int:
        """Return how many are collecting, without those that are late."""
        late_before = self._rollouts_ago(_LATE_AFTER)
        return sum(slot.asked_at >= late_before for slot in self._collecting)

    def rollout_seconds(self) -> float:
        """Return the time of a typical rollout, or 0 before the first."""
        return statistics.median(self._durations or [0])

    def pending_calls(self) -> list[Future[Any]]:
        return [slot.call for slot in self._starting + self._collecting]

    def assignments_needed(self) -> int:
        """Return how many the next idle worker needs."""
        return self._idle[-1].assignments_needed

    def collect(self, policies: Reference, version: int, assignments: AssignmentArrays) -> None:
        """Set the next idle worker to work."""
        slot = self._idle.pop()
        slot.episode_ids.update(assignments.ids.tolist())
        slot.call, slot.rollout = slot.worker.collect(policies, assignments)
        slot.asked_at, slot.policy_version = self._clock(), version
        self._collecting.append(slot)

    def receive(self, report: TrainingReport) -> list[Delivery]:
        """Take the answers that have come. Episodes and deaths go into the report."""
        stuck_before = self._rollouts_ago(_STUCK_AFTER)
        for slot in [slot for slot in self._starting if slot.call.done()]:
            self._starting.remove(slot)
            if (needed := self._answer(slot, report)) is not None:
                slot.assignments_needed = needed
                self._idle.insert(0, slot)
                _log.info("Workers at work: %d of %d.", self.started_count, self._size)
        deliveries = []
        for slot in list(self._collecting):
            if slot.call.done() or slot.asked_at < stuck_before:
                self._collecting.remove(slot)
                if (summary := self._answer(slot, report)) is not None:
                    deliveries.append(self._deliver(slot, summary, report))
        for slot in self._idle:
            if slot.asked_at < stuck_before:  # Its episodes would tell of a policy that is gone.
                report.abandoned += slot.episode_ids
                slot.episode_ids.clear()
        while len(self._starting) + self.started_count < self._size:
            worker = self._actors.worker()
            self._starting.append(_Slot(worker, worker.start(next(self._seeds))))
        return deliveries

    def stop_workers(self, report: TrainingReport) -> None:
        """End them all. The next `receive` starts new ones."""
        for slot in (*self._starting, *self._idle, *self._collecting):
            slot.worker.stop()
            report.abandoned += slot.episode_ids
        self._starting, self._idle, self._collecting = [], [], []

    def _rollouts_ago(self, count: int) -> float:
        return self._clock() - count * max(self.rollout_seconds() or _UNTIMED_ROLLOUT_SECONDS, 1)

    def _deliver(self, slot: _Slot, summary: RolloutSummary, report: TrainingReport) -> Delivery:
        report.results += [result for result in summary.results if result.id in slot.episode_ids]
        report.worker_seconds += summary.seconds
        self._durations.append(summary.seconds)
        self._deaths = 0
        delivery = Delivery(slot.rollout, summary.results, slot.policy_version)
        slot.rollout = None  # Or an idle worker would keep it in the cluster's memory.
        slot.episode_ids.difference_update(result.id for result in summary.results)
        slot.assignments_needed = summary.assignments_needed
        self._idle.append(slot)
        return delivery

    def _answer(self, slot: _Slot, report: TrainingReport) -> Any:
        """Return the result of a worker's call, or None if the worker is lost."""
        try:
            if not slot.call.done():
                raise ProcessDiedError("it stopped answering")
            return self._actors.result_of(slot.call)
        except ProcessDiedError as error:
            self._remove_dead(slot, error, report)
            return None

    def _remove_dead(self, slot: _Slot, error: ProcessDiedError, report: TrainingReport) -> None:
        slot.worker.stop()
        report.abandoned += slot.episode_ids
        report.deaths.append("worker")
        self._deaths += 1
        if self._deaths >= _MAX_DEATHS_PER_WORKER * self._size:
            raise AdrError(
                f"{self._deaths} workers died without a rollout in between, and the run was saved "
                f"and stopped. The last: {error}."
            ) from None
        _log.warning(
            f"A worker is lost, and its {len(slot.episode_ids)} episodes count for nothing: "
            f"{error}. Another takes its place once a CPU is free. "
            f"Workers at work: {self.started_count} of {self._size}."
        )
