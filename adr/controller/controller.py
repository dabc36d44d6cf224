"""`adr.Controller`: opens an experiment, lets threads share it, and sees to its fits."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from adr import twin
from adr.belief import Evidence
from adr.calibrate.fit import Progress
from adr.config import Config
from adr.controller import intake
from adr.controller.experiment import Experiment
from adr.controller.resume import Changes, compare
from adr.endpoint import Endpoint
from adr.episodes import Assignment, AssignmentArrays, EpisodeResult, check_count
from adr.errors import InputError, UnavailableError
from adr.measurements import Listing, Logs, Measurement, Receipt, Verdict
from adr.orders import Order
from adr.parameters import Ranges
from adr.status import Status
from adr.store import RunDirectory, Store, StoredMeasurement

Fitter = Callable[[Config, Logs, Progress], twin.Calibration]

_PAGE = 100
_ONE_PROCESS = (
    "a Controller lives in one process, and a copy in another would adapt on its own. For "
    "subprocesses, start adr serve and give them adr.connect(address)."
)

_log = logging.getLogger(__name__)


class Controller(Endpoint):
    """Adapts the ranges of one experiment.

    With a `directory` it keeps its state there, and resumes what it finds. Without one it lives
    in memory. Logs are fitted one measurement at a time, in the background.
    """

    def __init__(
        self,
        config: Config,
        *,
        directory: str | os.PathLike[str] | None = None,
        _fitter: Fitter = twin.calibrate,
        _clock: Callable[[], float] = time.time,
    ) -> None:
        if not isinstance(config, Config):
            raise InputError(f"Controller takes the result of adr.load_config, not {config!r:.60}.")
        self._config = config
        self._fitter = _fitter
        self._changed = threading.Condition()
        self._closed = False
        self._process = os.getpid()
        self._fit_thread: threading.Thread | None = None
        self._run = None if directory is None else RunDirectory(Path(directory).absolute())
        with ExitStack() as resources:
            changes = Changes([])
            if self._run is not None:
                resources.enter_context(self._run.locked())
            store = Store(self._run.database if self._run else None)
            resources.callback(store.close)
            if self._run is not None:
                if (earlier := store.document("settings")) is not None:
                    changes = compare(earlier, config, self._run)
                self._run.save_config(config)
            self._experiment = Experiment(config, store, changes, _clock)
            self._resources = resources.pop_all()
        with self._turn():
            self._start_fits()

    def assign(self, count: int) -> list[Assignment]:
        arrays = self.assign_arrays(count)
        values = map(self._config.space.named, arrays.values)
        ids, seeds, versions = arrays.ids.tolist(), arrays.seeds.tolist(), arrays.versions.tolist()
        return list(map(Assignment, ids, values, seeds, versions))

    def assign_arrays(self, count: int) -> AssignmentArrays:
        check_count(count)
        with self._turn() as experiment:
            return experiment.assign(int(count))

    def report(self, results: Iterable[EpisodeResult]) -> int:
        results = list(results)  # A generator may run whole episodes, and must not hold the lock.
        with self._turn() as experiment:
            return experiment.report(results)

    def abandon(self, ids: Iterable[int]) -> None:
        ids = list(ids)
        with self._turn() as experiment:
            experiment.abandon(ids)

    def ranges(self) -> Ranges:
        return self._experiment.ranges

    def watch(self) -> Iterator[Ranges]:
        version = 0
        while (ranges := self._ranges_after(version, timeout=None)) is not None:
            version = ranges.version
            yield ranges

    def status(self) -> Status:
        with self._changed:
            return self._experiment.status()

    def receipt(self, id: str) -> Receipt:
        with self._turn() as experiment:
            return experiment.ledger[id].receipt()

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
            fit_thread = self._fit_thread
        if fit_thread is not None:
            fit_thread.join()
        with self._changed, self._resources:
            self._experiment.stop()

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)

    def _history(self, after: int) -> list[Ranges]:
        with self._turn() as experiment:
            return experiment.store.versions(after, _PAGE)

    def _steer(self, order: Order) -> Ranges:
        with self._turn() as experiment:
            return experiment.steer(order)

    def _ranges_after(self, version: int, timeout: float | None) -> Ranges | None:
        """Wait for a newer version. Return None if none comes before the timeout or the close."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self.ranges().version > version, timeout)
            return self.ranges() if self.ranges().version > version else None

    def _measurements(self, after: int) -> list[Listing]:
        with self._turn() as experiment:
            entries = list(experiment.ledger.entries.values())
        return [entry.listing() for entry in entries[after : after + _PAGE]]

    def _review(self, id: str, verdict: Verdict) -> Receipt:
        with self._turn() as experiment:
            return experiment.enter(experiment.ledger.ruled(id, verdict), f"{verdict}ed ").receipt()

    def _submit(self, measurement: Measurement) -> Receipt:
        with self._turn() as experiment:
            simulated = experiment.center_success_rate
        entry = intake.admit(self._config, measurement, simulated)  # Reads logs, so unlocked.
        with self._turn() as experiment:
            if (earlier := experiment.ledger.earlier(entry)) is not None:
                return earlier.receipt(duplicate=True)
            if isinstance(measurement.data, Logs):
                intake.save_logs(self._log_folder, measurement.data)
            entry = experiment.enter(entry)
            self._start_fits()
        _announce(entry)
        return entry.receipt()

    @contextmanager
    def _turn(self) -> Iterator[Experiment]:
        """Have the experiment to this thread alone, and wake the watchers afterwards."""
        if os.getpid() != self._process:
            raise InputError(_ONE_PROCESS)
        with self._changed:
            if self._closed:
                raise UnavailableError("the controller is closed.")
            try:
                yield self._experiment
            finally:
                self._changed.notify_all()

    @cached_property
    def _log_folder(self) -> Path:
        if self._run is not None:
            return self._run.logs
        return Path(self._resources.enter_context(tempfile.TemporaryDirectory()))

    def _start_fits(self) -> None:
        if self._fit_thread is None and self._experiment.ledger.next_pending() is not None:
            self._fit_thread = threading.Thread(target=self._fit_pending, name="fits", daemon=True)
            self._fit_thread.start()

    def _fit_pending(self) -> None:
        """Fit until nothing is pending. A fit that a stop cuts short runs again on resume."""
        with suppress(UnavailableError):
            while True:
                with self._turn() as experiment:
                    if (entry := experiment.ledger.next_pending()) is None:
                        self._fit_thread = None
                        return
                evidence, fault = self._fit(entry)
                with self._turn() as experiment:
                    latest = experiment.ledger[entry.id]  # It may have been retracted meanwhile.
                    entry = replace(latest, state="applied", evidence=evidence, fault=fault)
                    _announce(experiment.enter(entry))

    def _fit(self, entry: StoredMeasurement) -> tuple[Evidence | None, str]:
        """Return the evidence if there is any, and why it must not count if it must not."""

        def stop_if_closed(_: float) -> None:
            if self._closed:
                raise UnavailableError("the controller is closed.")

        try:
            logs = intake.load_logs(self._log_folder, entry)
            found = self._fitter(self._config, logs, stop_if_closed)
            return found.evidence if found.evidence.names else None, found.fault
        except UnavailableError:
            raise
        except InputError as error:
            return None, str(error)
        except Exception as error:
            _log.exception("The fit of %s failed", entry.id)
            return None, f"the fit failed: {type(error).__name__}: {error}"


def _announce(entry: StoredMeasurement) -> None:
    event = "Received" if entry.state == "pending" else entry.state.capitalize()
    _log.info("%s %s%s", event, entry, entry.reason and f": {entry.reason}")
