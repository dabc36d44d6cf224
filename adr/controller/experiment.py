"""The state of an experiment and every change to it, for one thread at a time."""

import logging
import math
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from adr.config import Config
from adr.controller.assignments import Assignments, Open, episode_seeds
from adr.controller.episode_stats import EpisodeStats
from adr.controller.intake import reconsider
from adr.controller.journal import Journal
from adr.controller.range_commands import apply_command
from adr.controller.result_buffer import Outcome, ResultBuffer
from adr.controller.resume import ConfigChanges, settings
from adr.core.episodes import AssignmentArrays, EpisodeResult, RefusedResults, why_invalid
from adr.core.parameters import Ranges
from adr.core.range_commands import RangeCommand
from adr.core.rate_limiter import RateLimiter
from adr.core.status import Forecast, Status
from adr.estimation.forecast import Forecaster, SimulatedTrials
from adr.estimation.ledger import Ledger
from adr.ranges.bounds import RangeBounds
from adr.ranges.curriculum import Curriculum
from adr.ranges.performance import CENTER, RecentEpisodes
from adr.store import Store, StoredMeasurement

_RESERVED_IDS = 100_000
"""Ids are reserved on disk ahead of use, so that none is issued again after a crash."""
_SAVE_SECONDS = 1.0
_SAVES_IN_A_BURST = 20
_LONGEST_SAMPLING = 60.0

_log = logging.getLogger(__name__)


