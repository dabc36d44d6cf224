"""One robot's measurements, and the state that each has in the light of the others."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from scipy.special import betaincinv

from adr.core.errors import join_names
from adr.core.measurements import State
from adr.core.parameters import Space
from adr.core.status import Change, RobotStatus
from adr.estimation.fleet import fleet_estimate
from adr.estimation.forecast import RealEpisodes
from adr.estimation.stored_measurement import StoredMeasurement
from adr.estimation.timeline import TimedEvidence, Timeline

_CHANGES_SHOWN = 20
_VOUCHED_SHARE = 0.25
_RECENT_EPISODES = 50
_CONFIDENCE = 0.95
_MARGIN_PER_SHORTFALL = 0.5


class RobotMeasurements:
    """The part of the ledger that is about one robot."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._entries: dict[str, StoredMeasurement] = {}
        self._arrival: dict[str, int] = {}
        self._ids_by_kind: dict[str, list[str]] = defaultdict(list)
        self._dirty_ids: set[str] = set()
        self._undecided_ids: set[str] = set()
        self._accepted_ids: set[str] = set()
        self._far_from_fleet = ""  # Why none of its evidence counts
        self._superseded_by: dict[str, str] = {}
        self._timeline = Timeline(space)
        self._outcomes: list[dict[str, Any]] = []  # The reports that count, in order of time.
        self.extra_margin = 0.0

    def of_kind(self, kind: str) -> list[StoredMeasurement]:
        """Return the measurements of one kind, in order of arrival."""
        return [self._entries[id] for id in self._ids_by_kind[kind]]

    def put(self, entry: StoredMeasurement) -> None:
        """Add or replace an entry. It has no effect before `update`."""
        if entry.id not in self._entries:
            self._arrival[entry.id] = len(self._arrival)
            self._ids_by_kind[entry.kind].append(entry.id)
        self._entries[entry.id] = entry
        self._dirty_ids.add(entry.id)
        self._accepted_ids.discard(entry.id)
        if entry.verdict == "accept":
            self._accepted_ids.add(entry.id)

    def update(self) -> None:
        """Take in what was `put`. The entries keep their states until `decide_states`."""
        ids, self._dirty_ids = self._dirty_ids, set()
        kinds = {self._entries[id].kind for id in ids}
        if "logs" in kinds:
            self._superseded_by = _find_superseded(self.of_kind("logs"))
            ids.update(self._ids_by_kind["logs"])
        if "outcomes" in kinds:
            usable = filter(_is_usable, self.of_kind("outcomes"))
            self._outcomes = [entry.data for entry in sorted(usable, key=attrgetter("judged_time"))]
            self.extra_margin = _extra_margin(self._outcomes)
        for entry in self._in_order_of_arrival(ids):
            self._timeline.put(entry.id, self._timed_evidence(entry))
        ids |= self._timeline.replay()
        gate = self._timeline.gate
        self.likelihood = gate.likelihood
        self.measured = np.array([name in gate.measured_names for name in self._space.names])
        vars(self).pop("status", None)  # Clears the cached property.
        self._undecided_ids |= ids

    @property
    def is_outlier(self) -> bool:
        return bool(self._far_from_fleet)

    def decide_states(self, oddities: Mapping[str, str]) -> list[StoredMeasurement]:
        """Return the entries whose state changes. `oddities` set the robot apart from its fleet."""
        unaccepted = [text for name, text in oddities.items() if not self._is_accepted(name)]
        far_from_fleet = ""
        if unaccepted:
            far_from_fleet = (
                f"this robot is far from the rest of the fleet: {join_names(unaccepted, 2)}. "
                "Check the units. If it really differs so, accept that measurement."
            )
        ids, self._undecided_ids = self._undecided_ids, set()
        if far_from_fleet != self._far_from_fleet:
            ids, self._far_from_fleet = set(self._entries), far_from_fleet
        changed = []
        for entry in self._in_order_of_arrival(ids):
            state, reason = self._state_and_reason(entry)
            if (state, reason) != (entry.state, entry.reason):
                self._entries[entry.id] = replace(entry, state=state, reason=reason)
                changed.append(self._entries[entry.id])
        return changed

    @property
    def changes(self) -> list[Change]:
        latest = list(self._timeline.changes.items())[-_CHANGES_SHOWN:]
        return [Change(self._entries[id].judged_time, id, summary) for id, summary in latest]

    @cached_property
    def status(self) -> RobotStatus:
        space = self._space
        estimates = fleet_estimate(space, [self.likelihood], self.measured).estimates(space)
        return RobotStatus(
            measurements=len(self._entries),
            episodes=sum(report["episodes"] for report in self._outcomes),
            successes=sum(report["successes"] for report in self._outcomes),
            estimates={name: estimate for name, estimate in estimates.items() if estimate},
            changes=self.changes,
        )

    @property
    def real_episodes(self) -> list[RealEpisodes]:
        """The real episodes that count, since the robot last changed."""
        since = max((change.time for change in self.changes), default=-math.inf)
        return [
            RealEpisodes(entry.data["successes"], entry.data["episodes"], _policy_step(entry))
            for entry in self.of_kind("outcomes")
            if _is_usable(entry) and entry.judged_time >= since
        ]

    def _is_accepted(self, parameter: str) -> bool:
        """Tell whether a user has vouched for about the value that this parameter now has."""
        axis = self._space.index(parameter)
        span = self._space.span[axis]
        value = self.likelihood.posterior_mean[axis] * span
        accepted = (
            self._entries[id].evidence for id in self._accepted_ids - self._superseded_by.keys()
        )
        return any(
            math.isclose(mean, value, rel_tol=_VOUCHED_SHARE, abs_tol=_VOUCHED_SHARE * span / 10)
            for evidence in filter(None, accepted)
            for name, mean in zip(evidence.names, evidence.mean, strict=True)
            if name == parameter
        )

    def _in_order_of_arrival(self, ids: set[str]) -> list[StoredMeasurement]:
        return [self._entries[id] for id in sorted(ids, key=self._arrival.__getitem__)]

    def _timed_evidence(self, entry: StoredMeasurement) -> TimedEvidence | None:
        if entry.evidence is None or not _is_usable(entry) or entry.id in self._superseded_by:
            return None
        arrival = self._arrival[entry.id]
        accepted = entry.verdict == "accept"
        return TimedEvidence(entry.judged_time, arrival, entry.id, entry.evidence, accepted)

    def _state_and_reason(self, entry: StoredMeasurement) -> tuple[State, str]:
        if entry.state == "pending":
            return "pending", ""
        if entry.verdict == "retract":
            return "retracted", ""
        if entry.id in self._superseded_by:
            return "superseded", f"its logs are part of {self._superseded_by[entry.id]}."
        reason = self._timeline.why_held(entry.id) if _is_usable(entry) else entry.fault
        if entry.evidence is not None:
            reason = reason or self._far_from_fleet
        return ("held", reason) if reason else ("applied", "")


