"""Runs fits side by side on a Ray cluster, without starving the workers.

Fits take the CPUs that the workers leave. If those are few, they also share the cores of workers,
at the same priority: one fit for every four CPUs of a node, rounded up.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from adr.core.errors import AdrError, ProcessDiedError
from adr.core.measurements import LogFiles
from adr.service.ray import actors
from adr.service.ray.handles import NodeDiedError, result_of

_CPUS_PER_SHARED_FIT = 4
_CHUNK_BYTES = 8 * 2**20
_MAX_WAIT_SECONDS = 30  # For a CPU that was free, and that another job or a lost node has taken
_FIT: Any = ray.remote(actors.Fit)


@dataclass(frozen=True)
class _RunningFit:
    """A fit's actor, and the node whose cores it shares, unless it has a CPU of its own."""

    inputs: tuple[bytes, LogFiles]
    actor: Any
    shared_node: str | None
    asked_at: float
    begun: Future[Any]
    call: Future[Any]

    def lacks_its_cpu(self) -> bool:
        is_late = time.monotonic() > self.asked_at + _MAX_WAIT_SECONDS
        return self.shared_node is None and is_late and not self.begun.done()


class FitScheduler:
    """The fits of a run, which wait in order until there is room for them."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._waiting: dict[int, tuple[bytes, LogFiles]] = {}
        self._running: dict[int, _RunningFit] = {}
        self._spare_cpus = 0
        self._shared_slots: Counter[str] = Counter()  # By node

    @property
    def capacity(self) -> int:
        return max(self._spare_cpus, self._shared_slots.total())

    def set_cpus(self, by_node: Mapping[str, int], free: int) -> None:
        """Take the cluster's CPUs, and the number of those that no job holds."""
        self._shared_slots = Counter(
            {node: math.ceil(count / _CPUS_PER_SHARED_FIT) for node, count in by_node.items()}
        )
        held = sum(fit.shared_node is None and fit.begun.done() for fit in self._running.values())
        # A worker that has died must find its CPU free again.
        self._spare_cpus = min(free + held, sum(by_node.values()) - self._workers)

    def submit(self, number: int, config: bytes, logs: LogFiles) -> None:
        self._waiting[number] = config, logs

    def cancel(self, number: int) -> None:
        self._waiting.pop(number, None)
        if fit := self._running.pop(number, None):
            ray.kill(fit.actor)

    def poll(self) -> dict[int, bytes | AdrError]:
        """Start the next fit if there is room, and return how others have ended."""
        ended: dict[int, bytes | AdrError] = {}
        for number, fit in list(self._running.items()):
            if fit.call.done():
                self.cancel(number)
                try:
                    ended[number] = result_of(fit.call)
                except AdrError as error:
                    # Ray takes a while to notice a dead node, and sends fits there meanwhile.
                    if isinstance(error, NodeDiedError) and fit.begun.exception():
                        self._put_back(number, fit)
                    else:
                        ended[number] = error
            elif fit.lacks_its_cpu():
                self.cancel(number)
                self._put_back(number, fit)
        # One at a time, since training waits while large logs are stored.
        if self._waiting and len(self._running) < self.capacity:
            number = next(iter(self._waiting))
            try:
                self._running[number] = self._start(*self._waiting.pop(number))
            except (OSError, ray.exceptions.RayError) as error:
                ended[number] = ProcessDiedError(f"its logs could not be sent to Ray: {error}")
        return ended

    def _put_back(self, number: int, fit: _RunningFit) -> None:
        self._waiting = {number: fit.inputs} | self._waiting

    def _start(self, config: bytes, logs: LogFiles) -> _RunningFit:
        sizes, chunks = [], []
        for file in logs.files:
            references = [ray.put(chunk) for chunk in file.chunks(_CHUNK_BYTES)]
            sizes.append((file.name, len(references)))
            chunks += references
        taken = Counter(fit.shared_node for fit in self._running.values() if fit.shared_node)
        if len(self._running) - taken.total() < self._spare_cpus:
            node, actor = None, _FIT.options(num_cpus=1).remote()
        else:
            [(node, _)] = (self._shared_slots - taken).most_common(1)
            there = NodeAffinitySchedulingStrategy(node, soft=True)
            actor = _FIT.options(num_cpus=0, scheduling_strategy=there).remote()
        begun = actor.start.remote().future()
        call = actor.run.remote(config, sizes, logs.columns, *chunks).future()
        return _RunningFit((config, logs), actor, node, time.monotonic(), begun, call)
