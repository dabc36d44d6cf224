"""The state of an experiment and every change to it, for one thread at a time."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

import numpy as np

from adr.config import Config
from adr.controller.assignments import Assignments, episode_seeds
from adr.controller.ledger import Ledger, describe
from adr.controller.resume import Changes, settings
from adr.controller.tally import Tally
from adr.episodes import Assignment, EpisodeResult, RefusedResults, flaw
from adr.parameters import Ranges
from adr.ranges.adaptive import Adaptive
from adr.ranges.curriculum import Curriculum
from adr.status import ParameterStatus, Status
from adr.store import Store, StoredMeasurement

_RESERVED_IDS = 100_000
"""Ids are reserved on disk ahead of use, so that none is issued again after a crash."""
_SHORTEST_SAMPLING, _LONGEST_SAMPLING = 1.0, 60.0


class Experiment:
    def __init__(
        self, config: Config, store: Store, changes: Changes, clock: Callable[[], float]
    ) -> None:
        """Start the experiment in an empty store, or resume it with these changes of config."""
        self._config = config
        self._store = store
        self._clock = clock
        self._last_sample = self._last_news = clock()
        self.ledger = Ledger(config, store.measurements())
        reconsidered = list(self.ledger.reconsidered()) if changes.of_parameters else []
        for entry in reconsidered:
            self.ledger.put(entry)
        self._belief = self.ledger.belief()
        self._tally = Tally()
        self._reserved = store.document("reserved_ids") or 1
        self._assignments = Assignments(next_id=self._reserved)

        earlier, adaptation = store.latest_version(), config.adaptation
        kept = {
            name: each for name, each in (earlier or {}).items() if name not in changes.restarted
        }
        strategy = Adaptive(len(config.space), adaptation.widen_above, adaptation.narrow_below)
        self._curriculum = Curriculum(
            config.space, strategy, adaptation.max_margin, self._belief, kept
        )
        self.ranges = earlier or Ranges(0, "", {})
        if earlier is not None:
            self._tally.restore(store.document("tally"))
            if not changes.keys:
                self._curriculum.restore(store.document("curriculum"))
                self._assignments.restore(store.document("open_assignments"))

        with store.transaction(durable=True):
            store.put_document("id", store.document("id") or uuid.uuid4().hex)
            store.put_document("settings", settings(config))
            store.put_document("open_assignments", [])
            for entry in reconsidered:
                store.put_measurement(entry)
            if earlier is None:
                self._add_version("started")
            elif changes.keys:
                self._add_version(f"resumed with changes to {', '.join(changes.keys)}")
            elif self._curriculum.ranges() != dict(earlier):
                self._add_version("resumed with a measurement that a crash had left unapplied")
            self._save()
            self._sample()

    def assign(self, count: int) -> list[Assignment]:
        first = self._assignments.next_id
        if first + count > self._reserved:
            with self._store.transaction(durable=True):
                self._store.put_document("reserved_ids", first + count + _RESERVED_IDS)
            self._reserved = first + count + _RESERVED_IDS
        draws = self._curriculum.draw(count, np.random.default_rng([self._config.seed, first]))
        ids = self._assignments.issue(draws.points, draws.at_center.tolist(), self._clock())
        seeds = episode_seeds(self._config.seed, ids)
        return [
            Assignment(id, self._config.space.named(values), seed, self.ranges.version)
            for id, values, seed in zip(ids, draws.values, seeds, strict=True)
        ]

    def report(self, results: Iterable[EpisodeResult]) -> int:
        now = self._clock()
        flaws, counted, assignments = [], [], []
        for result in results:
            if problem := flaw(result):
                flaws.append(problem)
            elif not self._assignments.was_issued(result.id):
                flaws.append(f"result {result.id}: no assignment has this id")
            elif assignment := self._assignments.close(result.id, now):
                counted.append(result)
                assignments.append(assignment)
        if counted:
            self._tally.add(counted, [each.at_center for each in assignments], now)
            points = np.array([each.point for each in assignments])
            success = np.array([result.success for result in counted], dtype=bool)
            self._record(self._curriculum.learn(points, success))
        if flaws:
            raise RefusedResults(flaws, len(counted))
        return len(counted)

    def abandon(self, ids: Iterable[int]) -> None:
        for id in ids:
            self._assignments.close(id, self._clock())

    def enter(self, entry: StoredMeasurement) -> None:
        """Store a new or newly fitted measurement, and let the ranges follow the estimate."""
        # On disk before anything else knows of it, so that a failed write can be retried.
        with self._store.transaction(durable=True):
            self._store.put_measurement(entry)
        self.ledger.put(entry)
        with self._store.transaction(durable=False):
            if entry.state != "pending":
                self._belief = self.ledger.belief()
                # Before the first episode there is no policy that a jump could lose.
                self._curriculum.follow(self._belief, at_once=self._tally.episodes == 0)
                if self._curriculum.ranges() != dict(self.ranges):
                    self._add_version(describe(entry))
                self._last_news = self._clock()
                self._sample()
            self._save()

    def status(self) -> Status:
        estimates = self._belief.estimates(self._config.space)
        parameters = {
            each.name: ParameterStatus(
                **vars(self.ranges[each.name]),
                limits=each.limits,
                scale=each.scale,
                estimate=estimates[each.name],
            )
            for each in self._config.space.parameters
        }
        return Status(
            experiment=self._config.name,
            version=self.ranges.version,
            cause=self.ranges.cause,
            parameters=parameters,
            **self._tally.summary(self._clock()),
            **self.ledger.summary(),
        )

    def stop(self) -> None:
        """Save all that the next start needs to go on as if there had been no break."""
        with self._store.transaction(durable=True):
            self._store.put_document("reserved_ids", self._assignments.next_id)
            self._store.put_document("open_assignments", self._assignments.state())
            self._sample()
            self._tally.forget_pace()
            self._save()

    def _record(self, causes: Sequence[str]) -> None:
        # Samples thin out as the last news recedes, so that a run of days stays small.
        now = self._clock()
        interval = min(max((now - self._last_news) / 100, _SHORTEST_SAMPLING), _LONGEST_SAMPLING)
        sample_due = now - self._last_sample >= interval
        if causes or sample_due:
            with self._store.transaction(durable=False):
                if causes:
                    self._add_version("; ".join(causes))
                if sample_due:
                    self._sample()
                self._save()

    def _add_version(self, cause: str) -> None:
        self.ranges = Ranges(self.ranges.version + 1, cause, self._curriculum.ranges())
        self._store.add_version(self.ranges, self._clock(), self._tally.episodes)

    def _sample(self) -> None:
        self._last_sample = self._clock()
        self._store.add_sample(self._last_sample, self.status())

    def _save(self) -> None:
        self._store.put_document("curriculum", self._curriculum.state())
        self._store.put_document("tally", self._tally.state())
        self._store.put_document("status", asdict(self.status()))
