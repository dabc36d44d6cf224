"""The measurements of an experiment, and the estimate that follows from them.

Which of them count is worked out from the measurements alone, whatever order they arrived in. So
one that is retracted leaves no trace.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.errors import InputError
from adr.core.estimate import HardwareEstimate
from adr.core.measurements import Review, State
from adr.core.parameters import Space
from adr.core.status import Change
from adr.estimation.fleet import fleet_estimate
from adr.estimation.forecast import RealEpisodes
from adr.estimation.outliers import find_outliers
from adr.estimation.robot_measurements import RobotMeasurements
from adr.estimation.stored_measurement import StoredMeasurement

_MAX_MARGIN_PER_ROBOT = 0.1


class Ledger:
    """All measurements, in memory. The controller stores each entry before it `put`s it."""

    def __init__(self, space: Space, entries: Iterable[StoredMeasurement]) -> None:
        self._space = space
        self._entries: dict[str, StoredMeasurement] = {}
        self._arrivals: list[str] = []
        self._by_state: dict[State, dict[str, StoredMeasurement]] = defaultdict(dict)
        self.pending = self._by_state["pending"]
        self.robots: dict[str, RobotMeasurements] = {}
        self.put(entries)

    def __getitem__(self, id: str) -> StoredMeasurement:
        if id not in self._entries:
            raise InputError(f'no measurement has the id "{id}". adr measurements lists them.')
        return self._entries[id]

    def __contains__(self, id: str) -> bool:
        return id in self._entries

    def page(self, after: int, limit: int) -> list[StoredMeasurement]:
        """Return at most `limit` entries in order of arrival, skipping the first `after`."""
        return [self._entries[id] for id in self._arrivals[after : after + limit]]

    def put(self, entries: Iterable[StoredMeasurement]) -> list[StoredMeasurement]:
        """Add or replace entries. Return those whose state differs from the stored one now."""
        affected = {}
        for entry in entries:
            self._index(entry)
            if entry.robot not in self.robots:
                self.robots[entry.robot] = RobotMeasurements(self._space)
            affected[entry.robot] = self.robots[entry.robot]
            affected[entry.robot].put(entry)
        for robot in affected.values():
            robot.update()
        candidates = {name: robot for name, robot in self.robots.items() if robot.measured.any()}
        likelihoods = {name: robot.likelihood for name, robot in candidates.items()}
        outliers = find_outliers(self._space, likelihoods)
        changed = [
            entry
            for name, robot in self.robots.items()
            for entry in robot.decide_states(outliers.get(name, {}))
        ]
        for entry in changed:
            self._index(entry)
        robots = [robot for robot in candidates.values() if not robot.is_outlier]
        none_measured = np.zeros(len(self._space))
        measured = np.any([none_measured, *(robot.measured for robot in robots)], axis=0)
        estimate = fleet_estimate(self._space, [robot.likelihood for robot in robots], measured)
        margins = [robot.extra_margin for robot in self.robots.values()]
        margin = min(max(margins, default=0.0), sum(np.minimum(margins, _MAX_MARGIN_PER_ROBOT)))
        self.estimate: HardwareEstimate = replace(estimate, extra_margin=float(margin))
        return changed

    def find_duplicate(self, entry: StoredMeasurement) -> StoredMeasurement | None:
        """Return a measurement of another id that already says all that this one does."""
        logs = entry.log_digests
        if not logs or entry.robot not in self.robots:
            return None
        for other in reversed(self.robots[entry.robot].of_kind("logs")):
            if other.state not in ("pending", "applied") or not logs & other.log_digests:
                continue
            if entry.reads_like(other) or (other.contains(entry) and not entry.contains(other)):
                return other
            if not entry.contains(other):
                raise InputError(
                    f"some of these logs are part of {other}. "
                    "Send only the new ones, or all of them together."
                )
        return None

    def with_verdict(self, id: str, verdict: Review) -> StoredMeasurement:
        entry = self[id]
        if verdict == "retract":
            return replace(entry, verdict=verdict)
        if entry.state == "retracted":
            return replace(entry, verdict=None)
        if entry.state == "held" and entry.evidence is None:
            raise InputError(f"{entry} has nothing that could be accepted: {entry.reason}")
        if entry.state in ("pending", "superseded"):
            raise InputError(f"{entry} is {entry.state}. Only a held or retracted one is accepted.")
        return replace(entry, verdict=verdict) if entry.state == "held" else entry

    def changes(self, robots: Iterable[str]) -> list[tuple[str, Change]]:
        """Return the changes that were detected in these robots, each with the robot's name."""
        names = (name for name in robots if name in self.robots)
        return [(name, change) for name in names for change in self.robots[name].changes]

    @property
    def held_logs(self) -> dict[str, StoredMeasurement]:
        return {id: entry for id, entry in self._by_state["held"].items() if entry.kind == "logs"}

    def applied_logs(self) -> list[StoredMeasurement]:
        logs = (entry for robot in self.robots.values() for entry in robot.of_kind("logs"))
        applied = (entry for entry in logs if entry.state == "applied")
        return sorted(applied, key=lambda entry: entry.judged_time)

    def real_episodes(self) -> list[list[RealEpisodes]]:
        """Return the reports of real episodes that count, robot by robot."""
        return [robot.real_episodes for robot in self.robots.values()]

    def summary(self) -> dict[str, Any]:
        """Return the fields of `Status` that are about measurements."""
        return {
            "measurements": len(self._entries),
            "pending_measurements": len(self.pending),
            "held_measurements": len(self._by_state["held"]),
            "combinations": self.estimate.combinations,
            "robots": {name: robot.status for name, robot in self.robots.items()},
        }

    def _index(self, entry: StoredMeasurement) -> None:
        if (old := self._entries.get(entry.id)) is None:
            self._arrivals.append(entry.id)
        elif old.state != entry.state:
            del self._by_state[old.state][entry.id]
        self._entries[entry.id] = self._by_state[entry.state][entry.id] = entry
