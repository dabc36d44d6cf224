"""The state of an experiment and every change to it, for one thread at a time."""

import logging
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from adr.config import Config
from adr.controller.assignments import Assignments, episode_seeds
from adr.controller.episode_stats import EpisodeStats
from adr.controller.intake import revalidate, with_possible_time, with_possible_times
from adr.controller.journal import Journal
from adr.controller.manual_control import ManualControl
from adr.controller.result_order import Outcome, ResultOrder
from adr.controller.resume import ConfigChanges, stored_settings
from adr.core.arrays import nested, pack_arrays, part_of, unpack_arrays
from adr.core.episodes import (
    MISSING_SUCCESS,
    AssignmentArrays,
    EpisodeResult,
    RefusedResults,
    why_invalid,
)
from adr.core.parameters import RangeCommand, Ranges
from adr.core.rate_limiter import RateLimiter
from adr.core.status import Forecast, Status
from adr.estimation.forecast import Forecaster, SimulatedTrials
from adr.estimation.ledger import Ledger
from adr.ranges.bounds import RangeBounds
from adr.ranges.curriculum import Curriculum
from adr.store import Store, StoredMeasurement

_RESERVED_IDS = 100_000  # Reserved on disk ahead of use, so that a crash repeats no id.
_SAVE_SECONDS = 1.0
_PARAMETERS_PER_SECOND = 8  # A snapshot grows with the parameters, so it is taken less often.
_SAVES_IN_A_BURST = 20
_MAX_SAMPLE_SECONDS = 60.0
_MAX_LOGGED = 10  # Of the measurements of one commit

_log = logging.getLogger(__name__)


