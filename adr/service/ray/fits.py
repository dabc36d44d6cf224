"""Runs fits side by side on a Ray cluster, without starving the workers.

Fits take the CPUs that the workers leave. If those are few, they also share the cores of workers,
at the same priority: one fit for every four CPUs of a node, rounded up.
"""

import math
import time
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from adr.core.errors import AdrError
from adr.core.measurements import LogFiles
from adr.service.ray import actors
from adr.service.ray.handles import result_of

_CPUS_PER_SHARED_FIT = 4
_CHUNK_BYTES = 8 * 2**20
_SURVEY_SECONDS = 2.0
_FIT: Any = ray.remote(max_calls=1, max_retries=0)(actors.fit)


@dataclass(frozen=True)
class _RunningFit:
    """A fit's task, and the node whose cores it shares, unless it has a CPU of its own."""

    task: Any
    call: Future[Any]
    shared_node: str | None


class FitScheduler:
    """The fits of a run, which wait in order until there is room for them."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._waiting: dict[int, tuple[bytes, LogFiles]] = {}
        self._running: dict[int, _RunningFit] = {}
        self._surveyed_at = -math.inf
        self._spare_cpus = 0
        self._shared_slots: Counter[str] = Counter()  # By node

    @property
    def capacity(self) -> int:
        return max(self._spare_cpus, self._shared_slots.total())

    def submit(self, number: int, config: bytes, logs: LogFiles) -> None:
        self._waiting[number] = config, logs

    def cancel(self, number: int) -> None:
        self._waiting.pop(number, None)
        if fit := self._running.pop(number, None):
            ray.cancel(fit.task, force=True)

    def poll(self) -> dict[int, bytes | AdrError]:
        """Start the fits that there is room for, and return how others have ended."""
        ended: dict[int, bytes | AdrError] = {}
        for number in [number for number, fit in self._running.items() if fit.call.done()]:
            try:
                ended[number] = result_of(self._running.pop(number).call)
            except AdrError as error:
                ended[number] = error
        if time.monotonic() > self._surveyed_at + _SURVEY_SECONDS:
            self._survey()
        # One at a time, since training waits while large logs are stored.
        if self._waiting and len(self._running) < self.capacity:
            number = next(iter(self._waiting))
            self._running[number] = self._start(*self._waiting.pop(number))
        return ended

    def _survey(self) -> None:
        nodes = [node for node in ray.nodes() if node["Alive"]]
        cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes}
        self._shared_slots = Counter(
            {node: math.ceil(count / _CPUS_PER_SHARED_FIT) for node, count in cpus.items()}
        )
        # Other jobs may hold some. And a worker that has died must find its CPU free again.
        unclaimed = int(ray.available_resources().get("CPU", 0)) + self._claimed_cpus()
        self._spare_cpus = min(unclaimed, sum(cpus.values()) - self._workers)
        self._surveyed_at = time.monotonic()

    def _claimed_cpus(self) -> int:
        return sum(fit.shared_node is None for fit in self._running.values())

    def _start(self, config: bytes, logs: LogFiles) -> _RunningFit:
        sizes, chunks = [], []
        for file in logs.files:
            references = [ray.put(chunk) for chunk in file.chunks(_CHUNK_BYTES)]
            sizes.append((file.name, len(references)))
            chunks += references
        node, placement = None, _FIT.options(num_cpus=1)
        if self._claimed_cpus() >= self._spare_cpus:
            taken = Counter(fit.shared_node for fit in self._running.values() if fit.shared_node)
            [(node, _)] = (self._shared_slots - taken).most_common(1)
            there = NodeAffinitySchedulingStrategy(node, soft=True)
            placement = _FIT.options(num_cpus=0, scheduling_strategy=there)
        task = placement.remote(config, sizes, logs.columns, *chunks)
        return _RunningFit(task, task.future(), node)
