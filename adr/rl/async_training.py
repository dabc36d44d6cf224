"""Asynchronous training: workers collect while the learner updates.

This loop handles only references to rollouts. It trades assignments for results in batches, and so
never waits for the controller either.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait

from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays, success_share
from adr.rl.assignment_stock import AssignmentStock
from adr.rl.async_learner import AsyncLearner
from adr.rl.learner_config import EPOCHS, RolloutPolicies
from adr.rl.pace import MIN_ROLLOUTS, Pace, choose_pace
from adr.rl.remote import Actors, Reference
from adr.rl.training_report import TrainingReport
from adr.rl.worker_pool import Delivery, WorkerPool

MAX_POLICY_LAG = 6  # In updates. An older rollout is dropped, and only its episodes count.
_FIRST_PACE = Pace(workers=2 * MIN_ROLLOUTS, rollouts=MIN_ROLLOUTS, epochs=EPOCHS)
_PAUSE_SHARE = 0.015  # Of a rollout's time
_NOTICE_SECONDS = 600

_log = logging.getLogger(__name__)


class AsyncTrainer:
    """Remote workers and a remote learner, which stand by until they are given a checkpoint."""

    def __init__(
        self,
        actors: Actors,
        workers: int,
        parameters: Sequence[str],
        seed: Sequence[int],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._actors = actors
        self._parameters = parameters
        self._clock = clock
        self._pool = WorkerPool(actors, workers, seed, clock)
        self._learner = AsyncLearner(actors, clock)
        self._report = TrainingReport()
        self._pace = _FIRST_PACE
        self._queue: deque[Delivery] = deque()
        self._policies: Reference | None = None  # None while it stands by
        self._version = self._term = 0
        self._stock = AssignmentStock()
        self._noticed_at = -math.inf

    def train_from(self, checkpoint: Mapping[str, Array], term: int) -> None:
        """Take over, unless the learner has been lost since it was reported ready."""
        self._term = term
        if self._learner.is_ready:
            self._learner.load(checkpoint)
            self._version += MAX_POLICY_LAG  # So that no rollout of an earlier term is used.
            self._publish(checkpoint)

    def stand_by(self) -> None:
        self._policies = None
        self._report.abandoned += self._stock.clear()
        self._report.dropped_rollouts += len(self._queue)
        self._queue.clear()

    def supply(self, assignments: AssignmentArrays, wanted: int) -> None:
        """Take the assignments that reports wanted, or none if the controller has none."""
        self._stock.add(assignments, wanted)

    def restart_workers(self) -> None:
        self._pool.stop_workers(self._report)

    def advance(self, seconds: float) -> TrainingReport:
        """Keep the workers and the learner busy for so long, and tell what has happened."""
        deadline = self._clock() + seconds
        self._step()
        while (left := deadline - self._clock()) > 0:
            # Answers that come close together are then served together, which is far cheaper.
            time.sleep(pause := min(_PAUSE_SHARE * self._pool.rollout_seconds(), left))
            if calls := self._pool.pending_calls() + self._learner.pending_calls():
                wait(calls, left - pause, FIRST_COMPLETED)
            else:
                time.sleep(left - pause)
            self._step()
        self._adjust_pace()
        report, self._report = self._report, TrainingReport()
        report.assignments_wanted = self._order_assignments()
        report.term, report.workers = self._term, self._pool.started_count
        report.is_training = self._policies is not None
        report.is_ready = self._is_ready()
        return report

    def _step(self) -> None:
        self._queue += self._pool.receive(self._report)
        checkpoint = self._learner.receive(self._report)
        if self._policies is None or not self._is_ready():
            self.stand_by()
            return
        if checkpoint is not None:
            self._report.checkpoint = checkpoint
            self._publish(checkpoint)
        if not self._learner.pending_calls():
            self._start_update()
        self._start_rollouts()

    def _is_ready(self) -> bool:
        return self._learner.is_ready and bool(self._pool.idle_count or self._pool.punctual_count())

    def _publish(self, checkpoint: Mapping[str, Array]) -> None:
        policies = RolloutPolicies.from_checkpoint(checkpoint, self._parameters)
        self._policies = self._actors.share(policies)
        self._version += 1

    def _start_update(self) -> None:
        oldest = self._version - MAX_POLICY_LAG
        fresh = deque(delivery for delivery in self._queue if delivery.policy_version >= oldest)
        self._report.dropped_rollouts += len(self._queue) - len(fresh)
        self._queue = fresh
        if len(fresh) < self._pace.rollouts:
            return
        batch = [fresh.popleft() for _ in range(self._pace.rollouts)]
        success_rate = success_share([result for delivery in batch for result in delivery.results])
        rollouts = [delivery.rollout for delivery in batch]
        self._learner.update(rollouts, success_rate, self._pace.epochs)
        self._report.lags += [self._version - delivery.policy_version for delivery in batch]

    def _start_rollouts(self) -> None:
        """Set idle workers to work, unless more than the next update is waiting already."""
        if len(self._queue) > self._pace.rollouts:
            return
        pool = self._pool
        for _ in range(min(pool.idle_count, self._pace.workers - pool.punctual_count())):
            needed = pool.assignments_needed()
            if self._stock.should_wait_for(needed):
                return
            pool.collect(self._policies, self._version, self._stock.take(needed))

    def _order_assignments(self) -> int:
        if self._policies is None:
            return 0
        pool = self._pool
        workers = min(self._pace.workers, pool.started_count)
        next_need = pool.assignments_needed() if pool.idle_count else 0
        return self._stock.order(workers, pool.rollout_seconds(), next_need)

    def _adjust_pace(self) -> None:
        workers = self._pool.idle_count + self._pool.punctual_count()
        times = self._pool.rollout_seconds(), self._learner.epoch_seconds()
        if not (workers and all(times)):
            return
        self._pace = choose_pace(workers, *times)
        if self._pace.workers < workers and self._clock() > self._noticed_at + _NOTICE_SECONDS:
            self._noticed_at = self._clock()
            _log.info("The learner keeps up with %d of %d workers.", self._pace.workers, workers)
