"""Fits pending logs in the background, until each has a result on disk."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Protocol

from adr.config import Config
from adr.controller.experiment import Experiment
from adr.core.errors import DiskFullError, InputError, ProcessDiedError, UnavailableError
from adr.core.measurements import LogFiles
from adr.core.progress import Progress
from adr.core.retry import retry
from adr.store import StoredMeasurement, stored_logs
from adr.sysid.identification import Assessment, assess

_ATTEMPTS = 3
_RETRY_SECONDS = 1.0
_MAX_HOURS = 2

_log = logging.getLogger(__name__)


class FitExecutor(Protocol):
    """A place where fits run, such as a thread or a Ray cluster."""

    def capacity(self) -> int:
        """Return how many may run at once."""

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        """Fit the logs. Call `progress` often: it raises to end the fit."""


class ThreadFitExecutor:
    """An executor that runs one fit at a time, in the calling thread."""

    def capacity(self) -> int:
        return 1

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        return assess(config, logs, progress)


@dataclass
class FitQueue:
    """The threads that fit pending logs, one for each fit that is running."""

    _config: Config
    _executor: FitExecutor
    _logs_folder: Path
    _locked: Callable[[], AbstractContextManager[Experiment]]  # Its lock guards `_running` too.
    _on_death: Callable[[], None]
    _running: dict[str, threading.Thread] = field(default_factory=dict)
    _stopping: threading.Event = field(default_factory=threading.Event)

    def start_pending(self) -> None:
        """Start as many pending fits as the executor has room for, oldest first."""
        capacity = self._executor.capacity()
        with suppress(UnavailableError), self._locked() as experiment:
            for id, entry in experiment.ledger.pending.items():
                if id not in self._running and len(self._running) < capacity:
                    thread = threading.Thread(target=self._run, args=[entry], daemon=True)
                    self._running[id] = thread
                    thread.start()

    def stop(self) -> None:
        """End the fits, once the controller is closed. They stay pending, and run on resume."""
        self._stopping.set()
        for thread in list(self._running.values()):
            thread.join()

    def _run(self, entry: StoredMeasurement) -> None:
        with suppress(UnavailableError):
            record = partial(self._record, entry.id, self._fit(entry))
            retry(record, DiskFullError, repeat(_RETRY_SECONDS), sleep=self._stopping.wait)
            self.start_pending()

    def _record(self, id: str, assessment: Assessment) -> None:
        with self._locked() as experiment:
            entry = experiment.ledger[id]  # It may have been retracted meanwhile.
            data = entry.data
            if contents := assessment.contents:
                data = data | vars(contents) | {"columns": data["columns"] | contents.columns}
            fitted = replace(entry, data=data, evidence=assessment.evidence, fault=assessment.fault)
            experiment.put_measurements([replace(fitted, state="applied")])
            del self._running[id]

    def _fit(self, entry: StoredMeasurement) -> Assessment:
        attempt = partial(self._attempt, entry)
        pauses = [_RETRY_SECONDS * number for number in range(1, _ATTEMPTS)]
        try:
            return retry(attempt, ProcessDiedError, pauses, sleep=self._stopping.wait)
        except InputError as error:
            return Assessment(fault=str(error))
        except ProcessDiedError as error:
            return Assessment(
                fault=f"its fit was cut short {_ATTEMPTS} times: {error}. If memory ran out, send "
                "shorter logs. To try these again, send them with another id."
            )

    def _attempt(self, entry: StoredMeasurement) -> Assessment:
        """Fit once. A failure that is not the logs' fault counts as a crash, to be retried."""
        progress = partial(self._check_running, time.monotonic() + _MAX_HOURS * 3600)
        try:
            progress(0)
            return self._executor.fit(self._config, stored_logs(self._logs_folder, entry), progress)
        except (UnavailableError, InputError):
            raise
        except Exception as error:
            self._check_running(math.inf, 0)
            self._on_death()
            died = isinstance(error, ProcessDiedError)
            cause = str(error) if died else f"{type(error).__name__}: {error}"
            _log.warning("The fit of %s was cut short: %s.", entry.id, cause, exc_info=not died)
            raise ProcessDiedError(cause) from None

    def _check_running(self, deadline: float, _: float) -> None:
        if self._stopping.is_set():
            raise UnavailableError("the controller is closed.")
        if time.monotonic() > deadline:
            raise ProcessDiedError(f"it had not ended after {_MAX_HOURS} hours")
