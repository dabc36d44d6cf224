"""One robot's measurements, and the state that each has in the light of the others."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from adr.core.measurements import Outcomes, State
from adr.core.parameters import Space
from adr.core.status import Change, RobotStatus
from adr.estimation.fleet import fleet_estimate
from adr.estimation.forecast import RealEpisodes
from adr.estimation.margin import extra_margin
from adr.estimation.stored_measurement import StoredMeasurement
from adr.estimation.timeline import TimedEvidence, Timeline

_CHANGES_SHOWN = 20


class RobotMeasurements:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._entries: dict[str, StoredMeasurement] = {}
        self._arrival: dict[str, int] = {}
        self._ids_by_kind: dict[str, list[str]] = defaultdict(list)
        self._unjudged: set[str] = set()
        self._superseded: dict[str, str] = {}
        self._timeline = Timeline(space)
        self._successes = self._episodes = 0
        self.extra_margin = 0.0

    def of_kind(self, kind: str) -> list[StoredMeasurement]:
        """In order of arrival."""
        return [self._entries[id] for id in self._ids_by_kind[kind]]

    def put(self, entry: StoredMeasurement) -> None:
        if entry.id not in self._entries:
            self._arrival[entry.id] = len(self._arrival)
            self._ids_by_kind[entry.kind].append(entry.id)
        self._entries[entry.id] = entry
        self._unjudged.add(entry.id)

    def judge(self) -> list[StoredMeasurement]:
        """Take in what was `put`, and return the entries whose state that changes."""
        ids, self._unjudged = self._unjudged, set()
        kinds = {self._entries[id].kind for id in ids}
        if "logs" in kinds:
            self._superseded = _superseded(self.of_kind("logs"))
            ids.update(self._ids_by_kind["logs"])
        if "outcomes" in kinds:
            self._count_outcomes()
        for id in sorted(ids, key=self._arrival.__getitem__):
            self._timeline.put(id, self._step(self._entries[id]))
        ids |= self._timeline.follow()
        self.known = self._timeline.course.now
        self.measured = np.array(
            [name in self._timeline.course.named for name in self._space.names]
        )
        vars(self).pop("status", None)
        changed = []
        for entry in map(self._entries.__getitem__, sorted(ids, key=self._arrival.__getitem__)):
            state, reason = self._state(entry)
            if (state, reason) != (entry.state, entry.reason):
                self._entries[entry.id] = replace(entry, state=state, reason=reason)
                changed.append(self._entries[entry.id])
        return changed

    @property
    def changes(self) -> list[Change]:
        latest = list(self._timeline.changes.items())[-_CHANGES_SHOWN:]
        return [Change(self._entries[id].time, id, summary) for id, summary in latest]

    @cached_property
    def status(self) -> RobotStatus:
        estimates = fleet_estimate(self._space, [self.known], self.measured).estimates(self._space)
        return RobotStatus(
            measurements=len(self._entries),
            episodes=self._episodes,
            successes=self._successes,
            estimates={name: each for name, each in estimates.items() if each is not None},
            changes=self.changes,
        )

    @property
    def reports(self) -> list[RealEpisodes]:
        """The real episodes that count, since the robot last changed."""
        since = max((change.time for change in self.changes), default=-math.inf)
        return [
            RealEpisodes(each.data["successes"], each.data["episodes"], _policy_step(each))
            for each in self.of_kind("outcomes")
            if _is_sound(each) and each.time >= since
        ]

    def _count_outcomes(self) -> None:
        counting = sorted(filter(_is_sound, self.of_kind("outcomes")), key=lambda each: each.time)
        reports = [
            (Outcomes(each.data["successes"], each.data["episodes"]), each.data["simulated"])
            for each in counting
        ]
        self.extra_margin = extra_margin(reports)
        self._successes = sum(outcomes.successes for outcomes, _ in reports)
        self._episodes = sum(outcomes.episodes for outcomes, _ in reports)

    def _step(self, entry: StoredMeasurement) -> TimedEvidence | None:
        if entry.evidence is None or not _is_sound(entry) or entry.id in self._superseded:
            return None
        accepted = entry.verdict == "accept"
        return TimedEvidence(
            entry.time, self._arrival[entry.id], entry.id, entry.evidence, accepted
        )

    def _state(self, entry: StoredMeasurement) -> tuple[State, str]:
        if entry.state == "pending":
            return "pending", ""
        if entry.verdict == "retract":
            return "retracted", ""
        if entry.id in self._superseded:
            return "superseded", f"its logs are part of {self._superseded[entry.id]}."
        reason = self._timeline.why_held(entry.id) if _is_sound(entry) else entry.fault
        return ("held", reason) if reason else ("applied", "")


def _policy_step(outcomes: StoredMeasurement) -> int:
    """No policy is newer than the training was when its outcomes arrived."""
    arrived = outcomes.step or 0
    return min(outcomes.data.get("policy_steps") or arrived, arrived)


def _is_sound(entry: StoredMeasurement) -> bool:
    """Tell whether nothing but the other measurements could keep it from counting."""
    has_content = entry.evidence is not None or entry.kind == "outcomes"
    return has_content and entry.verdict != "retract" and (not entry.fault or bool(entry.verdict))


def _superseded(entries: Sequence[StoredMeasurement]) -> dict[str, str]:
    """Return those whose logs a later one holds too, with its id, so that no log counts twice."""
    latest: dict[str, str] = {}
    replaced = {}
    for entry in reversed(entries):
        if shared := entry.logs & latest.keys():
            replaced[entry.id] = latest[min(shared)]
        elif _is_sound(entry):
            latest |= dict.fromkeys(entry.logs, entry.id)
    return replaced
