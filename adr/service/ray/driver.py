"""A run's Ray driver. It has a process of its own, since Ray ends one that loses its head."""

import logging
import logging.handlers
import math
import os
import queue
import secrets
import shutil
import signal
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays
from adr.core.errors import AdrError, ProcessDiedError
from adr.core.measurements import LogFiles
from adr.rl.async_training import AsyncTrainer
from adr.rl.training_report import TrainingReport
from adr.service.ray.job import DriverSetup, TrainingJob

_REPORT_SECONDS = 0.1
_SURVEY_SECONDS = 2.0

Command = tuple[Callable[..., None], tuple[Any, ...]]
"""A method of `Driver`, and its arguments."""


@dataclass(frozen=True)
class DriverReport:
    """What has happened to training and to the fits, and what was logged."""

    training: TrainingReport
    ended_fits: dict[int, bytes | AdrError]  # Each one's pickled assessment, or its failure
    fit_capacity: int
    records: list[logging.LogRecord]


class Driver:
    """A connection to Ray, with the training and the fits that run through it."""

    def __init__(self, setup: DriverSetup, home: Path) -> None:
        """Start or join the cluster. `home` is an empty folder, for a Ray of the run's own."""
        self._home = home
        self._setup = setup
        self._records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        logging.getLogger("adr").addHandler(logging.handlers.QueueHandler(self._records))
        logging.getLogger("adr").setLevel(logging.INFO)
        _set_environment(is_embedded=setup.options.address is None)
        from adr.service.ray import fits, startup  # Only now: Ray reads the environment on import.

        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            if setup.options.address is None:
                startup.start_head(setup.options, home)
            else:
                startup.join(setup.options.address, setup)
        except Exception as error:  # Ray's timeouts come in many types.
            shutil.rmtree(home, ignore_errors=True)
            raise (error if isinstance(error, AdrError) else _as_death(error)) from None
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's would exit before the run has saved.
        self._survey, self._surveyed_at = startup.survey, -math.inf
        self._fits = fits.FitScheduler(setup.options.workers)

    def start_training(self, job: TrainingJob) -> None:
        from adr.service.ray.handles import RayActors

        options = self._setup.options
        self._actors = RayActors(job, options.learner_gpu)
        self._trainer = AsyncTrainer(self._actors, options.workers, job.shapes.parameters, job.seed)

    def advance(self, commands: list[Command]) -> DriverReport:
        """Carry out the commands, and then work for a moment."""
        try:
            for method, arguments in commands:
                method(self, *arguments)
            if time.monotonic() > self._surveyed_at + _SURVEY_SECONDS:
                self._fits.set_cpus(*self._survey())
                self._surveyed_at = time.monotonic()
            ended_fits = self._fits.poll()
            training = self._trainer.advance(_REPORT_SECONDS)
        except AdrError:
            raise
        except Exception as error:  # The calls of a driver whose Ray is dying raise anything.
            traceback.print_exc()
            raise _as_death(error) from None
        records = [self._records.get() for _ in range(self._records.qsize())]
        return DriverReport(training, ended_fits, self._fits.capacity, records)

    def train_from(self, checkpoint: Mapping[str, Array], term: int) -> None:
        self._trainer.train_from(checkpoint, term)

    def stand_by(self) -> None:
        self._trainer.stand_by()

    def supply(self, assignments: AssignmentArrays, wanted: int) -> None:
        self._trainer.supply(assignments, wanted)

    def change_simulation(self, make_sampler: bytes) -> None:
        self._actors.job = replace(self._actors.job, make_sampler=make_sampler)
        self._trainer.restart_workers()

    def submit_fit(self, number: int, config: bytes, logs: LogFiles) -> None:
        self._fits.submit(number, config, logs)

    def cancel_fit(self, number: int) -> None:
        self._fits.cancel(number)

    def close(self) -> None:
        import ray

        ray.shutdown()
        shutil.rmtree(self._home, ignore_errors=True)  # Its parent may have been killed.


def _as_death(error: Exception) -> ProcessDiedError:
    first_line = str(error).strip().partition("\n")[0]
    return ProcessDiedError(f"{type(error).__name__}: {first_line}")


def _set_environment(is_embedded: bool) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    # Ray's handler takes SIGTERM for a crash, and aborts this process 3 s later.
    os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"
    if is_embedded:
        # This Ray listens on loopback alone, and asks for a token.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        # Its actors have an environment of their own, so processes started ahead would go unused.
        os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0")
        os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
