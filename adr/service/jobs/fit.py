"""Runs each fit in a process of its own, so that its memory and its crashes stay there."""

import contextlib
import threading
from collections.abc import Callable

from adr.config import Config
from adr.controller.fit_queue import FitExecutor
from adr.core.measurements import LogFiles
from adr.core.process import cores, run_in_process
from adr.core.progress import Progress
from adr.sysid.identification import Assessment, assess

_CORES_PER_FIT = 4  # The others are for training, which may be the user's own.
_POLL_SECONDS = 0.2


class NoRoomError(Exception):
    """The cluster is lost, or has lost its last CPU. That is no fault of the fit."""


class ProcessFitExecutor:
    """A fit executor that uses a cluster whenever one has room, and otherwise child processes."""

    def __init__(self, cluster: Callable[[], FitExecutor | None] = lambda: None) -> None:
        self._cluster = cluster
        self._local_capacity = max(cores() // _CORES_PER_FIT, 1)
        self._local_slots = threading.Semaphore(self._local_capacity)

    def capacity(self) -> int:
        cluster = self._cluster()
        return (cluster.capacity() if cluster else 0) or self._local_capacity

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        while True:
            if (cluster := self._cluster()) and cluster.capacity():
                with contextlib.suppress(NoRoomError):
                    return cluster.fit(config, logs, progress)
            # All the fits of a lost cluster come here at once, and must take turns.
            if self._local_slots.acquire(timeout=_POLL_SECONDS):
                try:
                    return run_in_process(assess, config, logs, while_waiting=lambda: progress(0.0))
                finally:
                    self._local_slots.release()
            progress(0.0)