class Experiment:
    def __init__(
        self, config: Config, store: Store, changes: ConfigChanges, clock: Callable[[], float]
    ) -> None:
        """Start the experiment in an empty store, or resume it with these changes of config."""
        self._config = config
        self.store = store
        self._journal = Journal(store)
        self._saves_for_news = RateLimiter(1 / _SAVE_SECONDS, _SAVES_IN_A_BURST)
        self.unsaved_news = False
        self._clock = clock
        self._last_save = self._last_sample = self._last_news = clock()
        entries = store.measurements()
        stood = [reconsider(config, each) for each in entries] if changes.of_parameters else entries
        self.ledger = Ledger(config.space, stood)
        trials = None if changes.of_parameters else store.document("trials")
        self.forecaster = Forecaster(trials and SimulatedTrials(**trials))
        self._tally = EpisodeStats()
        self._arrivals = ResultBuffer()
        self._reserved = store.document("reserved_ids") or 1
        self._assignments = Assignments(next_id=self._reserved)
        self._rule = RangeBounds(config.space, config.adaptation.max_margin, self.ledger.belief)
        if (earlier := store.latest_version()) is not None:
            holds = store.document("holds")
            pinned = np.isin(config.space.names, holds["pinned"])
            self._rule.hold(frozen=holds["frozen"], pinned=pinned)
            self._rule.take({name: earlier[name] for name in earlier.keys() - changes.restarted})
            self._tally.restore(store.document("tally"))
        self._curriculum = Curriculum(self._rule, config.adaptation)
        if earlier is not None and not changes.keys:
            self._curriculum.restore(store.document("curriculum"))
            for name, state in store.document("at_stop").items():
                self._kept_at_stop()[name].restore(state)
        self.ranges = earlier if earlier is not None else Ranges({}, 0, "", 0.0, 0)

        self._journal.put_entries(new for old in entries if (new := self.ledger[old.id]) != old)
        if earlier is None:
            self._add_version("started")
        elif changes.keys:
            self._add_version(f"resumed with changes to {', '.join(changes.keys)}")
        elif self._rule.ranges() != dict(earlier):
            self._add_version("resumed with a measurement that a crash had left unapplied")
        self._note(sample=True)
        id = store.document("id") or uuid.uuid4().hex
        self._journal.commit(id=id, settings=settings(config), at_stop={}, trials=trials)

    def assign(self, count: int) -> AssignmentArrays:
        first = self._assignments.next_id
        if first + count > self._reserved:
            self._journal.commit(reserved_ids=first + count + _RESERVED_IDS)
            self._reserved = first + count + _RESERVED_IDS
        draws = self._curriculum.draw(count, np.random.default_rng([self._config.seed, first]))
        ids = self._assignments.issue(draws.points, draws.roles.tolist(), self._clock())
        return AssignmentArrays(
            names=self._config.space.names,
            ids=np.arange(ids.start, ids.stop),
            values=draws.values,
            seeds=episode_seeds(self._config.seed, ids),
            versions=np.full(count, self.ranges.version),
        )

    def report(self, results: Iterable[EpisodeResult]) -> int:
        now = self._clock()
        flaws, counted, assignments = [], [], []
        for result in results:
            if problem := why_invalid(result):
                flaws.append(problem)
            elif not self._assignments.was_issued(result.id):
                flaws.append(f"result {result.id}: no assignment has this id")
            elif assignment := self._assignments.close(result.id, now):
                counted.append(result)
                assignments.append(assignment)
        if counted:
            self._tally.add(counted, [each.role == CENTER for each in assignments], now)
            self._record(self._learn(list(map(_outcome, assignments, counted))))
        if flaws:
            raise RefusedResults(flaws, len(counted))
        return len(counted)

    def abandon(self, ids: Iterable[int]) -> None:
        for id in ids:
            self._assignments.close(id, self._clock())

    def enter(self, entries: Sequence[StoredMeasurement], cause: str = "") -> None:
        """Store new or changed measurements, and let the ranges follow the estimate."""
        step = self.step
        entries = [
            replace(each, step=step) if each.step is None and each.state != "pending" else each
            for each in entries
        ]
        # On disk before anything else knows of them, so that a failed write can be retried.
        self._journal.commit(entries)
        robots = dict.fromkeys(entry.robot for entry in entries)
        known, margin = self.ledger.changes(robots), self._rule.max_margin
        self._journal.put_entries(self.ledger.put(entries))
        vars(self).pop("_forecast", None)
        # Before the first episode there is no policy that a jump could lose.
        self._rule.follow(self.ledger.belief, at_once=self._tally.episodes == 0)
        news = [
            f"robot {robot} has changed: {change.summary}"
            for robot, change in self.ledger.changes(robots)
            if (robot, change) not in known
        ]
        if self._rule.max_margin != margin:
            news.append(f"max_margin went from {margin:.3g} to {self._rule.max_margin:.3g}")
        if news or self._rule.ranges() != dict(self.ranges):
            more = f" and {len(entries) - 1} more" if entries[1:] else ""
            self._add_version("\n".join([f"{cause}{entries[0]}{more}", *news]))
        self._last_news, self.unsaved_news = self._clock(), True
        if self._saves_for_news.try_acquire(self._clock()):
            self._note(sample=True)
        self._journal.flush()
        for entry in (self.ledger[each.id] for each in entries):
            event = "Received" if entry.state == "pending" else entry.state.capitalize()
            _log.info("%s %s%s", event, entry, entry.reason and f": {entry.reason}")
        for line in news:
            _log.warning("%s", line)

    def take_trials(self, trials: SimulatedTrials) -> None:
        if self.forecaster.trials is None or self.forecaster.trials.step <= trials.step:
            self.forecaster = Forecaster(trials)
            vars(self).pop("_forecast", None)
            self._journal.put_documents({"trials": asdict(trials)})
            self._note(sample=True)
            self._journal.flush()

    def catch_up(self) -> None:
        """Save what a burst of measurements or a full disk has left unsaved."""
        if self.unsaved_news:
            self._note(sample=True)
        self._journal.flush()

    @property
    def step(self) -> int:
        """How far training has got: in environment steps, or in episodes if none are reported."""
        return self._tally.steps or self._tally.episodes

    @property
    def disk_is_full(self) -> bool:
        return self._journal.behind

    @property
    def center_success_rate(self) -> float | None:
        rate: float | None = self._tally.summary(self._clock())["center_success_rate"]
        return rate

    def steer(self, order: RangeCommand) -> Ranges:
        self._note(sample=False)
        self._journal.commit()  # So that a full disk refuses the order before it is obeyed.
        self._add_version(apply_command(order, self._curriculum, self.store))
        self._last_news = self._clock()
        self._note(sample=True)
        self._journal.commit()
        return self.ranges

    def status(self) -> Status:
        return Status(
            experiment=self._config.name,
            version=self.ranges.version,
            cause=self.ranges.cause,
            frozen=self._rule.frozen,
            max_margin=self._rule.max_margin,
            parameters=self._curriculum.parameters(),
            forecast=self._forecast,
            **self._tally.summary(self._clock()),
            **self.ledger.summary(),
        )

    def stop(self) -> None:
        """Save all that the next start needs to go on as if there had been no break."""
        self._note(sample=True)
        self._tally.forget_pace()
        self._note(sample=False)
        states = {name: part.state() for name, part in self._kept_at_stop().items()}
        self._journal.commit(reserved_ids=self._assignments.next_id, at_stop=states)

    @cached_property
    def _forecast(self) -> Forecast | None:
        return self.forecaster.forecast(self.ledger.reports())

    def _kept_at_stop(self) -> dict[str, Assignments | ResultBuffer | RecentEpisodes]:
        """Too large to save every second, and no great loss in a crash."""
        record = self._curriculum.record
        return {"assignments": self._assignments, "arrivals": self._arrivals, "record": record}

    def _learn(self, arrived: list[Outcome]) -> list[str]:
        assignments = self._assignments
        due = self._arrivals.release(arrived, assignments.round, assignments.oldest_open_round)
        if not due:
            return []
        _, points, roles, success, returns = map(np.array, zip(*due, strict=True))
        return self._curriculum.learn(points, roles, success, returns)

    def _record(self, causes: Sequence[str]) -> None:
        now = self._clock()
        if causes:
            self._add_version("\n".join(causes))
        if save_due := now - self._last_save >= _SAVE_SECONDS:
            # Samples thin out as the last news recedes, so that a run of days stays small.
            interval = min((now - self._last_news) / 100, _LONGEST_SAMPLING)
            self._note(sample=now - self._last_sample >= interval)
        if save_due or (causes and not self.disk_is_full):
            self._journal.flush()

    def _add_version(self, cause: str) -> None:
        version, episodes = self.ranges.version + 1, self._tally.episodes
        self.ranges = Ranges(self._rule.ranges(), version, cause, self._clock(), episodes)
        self._journal.add_version(self.ranges)

    def _note(self, *, sample: bool) -> None:
        """Hand the working state to the journal."""
        self._last_save, status = self._clock(), asdict(self.status())
        self._journal.put_documents(
            {
                "curriculum": self._curriculum.state(),
                "holds": self._rule.holds(),
                "tally": self._tally.state(),
                "status": status,
            }
        )
        if sample:
            # Never in one millisecond, or MLflow could not tell which sample is the latest.
            self._last_sample = max(self._last_save, self._last_sample + 0.002)
            self.unsaved_news = False
            # Only the latest bins are shown, and they are most of its size.
            parameters = {name: each | {"bins": []} for name, each in status["parameters"].items()}
            brief = status | {"parameters": parameters, "robots": {}}
            self._journal.add_sample(self._last_sample, brief)


def _outcome(assignment: Open, result: EpisodeResult) -> Outcome:
    returned = math.nan if result.episode_return is None else float(result.episode_return)
    return Outcome(
        assignment.round, assignment.point, assignment.role, bool(result.success), returned
    )
