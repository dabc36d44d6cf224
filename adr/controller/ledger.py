"""The measurements of an experiment, and the estimate that follows from them.

Which of them count is worked out from the measurements alone, whatever order they arrived in. So
one that is retracted leaves no trace.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adr.belief import Belief
from adr.calibrate.course import Course
from adr.calibrate.estimate import combine
from adr.calibrate.likelihood import Likelihood
from adr.calibrate.outcomes import extra_margin
from adr.errors import InputError
from adr.measurements import Outcomes, State, Verdict
from adr.parameters import Space
from adr.status import Change, RobotStatus
from adr.store import StoredMeasurement


class Ledger:
    """An in-memory view. The controller writes each entry to the store before it `put`s it."""

    def __init__(self, space: Space, entries: Iterable[StoredMeasurement]) -> None:
        self._space = space
        self.entries = {entry.id: entry for entry in entries}
        self._robots: dict[str, _Robot] = {}
        self._judge(dict.fromkeys(entry.robot for entry in self.entries.values()))

    def __getitem__(self, id: str) -> StoredMeasurement:
        if id not in self.entries:
            raise InputError(f'no measurement has the id "{id}". adr measurements lists them.')
        return self.entries[id]

    def put(self, entry: StoredMeasurement) -> list[StoredMeasurement]:
        """Add or replace an entry. Return those whose state differs from the stored one now."""
        self.entries[entry.id] = entry
        return self._judge([entry.robot])

    def earlier(self, entry: StoredMeasurement) -> StoredMeasurement | None:
        """Return the measurement that already says all that this one does, if any."""
        if (known := self.entries.get(entry.id)) is not None:
            if (known.robot, known.digest) != (entry.robot, entry.digest):
                raise InputError(
                    f'the id "{entry.id}" belongs to another measurement. Use a new id.'
                )
            return known
        logs = entry.logs
        for other in reversed(self.entries.values()):
            theirs = other.logs if other.state in ("pending", "applied") else set()
            if other.robot != entry.robot or not logs & theirs:
                continue
            if logs < theirs or (logs == theirs and entry.data["columns"] == other.data["columns"]):
                return other
            if not logs >= theirs:
                raise InputError(
                    f"some of these logs are part of {other}. "
                    "Send only the new ones, or all of them together."
                )
        return None

    def ruled(self, id: str, verdict: Verdict) -> StoredMeasurement:
        """Return an entry with a user's verdict on it."""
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

    def next_pending(self) -> StoredMeasurement | None:
        return next((entry for entry in self.entries.values() if entry.state == "pending"), None)

    def changes(self, robot: str) -> list[Change]:
        return self._robots[robot].status.changes if robot in self._robots else []

    def summary(self) -> dict[str, Any]:
        """Return the fields of `Status` that are about measurements."""
        states = Counter(entry.state for entry in self.entries.values())
        return {
            "measurements": states.total(),
            "pending_measurements": states["pending"],
            "held_measurements": states["held"],
            "combinations": self.belief.combinations,
            "robots": {name: robot.status for name, robot in self._robots.items()},
        }

    def _judge(self, names: Iterable[str]) -> list[StoredMeasurement]:
        changed: list[StoredMeasurement] = []
        for name in names:
            own = [entry for entry in self.entries.values() if entry.robot == name]
            judged = self._robots.setdefault(name, _Robot(self._space)).judge(own)
            changed += (new for old, new in zip(own, judged, strict=True) if new != old)
        self.entries.update((entry.id, entry) for entry in changed)
        robots = self._robots.values()
        known = [robot.course.now for robot in robots if robot.measured.any()]
        measured = np.any([np.zeros(len(self._space)), *(r.measured for r in robots)], axis=0)
        margin = max((robot.extra_margin for robot in robots), default=0.0)
        self.belief: Belief = replace(combine(self._space, known, measured), extra_margin=margin)
        return changed


class _Robot:
    def __init__(self, space: Space) -> None:
        self._space = space
        self.course = Course(space)
        self._followed: list[tuple[Any, ...]] = []

    def judge(self, entries: Sequence[StoredMeasurement]) -> list[StoredMeasurement]:
        """Return the robot's entries, given in order of arrival, each with its state."""
        replaced = _superseded(entries)
        counting = [each for each in entries if _is_sound(each) and each.id not in replaced]
        counting.sort(key=lambda entry: entry.time)
        self._follow(counting)
        applied = [each.evidence for each in counting if each.id not in self.course.held]
        named = [name for evidence in applied if evidence for name in evidence.names]
        self.measured = np.isin(self._space.names, named)
        reports = [
            (Outcomes(each.data["successes"], each.data["episodes"]), each.data["simulated"])
            for each in counting
            if each.kind == "outcomes"
        ]
        self.extra_margin = extra_margin(reports)
        estimates = combine(self._space, [self.course.now], self.measured).estimates(self._space)
        self.status = RobotStatus(
            measurements=len(entries),
            episodes=sum(outcomes.episodes for outcomes, _ in reports),
            successes=sum(outcomes.successes for outcomes, _ in reports),
            estimates={name: each for name, each in estimates.items() if each is not None},
            changes=[
                Change(each.time, each.id, self.course.changes[each.id])
                for each in counting
                if each.id in self.course.changes
            ],
        )
        states = (self._state(entry, replaced) for entry in entries)
        return [
            replace(e, state=s, reason=why) for e, (s, why) in zip(entries, states, strict=True)
        ]

    def _follow(self, entries: Sequence[StoredMeasurement]) -> None:
        """Go on from where the course is, unless its past has changed."""
        steps = [(e.id, e.evidence, e.verdict == "accept") for e in entries if e.evidence]
        if steps[: len(self._followed)] != self._followed:
            self.course, self._followed = Course(self._space), []
        for id, evidence, accepted in steps[len(self._followed) :]:
            self.course.add(id, Likelihood.of(self._space, evidence), accepted)
        self._followed = list(steps)

    def _state(self, entry: StoredMeasurement, replaced: dict[str, str]) -> tuple[State, str]:
        if entry.state == "pending":
            return "pending", ""
        if entry.verdict == "retract":
            return "retracted", ""
        if entry.id in replaced:
            return "superseded", f"its logs are part of {replaced[entry.id]}."
        reason = self.course.held.get(entry.id, "") if _is_sound(entry) else entry.fault
        return ("held", reason) if reason else ("applied", "")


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
