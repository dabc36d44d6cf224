"""The service's end of one Ray driver. Nothing here waits for Ray, which may hang at any time."""

import contextlib
import itertools
import logging
import pickle
import queue
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from adr.config import Config
from adr.core.errors import AdrError, ProcessDiedError
from adr.core.measurements import LogFiles
from adr.core.process import ChildProcess
from adr.core.progress import Progress
from adr.rl.training_report import TrainingReport
from adr.service.jobs.fit import NoRoomError
from adr.service.ray.driver import Command, Driver, DriverReport
from adr.service.ray.job import DriverSetup, TrainingJob
from adr.sysid.identification import Assessment

_MAX_SILENCE_SECONDS = 180
_SHUTDOWN_SECONDS = 15
_POLL_SECONDS = 0.2
_MAX_TEMP_PATH_LENGTH = 20  # Ray puts sockets deep in it, and a socket's path may have 107 bytes.


class RayLostError(ProcessDiedError):
    """Ray did not start, died or hangs. A new session may succeed."""


class Session:
    """A driver in a child process, and the thread that trades commands for its reports."""

    def __init__(self, setup: DriverSetup) -> None:
        """Begin to start or join the cluster, which takes a while. Its `job` can follow."""
        self.has_joined = False
        self._fit_capacity = 0
        self.job = Future[TrainingJob]()
        self._commands: queue.SimpleQueue[Command] = queue.SimpleQueue()
        self._reports: queue.SimpleQueue[TrainingReport | Exception] = queue.SimpleQueue()
        self._fits: dict[int, Future[Assessment]] = {}
        self._fit_numbers = itertools.count()
        self._closing = threading.Event()
        parent = None if len(tempfile.gettempdir()) <= _MAX_TEMP_PATH_LENGTH else "/tmp"
        self._home = Path(tempfile.mkdtemp(prefix="adr-", dir=parent))
        output: Any = sys.__stdout__  # For Ray's notices, and what the user's task prints
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._home.rmdir)
            self._child = ChildProcess(Driver, setup, self._home, cleans_up=True, output=output)
            on_failure.pop_all()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, method: Callable[..., None], *arguments: object) -> None:
        """Have the driver run one of its methods, soon."""
        self._commands.put((method, arguments))

    def next_report(self, timeout: float) -> TrainingReport | None:
        """Return the next report if one comes in time, or raise what has ended the session."""
        try:
            report = self._reports.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(report, Exception):
            raise report
        return report

    def capacity(self) -> int:
        """Return how many fits the cluster has room for, which is none until it is joined."""
        return self._fit_capacity

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        """Fit logs on the cluster. Any thread may call this."""
        number = next(self._fit_numbers)
        self._fits[number] = outcome = Future[Assessment]()
        self.send(Driver.submit_fit, number, pickle.dumps(config), logs)
        try:
            while not wait([outcome], _POLL_SECONDS).done:
                progress(0.0)
                if not self._fit_capacity:
                    raise NoRoomError
            return outcome.result()
        finally:
            del self._fits[number]
            self.send(Driver.cancel_fit, number)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_SHUTDOWN_SECONDS)
        self._child.kill()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._receive()
            self.has_joined = True
            self._exchange()
        except ProcessDiedError as error:
            self._child.kill()
            self._reports.put(RayLostError(str(error)))
        except Exception as error:
            self._reports.put(error)
        finally:
            self._fit_capacity = 0
            self._child.close()
            shutil.rmtree(self._home, ignore_errors=True)

    def _exchange(self) -> None:
        while not wait([self.job], _POLL_SECONDS).done:
            if self._closing.is_set():
                return
        commands: list[Command] = [(Driver.start_training, (self.job.result(),))]
        while not self._closing.is_set():
            self._child.send(Driver.advance, commands)
            self._take(self._receive())
            commands = [self._commands.get() for _ in range(self._commands.qsize())]

    def _receive(self) -> Any:
        deadline = time.monotonic() + _MAX_SILENCE_SECONDS
        return self._child.receive(while_waiting=partial(self._check_waiting, deadline))

    def _check_waiting(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise ProcessDiedError(f"it did not answer for {_MAX_SILENCE_SECONDS} s")
        if self._closing.is_set() and not self.has_joined:
            raise ProcessDiedError("the run has ended")

    def _take(self, report: DriverReport) -> None:
        self._reports.put(report.training)
        self._fit_capacity = report.fit_capacity
        for record in report.records:
            if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                logger.handle(record)
        for number, outcome in report.ended_fits.items():
            with contextlib.suppress(KeyError):  # It was cancelled.
                if isinstance(outcome, AdrError):
                    self._fits[number].set_exception(outcome)
                else:
                    self._fits[number].set_result(pickle.loads(outcome))
