"""Keeps a remote learner, and never waits for it. It knows nothing of Ray."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from adr.core.arrays import Array
from adr.core.errors import ProcessDiedError
from adr.rl.learner_process import TIMEOUT_SECONDS, check_deaths
from adr.rl.remote import Actors, DataLostError, Reference
from adr.rl.training_report import TrainingReport

_LATE_SECONDS = 60  # Long enough to compile an update
_TIMED_UPDATES = 3


class AsyncLearner:
    """A remote learner with at most one call pending. A dead one is replaced by an empty one."""

    def __init__(self, actors: Actors, clock: Callable[[], float]) -> None:
        self._actors = actors
        self._clock = clock
        self._call: Future[Any] | None = None
        self._asked_at = 0.0
        self._has_started = False
        self._size = (0, 0)  # The last update's rollouts and epochs
        self._compiled: set[tuple[int, int]] = set()  # The sizes whose time has no compiling in it
        self._deaths = 0
        self._epoch_seconds: deque[float] = deque(maxlen=_TIMED_UPDATES)
        self._start()

    @property
    def is_ready(self) -> bool:
        """Whether it has started, and is idle or not yet late."""
        is_late = self._call is not None and self._clock() > self._asked_at + _LATE_SECONDS
        return self._has_started and not is_late

    def pending_calls(self) -> list[Future[Any]]:
        return [] if self._call is None else [self._call]

    def epoch_seconds(self) -> float:
        """Return its time for one epoch on one rollout, or 0 while that is unknown.

        It is the best of the last few. A slow pace makes updates rare, and must end with its cause.
        """
        return min(self._epoch_seconds, default=0)

    def load(self, checkpoint: Mapping[str, Array]) -> None:
        """Go on from this checkpoint. A pending update is ignored."""
        self._await(self._learner.load(checkpoint))

    def update(self, rollouts: list[Reference], success_rate: float, epochs: int) -> None:
        self._size = len(rollouts), epochs
        self._await(self._learner.update(rollouts, success_rate, epochs))

    def receive(self, report: TrainingReport) -> Mapping[str, Array] | None:
        """Return a finished update's checkpoint. Its time, or a death, goes into the report."""
        call = self._call
        has_deadline = self._has_started or not self._learner.waits_for_gpu
        is_stuck = has_deadline and self._clock() > self._asked_at + TIMEOUT_SECONDS
        if call is None or not (call.done() or is_stuck):
            return None
        self._call = None
        try:
            if not call.done():
                raise ProcessDiedError("it stopped answering")
            checkpoint: Mapping[str, Array] | None = self._actors.result_of(call)
        except DataLostError:
            report.dropped_rollouts += self._size[0]
            return None
        except ProcessDiedError as error:
            self._replace(error, report)
            return None
        self._has_started = True
        if checkpoint is not None:
            self._deaths = 0
            seconds = self._clock() - self._asked_at  # With the time that its rollouts travel
            report.learner_seconds += seconds
            self._note_time(seconds)
        return checkpoint

    def _start(self) -> None:
        self._learner = self._actors.learner()
        self._has_started = False
        self._compiled.clear()
        self._await(self._learner.start())

    def _await(self, call: Future[Any]) -> None:
        self._call = call
        self._asked_at = self._clock()

    def _note_time(self, seconds: float) -> None:
        rollouts, epochs = self._size
        if self._size in self._compiled:
            self._epoch_seconds.append(seconds / rollouts / epochs)
        self._compiled.add(self._size)

    def _replace(self, error: ProcessDiedError, report: TrainingReport) -> None:
        self._learner.stop()
        report.deaths.append("learner")
        self._deaths += 1
        check_deaths(self._deaths, error)
        self._start()