def _policy_step(outcomes: StoredMeasurement) -> int:
    """Return how far the policy had been trained: no further than when its outcomes arrived."""
    at_arrival = outcomes.step or 0
    return min(outcomes.data.get("policy_steps") or at_arrival, at_arrival)


def _is_usable(entry: StoredMeasurement) -> bool:
    """Tell whether nothing but the other measurements could keep it from counting."""
    has_content = entry.evidence is not None or entry.kind == "outcomes"
    return has_content and entry.verdict != "retract" and (not entry.fault or bool(entry.verdict))


def _find_superseded(entries: Sequence[StoredMeasurement]) -> dict[str, str]:
    """Map each id to that of a fuller or later entry with its logs, so that none counts twice."""
    latest_by_digest: dict[str, str] = {}
    superseded_by = {}
    for entry in sorted(entries, key=lambda entry: len(entry.recordings))[::-1]:
        if shared := entry.log_digests & latest_by_digest.keys():
            superseded_by[entry.id] = latest_by_digest[min(shared)]
        elif _is_usable(entry):
            latest_by_digest |= dict.fromkeys(entry.log_digests, entry.id)
    return superseded_by


def _extra_margin(reports: Sequence[dict[str, Any]]) -> float:
    """Return the margin for the worst shortfall of a robot's success behind the simulation's.

    The reports are in order of time, and `simulated` is the rate in simulation at that time.
    What was once needed stays: a policy that does better with more margin would lose it again.
    """
    counts = map(itemgetter("episodes", "successes", "simulated"), reports)
    rows = [(episodes, successes, rate * episodes) for episodes, successes, rate in counts]
    totals = np.cumsum([(0, 0, 0), *rows], axis=0)
    # Each report's window holds as few of those before it as make up the recent episodes.
    starts = np.searchsorted(totals[:, 0], totals[1:, 0] - _RECENT_EPISODES, side="right") - 1
    windows = totals[1:] - totals[np.maximum(starts, 0)]
    has_failures = windows[:, 1] < windows[:, 0]
    episodes, successes, expected = windows[has_failures].T
    upper_bound = betaincinv(successes + 1, episodes - successes, _CONFIDENCE)  # Clopper-Pearson.
    return _MARGIN_PER_SHORTFALL * float(np.max(expected / episodes - upper_bound, initial=0))
