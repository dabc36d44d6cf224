"""Fits pending logs in the background, until each has a result on disk."""

import itertools
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from adr.config import Config
from adr.controller.experiment import Experiment
from adr.core.errors import DiskFullError, InputError, ProcessDiedError, UnavailableError
from adr.core.measurements import LogFiles
from adr.core.retry import retry
from adr.store import LogStore, StoredMeasurement
from adr.sysid.fit.stages import Progress
from adr.sysid.identification import Assessment, assess

_ATTEMPTS = 3
_RETRY_SECONDS = 1.0
_LONGEST_HOURS = 2

_log = logging.getLogger(__name__)


class FitExecutor(Protocol):
    """Where fits run."""

    def capacity(self) -> int:
        """Return how many may run at once."""

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        """Call `progress` often: it raises to end the fit."""


class ThreadFitExecutor:
    def capacity(self) -> int:
        return 1

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        return assess(config, logs, progress)


class FitQueue:
    """`turn` lends the experiment to one thread at a time, which guards `_running` too."""

    def __init__(
        self,
        config: Config,
        fitter: FitExecutor,
        shelf: LogStore,
        turn: Callable[[], AbstractContextManager[Experiment]],
        on_death: Callable[[], None],
    ) -> None:
        self._config, self._fitter, self._shelf, self._turn = config, fitter, shelf, turn
        self._running: dict[str, threading.Thread] = {}
        self._stopping = threading.Event()
        self._on_death = on_death

    def start_due(self) -> None:
        """Start as many pending fits as there are places for, oldest first."""
        places = self._fitter.capacity()
        with suppress(UnavailableError), self._turn() as experiment:
            for id, entry in experiment.ledger.pending.items():
                if id not in self._running and len(self._running) < places:
                    self._running[id] = threading.Thread(
                        target=self._run, args=[entry], daemon=True
                    )
                    self._running[id].start()

    def stop(self) -> None:
        """Once there are no more turns: end the fits. They stay pending, and run on resume."""
        self._stopping.set()
        for thread in list(self._running.values()):
            thread.join()

    def _run(self, entry: StoredMeasurement) -> None:
        with suppress(UnavailableError):
            assessment = self._fit(entry)
            retry(
                lambda: self._record(entry.id, assessment),
                DiskFullError,
                itertools.repeat(_RETRY_SECONDS),
                sleep=self._stopping.wait,
            )
            self.start_due()

    def _record(self, id: str, assessment: Assessment) -> None:
        with self._turn() as experiment:
            entry = experiment.ledger[id]  # It may have been retracted meanwhile.
            fitted = replace(
                entry,
                data=entry.data | {"columns": entry.data["columns"] | assessment.columns},
                evidence=assessment.evidence,
                fault=assessment.fault,
                state="applied",
            )
            experiment.enter([fitted])
            del self._running[id]

    def _fit(self, entry: StoredMeasurement) -> Assessment:
        pauses = [_RETRY_SECONDS * number for number in range(1, _ATTEMPTS)]
        try:
            return retry(
                lambda: self._attempt(entry), ProcessDiedError, pauses, sleep=self._stopping.wait
            )
        except InputError as error:
            return Assessment(fault=str(error))
        except ProcessDiedError as error:
            return Assessment(
                fault=f"its fit was cut short {_ATTEMPTS} times: {error}. If memory ran out, send "
                "shorter logs. To try these again, send them with another id."
            )

    def _attempt(self, entry: StoredMeasurement) -> Assessment:
        """Fit once. Any failure but that of the logs themselves counts as a death, and may pass."""
        go_on = partial(self._go_on, time.monotonic() + _LONGEST_HOURS * 3600)
        try:
            go_on(0)
            return self._fitter.fit(self._config, self._shelf.logs_of(entry), go_on)
        except (UnavailableError, InputError):
            raise
        except Exception as error:
            self._go_on(math.inf, 0)
            self._on_death()
            known = isinstance(error, ProcessDiedError)
            cause = str(error) if known else f"{type(error).__name__}: {error}"
            _log.warning("The fit of %s was cut short: %s.", entry.id, cause, exc_info=not known)
            raise ProcessDiedError(cause) from None

    def _go_on(self, deadline: float, _: float) -> None:
        if self._stopping.is_set():
            raise UnavailableError("the controller is closed.")
        if time.monotonic() > deadline:
            raise ProcessDiedError(f"it had not ended after {_LONGEST_HOURS} hours")
