"""`adr.Controller`: opens an experiment, lets threads share it, and sees to its fits."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.controller import intake
from adr.controller.experiment import Experiment
from adr.controller.fit_queue import FitExecutor, FitQueue, ThreadFitExecutor
from adr.controller.group_commit import GroupCommit
from adr.controller.resume import ConfigChanges, compare
from adr.core.episodes import Assignment, AssignmentArrays, EpisodeResult, check_count
from adr.core.errors import InputError, UnavailableError
from adr.core.estimate import HardwareEstimate
from adr.core.measurements import (
    IncomingFiles,
    LogFiles,
    Measurement,
    MeasurementSummary,
    Origin,
    Receipt,
    Review,
    Value,
)
from adr.core.parameters import Ranges
from adr.core.range_commands import RangeCommand
from adr.core.status import Status
from adr.estimation.forecast import SimulatedTrials
from adr.rl.packaging import package_policy
from adr.store import LogStore, RunDirectory, Store, StoredMeasurement

_CATCH_UP_SECONDS = 1.0
_PAGE = 100
_ONE_PROCESS = (
    "a Controller lives in one process, and a copy in another would adapt on its own. For "
    "subprocesses, start adr serve and give them adr.connect(address)."
)


class Controller(Endpoint):
    """Adapts the ranges of one experiment.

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
        self._catching_up: threading.Timer | None = None
        self._submissions = GroupCommit(self._enter)
        self._run = run = None if directory is None else RunDirectory(Path(directory).absolute())
        with ExitStack() as resources:
            changes = ConfigChanges([])
            if run is not None:
                resources.enter_context(run.locked())
            store = Store(run.database if run else None)
            resources.callback(store.close)
            if run is not None:
                if (earlier := store.document("settings")) is not None:
                    changes = compare(earlier, config, run)
                run.save_config(config)
            logs = run.logs if run else Path(resources.enter_context(TemporaryDirectory()))
            self._shelf = LogStore(logs)
            self._experiment = Experiment(config, store, changes, clock)
            self._resources = resources.pop_all()
        executor = fit_executor or ThreadFitExecutor()
        self._fits = FitQueue(config, executor, self._shelf, self._turn, on_fit_death)
        self._fits.start_due()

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
        while (ranges := self.wait_for_version(version, timeout=None)) is not None:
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
        self._fits.stop()
        with self._changed, self._resources:
            self._experiment.stop()

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)

    def is_responsive(self, seconds: float) -> bool:
        if answers := self._changed.acquire(timeout=seconds):
            self._changed.release()
        return answers

    def history_page(self, after: int) -> list[Ranges]:
        with self._turn() as experiment:
            return experiment.store.versions(after, _PAGE)

    def steer(self, order: RangeCommand) -> Ranges:
        with self._turn() as experiment:
            return experiment.steer(order)

    def wait_for_version(self, version: int, timeout: float | None) -> Ranges | None:
        """Wait for a newer version. Return None if none comes before the timeout or the close."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self.ranges().version > version, timeout)
            return self.ranges() if self.ranges().version > version else None

    def measurements_page(self, after: int) -> list[MeasurementSummary]:
        with self._turn() as experiment:
            return [entry.listing() for entry in experiment.ledger.page(after, _PAGE)]

    def forecast_inputs(self) -> tuple[SimulatedTrials | None, HardwareEstimate, int]:
        """Return the latest trials, and the estimate and the step that new ones would be for."""
        with self._turn() as experiment:
            return experiment.forecaster.trials, experiment.ledger.belief, experiment.step

    def held_logs(self) -> list[StoredMeasurement]:
        with self._turn() as experiment:
            return list(experiment.ledger.held_logs.values())

    def applied_logs(self) -> tuple[list[LogFiles], dict[str, float]]:
        """Return them, oldest first, and the values that fit best."""
        with self._turn() as experiment:
            ledger = experiment.ledger
            logs = list(map(self._shelf.logs_of, ledger.applied_logs()))
            return logs, ledger.belief.fitted_values(self._config.space)

    def record_trials(self, trials: SimulatedTrials) -> None:
        with self._turn() as experiment:
            experiment.take_trials(trials)

    def policy_file(self) -> bytes:
        if self._run is None:
            raise InputError("a controller without a directory has no policy. adr run trains one.")
        return package_policy(self._run.trained_checkpoint(), self._config).npz()

    def _review(self, id: str, verdict: Review) -> Receipt:
        with self._turn() as experiment:
            experiment.enter([experiment.ledger.ruled(id, verdict)], f"{verdict}ed ")
            return experiment.ledger[id].receipt()

    def submit(self, measurement: Measurement) -> Receipt:
        config, data = self._config, measurement.data
        if isinstance(data, Value):
            return self._submissions.ask(intake.of_value(config, measurement, data))
        if isinstance(data, LogFiles):
            incoming = ((file.name, file.chunks()) for file in data.files)
            return self.receive_logs(measurement, incoming, data.columns)
        with self._turn() as experiment:
            simulated = experiment.center_success_rate
        return self._submissions.ask(intake.of_outcomes(config, measurement, data, simulated))

    def receive_logs(
        self,
        origin: Origin,
        incoming: IncomingFiles,
        columns: Mapping[str, str],
        most_queued: float = math.inf,
    ) -> Receipt:
        with self._turn() as experiment:
            intake.check_queue(origin, experiment.ledger, most_queued)
        with self._shelf.receiving(incoming, columns) as logs:
            entry = intake.of_logs(self._config, origin, logs)
            with self._turn() as experiment:
                if (earlier := intake.repeated(entry, experiment.ledger, {})) is not None:
                    return earlier.receipt(duplicate=True)
                intake.check_queue(origin, experiment.ledger, most_queued)
                with self._shelf.keeping(logs):
                    experiment.enter([entry])
        self._fits.start_due()
        return entry.receipt()

    def _enter(self, entries: list[StoredMeasurement]) -> Sequence[Receipt | Exception]:
        new: dict[str, StoredMeasurement] = {}
        refusals = {}
        with self._turn() as experiment:
            for index, entry in enumerate(entries):
                try:
                    if intake.repeated(entry, experiment.ledger, new) is None:
                        new[entry.id] = entry
                except InputError as error:
                    refusals[index] = error
            if new:
                experiment.enter(list(new.values()))
            return [
                refusals.get(index)
                or experiment.ledger[entry.id].receipt(duplicate=new.get(entry.id) is not entry)
                for index, entry in enumerate(entries)
            ]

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
                unsaved = self._experiment.unsaved_news or self._experiment.disk_is_full
                if unsaved and self._catching_up is None:
                    self._catching_up = threading.Timer(_CATCH_UP_SECONDS, self._catch_up)
                    self._catching_up.daemon = True
                    self._catching_up.start()

    def _catch_up(self) -> None:
        with suppress(UnavailableError), self._turn() as experiment:
            self._catching_up = None
            experiment.catch_up()