class Experiment:
    """The ranges, episodes and measurements of a run, started or resumed from its store."""

    def __init__(
        self, config: Config, store: Store, changes: ConfigChanges, clock: Callable[[], float]
    ) -> None:
        self._config = config
        self.store = store
        self._clock = clock
        self._journal = Journal(store)
        self._snapshot_seconds = max(_SAVE_SECONDS, len(config.space) / _PARAMETERS_PER_SECOND)
        self._measurement_saves = RateLimiter(1 / self._snapshot_seconds, _SAVES_IN_A_BURST)
        self._sample_is_due = False
        self._last_save = self._last_snapshot = self._last_sample = self._last_input = clock()

        stored = store.measurements()
        entries = list(with_possible_times(stored, self._wall_time()))
        trials = store.document("trials")
        if changes.affect_fits:
            entries = [revalidate(config, entry) for entry in entries]
            trials = None
        self.ledger = Ledger(config.space, entries)
        changed = (old.id for old in stored if self.ledger[old.id] != old)
        self._journal.entries = {id: self.ledger[id] for id in changed}
        self.forecaster = Forecaster(trials and SimulatedTrials(**trials))

        self.stats = EpisodeStats()
        self._reserved_ids = store.document("reserved_ids") or 1
        self._assignments = Assignments(self._reserved_ids, len(config.space))
        self._results = ResultOrder(self._assignments)
        self._bounds = RangeBounds(config.space, config.adaptation.max_margin, self.ledger.estimate)
        if (latest := store.latest_version()) is None:
            self._curriculum = Curriculum(self._bounds, config.adaptation)
            self.ranges = Ranges({}, 0, "", 0.0, 0)
            self._add_version("started")
        else:
            self._resume(latest, changes)
        self._snapshot(sample=True)
        id = store.document("id") or uuid.uuid4().hex
        self._journal.commit(id=id, settings=stored_settings(config), at_stop=None, trials=trials)

    def _resume(self, latest: Ranges, changes: ConfigChanges) -> None:
        self.ranges = latest
        self.stats.restore(self.store.document("tally"))
        holds = self.store.document("holds")
        pinned = np.isin(self._config.space.names, holds["pinned"])
        self._bounds.set_holds(frozen=holds["frozen"], pinned=pinned)
        self._bounds.set_ranges({name: latest[name] for name in latest.keys() - changes.restarted})
        self._bounds.restore_own_edges(holds.get("own_edges", {}))
        self._curriculum = Curriculum(self._bounds, self._config.adaptation)
        if changes.keys:
            self._add_version(f"resumed with changes to {', '.join(changes.keys)}")
            return
        self._curriculum.restore(self.store.document("curriculum"))
        if (at_stop := self.store.document("at_stop")) is not None:
            arrays = unpack_arrays(at_stop)
            for name, part in self._saved_at_stop().items():
                part.restore_arrays(part_of(arrays, name))
        if self._bounds.ranges() != dict(latest):
            self._add_version("resumed, with ranges that had yet to follow a measurement")

    def assign(self, count: int) -> AssignmentArrays:
        first = self._assignments.next_id
        if first + count > self._reserved_ids:
            self._journal.commit(reserved_ids=first + count + _RESERVED_IDS)
            self._reserved_ids = first + count + _RESERVED_IDS
        rng = np.random.default_rng([self._config.seed, first])
        draws = self._curriculum.draw(first, count, rng)
        ids = self._assignments.issue(draws, self._clock())
        seeds = episode_seeds(self._config.seed, ids)
        versions = np.full(count, self.ranges.version)
        names, values = self._config.space.names, self._bounds.values_at(draws.points)
        return AssignmentArrays(names, ids, values, seeds, versions, draws.evaluation)

    def report(self, results: Iterable[EpisodeResult]) -> int:
        now = self._clock()
        success_return = self._config.adaptation.success_return
        problems, counted, outcomes = [], [], defaultdict(list)
        for result in results:
            if problem := why_invalid(result):
                problems.append(problem)
            elif not 1 <= result.id < self._assignments.next_id:
                problems.append(f"result {result.id}: no assignment has this id")
            elif result.success is None and success_return is None:
                problems.append(f"result {result.id}: {MISSING_SUCCESS}")
            elif assignment := self._assignments.receive(result.id, result.episode, now):
                counted.append(result)
                batch = None if assignment.reported else assignment.batch
                outcomes[batch].append(Outcome.of(assignment, result, success_return))
        if counted:
            self.stats.add(counted, now)
            self._adapt(outcomes)
        if problems:
            raise RefusedResults(problems, len(counted))
        return len(counted)

    def abandon(self, ids: Iterable[int]) -> None:
        for id in ids:
            self._assignments.close(id)
        self._adapt({})  # Results may have waited for these.

    def put_measurements(self, entries: Sequence[StoredMeasurement], cause: str = "") -> None:
        """Store new or changed measurements, and let the ranges follow the estimate."""
        entries = list(map(self._with_arrival, entries))
        # On disk before anything else knows of them, so that a failed write can be retried.
        self._journal.commit(entries)
        robots = dict.fromkeys(entry.robot for entry in entries)
        known_changes = self.ledger.changes(robots)
        margin = self._bounds.max_margin
        changed = self.ledger.put(entries)
        self._journal.entries.update((entry.id, entry) for entry in changed)
        vars(self).pop("_forecast", None)
        if any(entry.state in ("retracted", "held", "superseded") for entry in changed):
            self._curriculum.withdraw_to(self.ledger.estimate)
        # Before the first episode the centers may jump, since no policy is trained yet.
        self._bounds.set_estimate(self.ledger.estimate, at_once=self.stats.episodes == 0)
        warnings = [
            f"robot {robot} has changed: {change.summary}"
            for robot, change in self.ledger.changes(robots)
            if (robot, change) not in known_changes
        ]
        if self._bounds.max_margin != margin:
            warnings.append(f"max_margin went from {margin:.3g} to {self._bounds.max_margin:.3g}")
        if warnings or self._bounds.ranges() != dict(self.ranges):
            more = f" and {len(entries) - 1} more" if len(entries) > 1 else ""
            self._add_version("\n".join([f"{cause}{entries[0]}{more}", *warnings]))
        self._last_input = self._clock()
        self._sample_is_due = True
        if self._measurement_saves.try_acquire(self._clock()):
            self._snapshot(sample=True)
        self._journal.flush()
        _log_states([self.ledger[entry.id] for entry in entries])
        for warning in warnings:
            _log.warning("%s", warning)

    def record_trials(self, trials: SimulatedTrials) -> None:
        if self.forecaster.trials is None or self.forecaster.trials.step <= trials.step:
            self.forecaster = Forecaster(trials)
            vars(self).pop("_forecast", None)
            self._journal.documents["trials"] = asdict(trials)
            self._snapshot(sample=True)
            self._journal.flush()

    @property
    def has_backlog(self) -> bool:
        """Whether a burst of measurements or a full disk has left something unsaved."""
        return self._sample_is_due or self._journal.disk_is_full

    def save_backlog(self) -> None:
        if self._sample_is_due:
            self._snapshot(sample=True)
        self._journal.flush()

    @property
    def step(self) -> int:
        """How far training has got: in environment steps, or in episodes if none are reported."""
        return self.stats.steps or self.stats.episodes

    def steer(self, command: RangeCommand, arguments: dict[str, Any]) -> Ranges:
        self._snapshot(sample=False)
        self._journal.commit()  # So that a full disk refuses the command before it takes effect.
        control = ManualControl(self._curriculum, self.store)
        self._add_version(getattr(control, command)(**arguments))
        self._last_input = self._clock()
        self._snapshot(sample=True)
        self._journal.commit()
        return self.ranges

    def status(self) -> Status:
        return Status(
            experiment=self._config.name,
            version=self.ranges.version,
            cause=self.ranges.cause,
            frozen=self._bounds.frozen,
            max_margin=self._bounds.max_margin,
            parameters=self._curriculum.parameter_statuses(),
            forecast=self._forecast,
            **self.stats.summary(self._clock()),
            **self._curriculum.rates.summary(self._bounds.box),
            **self.ledger.summary(),
        )

    def center_success_rate(self) -> float | None:
        return self._curriculum.rates.at_center.rate()

    def stop(self) -> None:
        """Save all that the next start needs to go on as if there had been no break."""
        self._snapshot(sample=True)
        self.stats.reset_throughput()
        self._snapshot(sample=False)
        arrays = nested(**{name: part.arrays() for name, part in self._saved_at_stop().items()})
        self._journal.commit(reserved_ids=self._assignments.next_id, at_stop=pack_arrays(arrays))

    @cached_property
    def _forecast(self) -> Forecast | None:
        return self.forecaster.forecast(self.ledger.real_episodes())

    def _saved_at_stop(self) -> dict[str, Assignments | ResultOrder | Curriculum]:
        """Return the parts that are too large to save every second, and that a crash may lose."""
        curriculum = self._curriculum
        return {
            "assignments": self._assignments,
            "results": self._results,
            "curriculum": curriculum,
        }

    def _wall_time(self) -> float:
        """Return the time to hold robots' clocks against. A given clock need not show dates."""
        return max(self._clock(), time.time())

    def _with_arrival(self, entry: StoredMeasurement) -> StoredMeasurement:
        if entry.id not in self.ledger:
            entry = with_possible_time(entry, self._wall_time())
        is_first_decision = entry.step is None and entry.state != "pending"
        return replace(entry, step=self.step) if is_first_decision else entry

    def _adapt(self, outcomes: dict[range | None, list[Outcome]]) -> None:
        """Let the curriculum learn from the outcomes that are due, and save if it is time to."""
        due = self._results.release(outcomes)
        causes = self._curriculum.learn(due) if due else []
        now = self._clock()
        if causes:
            self._add_version("\n".join(causes))
        if save_is_due := now - self._last_save >= _SAVE_SECONDS:
            self._last_save = now
            self._journal.documents["tally"] = self.stats.state()
        if now - self._last_snapshot >= self._snapshot_seconds:
            save_is_due = True
            # Samples thin out after the last measurement or command, to keep a long run small.
            interval = min((now - self._last_input) / 100, _MAX_SAMPLE_SECONDS)
            self._snapshot(sample=now - self._last_sample >= interval)
        if save_is_due or (causes and not self._journal.disk_is_full):
            self._journal.flush()

    def _add_version(self, cause: str) -> None:
        version = self.ranges.version + 1
        previous, ranges = self.ranges, self._bounds.ranges()
        self.ranges = Ranges(ranges, version, cause, self._clock(), self.stats.episodes)
        self._journal.versions.append((self.ranges, previous))

    def _snapshot(self, *, sample: bool) -> None:
        """Hand the working state to the journal, and with `sample` a point for the run's charts."""
        self._last_save = self._last_snapshot = self._clock()
        status = asdict(self.status())
        documents = self._journal.documents
        documents.update(curriculum=self._curriculum.state(), holds=self._bounds.holds())
        documents.update(tally=self.stats.state(), status=status)
        if sample:
            # Never in one millisecond, or MLflow could not tell which sample is the latest.
            self._last_sample = max(self._last_save, self._last_sample + 0.002)
            self._sample_is_due = False
            # Only the latest bins are shown, and they are most of a sample's size.
            parameters = {name: row | {"bins": []} for name, row in status["parameters"].items()}
            brief = status | {"parameters": parameters, "robots": {}}
            self._journal.sample = self._last_sample, brief


def _log_states(entries: Sequence[StoredMeasurement]) -> None:
    for entry in entries[:_MAX_LOGGED]:
        event = "Received" if entry.state == "pending" else entry.state.capitalize()
        _log.info("%s %s%s", event, entry, entry.reason and f": {entry.reason}")
    if states := Counter(entry.state for entry in entries[_MAX_LOGGED:]):
        _log.info("And more: %s.", ", ".join(f"{count} {state}" for state, count in states.items()))
