"""`adr.Controller`: opens an experiment, lets threads share it, and runs its fits."""

import itertools
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.config.randomization import randomization_of
from adr.controller import intake
from adr.controller.experiment import Experiment
from adr.controller.fit_queue import FitExecutor, FitQueue, ThreadFitExecutor
from adr.controller.group_commit import GroupCommit
from adr.controller.resume import ConfigChanges, config_changes
from adr.core import measurements
from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays, EpisodeResult, check_count
from adr.core.errors import InputError, UnavailableError
from adr.core.estimate import HardwareEstimate
from adr.core.measurements import LogFiles, Measurement, MeasurementSummary, Origin, Receipt, Review
from adr.core.parameters import RangeCommand, Ranges
from adr.core.randomization import Randomization
from adr.core.status import Status
from adr.estimation.forecast import SimulatedTrials
from adr.rl.packaging import package_latest
from adr.store import LogStore, RunDirectory, Store, StoredMeasurement, stored_logs

_BACKLOG_SECONDS = 1.0
_PAGE_SIZE = 100
_ONE_PROCESS = (
    "a Controller lives in one process, and a copy in another would adapt on its own. For "
    "subprocesses, start adr serve and give them adr.connect(address)."
)


class Controller(Endpoint):
    """The owner of one experiment, which adapts its ranges to episodes and measurements.

    With a `directory` it keeps its state there, and resumes what it finds. Without one it lives
    in memory. Logs are fitted in the background.
    """

    def __init__(
        self,
        config: Config,
        *,
        directory: str | os.PathLike[str] | None = None,
        fit_executor: FitExecutor | None = None,
        on_fit_death: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not isinstance(config, Config):
            raise InputError(f"Controller takes the result of adr.load_config, not {config!r:.60}.")
        self._config = config
        self._changed = threading.Condition()
        self._closed = False
        self._process = os.getpid()
        self._backlog_timer: threading.Timer | None = None
        self._submissions = GroupCommit(self._commit)
        self._run = run = None if directory is None else RunDirectory(Path(directory).absolute())
        with ExitStack() as resources:
            changes = ConfigChanges([])
            if run is not None:
                resources.enter_context(run.locked())
            store = resources.enter_context(closing(Store(run.database if run else None)))
            if run is not None:
                if (earlier := store.document("settings")) is not None:
                    changes = config_changes(earlier, config, run)
                store.upgrade()
                run.save_config(config)
            logs = run.logs if run else Path(resources.enter_context(TemporaryDirectory()))
            self._log_store = LogStore(logs)
            self._experiment = Experiment(config, store, changes, clock)
            self._resources = resources.pop_all()
        executor = fit_executor or ThreadFitExecutor()
        self._fits = FitQueue(config, executor, logs, self._locked, on_fit_death)
        self._fits.start_pending()

    def assign_arrays(self, count: int) -> AssignmentArrays:
        check_count(count)
        with self._locked() as experiment:
            return experiment.assign(int(count))

    def randomization(self) -> Randomization:
        return randomization_of(self._config)

    def count_results(self, results: list[EpisodeResult]) -> int:
        with self._locked() as experiment:
            return experiment.report(results)

    def abandon(self, ids: Iterable[int]) -> None:
        ids = list(ids)
        with self._locked() as experiment:
            experiment.abandon(ids)

    def ranges(self) -> Ranges:
        return self._experiment.ranges

    def watch(self) -> Iterator[Ranges]:
        version = 0
        while (ranges := self.wait_for_version(version, timeout=None)) is not None:
            version = ranges.version
            yield ranges

    def status(self) -> Status:
        with self._changed:
            return self._experiment.status()

    def receipt(self, id: str) -> Receipt:
        with self._locked() as experiment:
            return experiment.ledger[id].receipt()

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
        self._fits.stop()
        with self._changed, self._resources:
            self._experiment.stop()

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)

    def is_responsive(self, seconds: float) -> bool:
        """Return whether the lock comes free within `seconds`."""
        if acquired := self._changed.acquire(timeout=seconds):
            self._changed.release()
        return acquired

    def start_fits(self) -> None:
        """Start the waiting fits that there is room for. A cluster may have grown."""
        self._fits.start_pending()

    def history_page(self, after: int) -> list[Ranges]:
        with self._locked() as experiment:
            return experiment.store.history_page(after)

    def steer(self, command: RangeCommand, **arguments: Any) -> Ranges:
        with self._locked() as experiment:
            return experiment.steer(command, arguments)

    def wait_for_version(self, version: int, timeout: float | None) -> Ranges | None:
        """Wait for a newer version. Return None if none comes before the timeout or the close."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self.ranges().version > version, timeout)
            return self.ranges() if self.ranges().version > version else None

    def measurements_page(self, after: int) -> list[MeasurementSummary]:
        with self._locked() as experiment:
            return [entry.to_summary() for entry in experiment.ledger.page(after, _PAGE_SIZE)]

    def forecast_inputs(self) -> tuple[SimulatedTrials | None, HardwareEstimate, int]:
        """Return the latest trials, and the estimate and the step that new ones would be for."""
        with self._locked() as experiment:
            return experiment.forecaster.trials, experiment.ledger.estimate, experiment.step

    def held_logs(self) -> list[StoredMeasurement]:
        with self._locked() as experiment:
            return list(experiment.ledger.held_logs.values())

    def applied_logs(self) -> tuple[list[LogFiles], dict[str, float]]:
        """Return the applied logs, oldest first, and the values that fit best."""
        with self._locked() as experiment:
            entries = experiment.ledger.applied_logs()
            logs = [stored_logs(self._log_store.folder, entry) for entry in entries]
            return logs, experiment.ledger.estimate.fitted_values(self._config.space)

    def record_trials(self, trials: SimulatedTrials) -> None:
        with self._locked() as experiment:
            experiment.record_trials(trials)

    def policy_file(self) -> bytes:
        return package_latest(self._config, self._checkpoint).npz()

    def _checkpoint(self) -> dict[str, Array]:
        if self._run is None:
            raise InputError("a controller without a directory has no policy. adr run trains one.")
        return self._run.trained_checkpoint()

    def accept(self, id: str) -> Receipt:
        return self._review(id, "accept")

    def retract(self, id: str) -> Receipt:
        return self._review(id, "retract")

    def _review(self, id: str, verdict: Review) -> Receipt:
        with self._locked() as experiment:
            experiment.put_measurements(
                [experiment.ledger.with_verdict(id, verdict)], f"{verdict}ed "
            )
            return experiment.ledger[id].receipt()

    def submit(self, measurement: Measurement) -> Receipt:
        data = measurement.data
        if isinstance(data, measurements.Value):
            return self._submit_one(intake.value_entry(self._config, measurement, data))
        if isinstance(data, LogFiles):
            incoming = ((file.name, file.chunks()) for file in data.files)
            return self.receive_logs(measurement, incoming, data.columns)
        with self._locked() as experiment:
            simulated = experiment.center_success_rate()
        if simulated is None:
            simulated = self._config.adaptation.widen_above
        return self._submit_one(intake.outcomes_entry(measurement, data, simulated))

    def submit_batch(self, values: list[Measurement]) -> list[Receipt]:
        def entry_of(measurement: Measurement) -> StoredMeasurement:
            assert isinstance(measurement.data, measurements.Value)
            return intake.value_entry(self._config, measurement, measurement.data)

        return measurements.submit_each(values, entry_of, self._submissions.submit)

    def receive_logs(
        self,
        origin: Origin,
        incoming: measurements.IncomingFiles,
        columns: Mapping[str, str],
        max_queued: float = math.inf,
    ) -> Receipt:
        """Store logs as they arrive and queue their fit, unless `max_queued` fits are waiting."""
        with self._locked() as experiment:
            intake.check_queue(origin, experiment.ledger, max_queued)
        with self._log_store.receiving(incoming, columns) as logs:
            entry = intake.logs_entry(self._config, origin, logs)
            with self._locked() as experiment:
                if (earlier := intake.find_duplicate(entry, experiment.ledger, {})) is not None:
                    return earlier.receipt(duplicate=True)
                intake.check_queue(origin, experiment.ledger, max_queued)
                with self._log_store.keeping(logs):
                    experiment.put_measurements([entry])
        self._fits.start_pending()
        return entry.receipt()

    def _submit_one(self, entry: StoredMeasurement) -> Receipt:
        [receipt] = self._submissions.submit([entry])
        if receipt.state == "refused":
            raise InputError(receipt.reason)
        return receipt

    def _commit(self, batches: list[list[StoredMeasurement]]) -> list[list[Receipt]]:
        new: dict[str, StoredMeasurement] = {}
        refusals = {}
        with self._locked() as experiment:
            for entry in itertools.chain(*batches):
                try:
                    if intake.find_duplicate(entry, experiment.ledger, new) is None:
                        new[entry.id] = entry
                except InputError as error:
                    refusals[id(entry)] = Receipt(entry.id, "refused", str(error))
            if new:
                experiment.put_measurements(list(new.values()))

            def receipt(entry: StoredMeasurement) -> Receipt:
                is_repeat = new.get(entry.id) is not entry
                return refusals.get(id(entry)) or experiment.ledger[entry.id].receipt(is_repeat)

            return [list(map(receipt, batch)) for batch in batches]

    @contextmanager
    def _locked(self) -> Iterator[Experiment]:
        """Lock the experiment for this thread, and wake the watchers afterwards."""
        if os.getpid() != self._process:
            raise InputError(_ONE_PROCESS)
        with self._changed:
            if self._closed:
                raise UnavailableError("the controller is closed.")
            try:
                yield self._experiment
            finally:
                self._changed.notify_all()
                if self._experiment.has_backlog and self._backlog_timer is None:
                    self._backlog_timer = threading.Timer(_BACKLOG_SECONDS, self._save_backlog)
                    self._backlog_timer.daemon = True
                    self._backlog_timer.start()

    def _save_backlog(self) -> None:
        with suppress(UnavailableError), self._locked() as experiment:
            self._backlog_timer = None
            experiment.save_backlog()
