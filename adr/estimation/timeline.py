"""Keeps a robot's gate up to date while measurements arrive late, change or are taken out.

The measurements are replayed from a checkpoint before the first one that differs. The cost of
that is in proportion to how far back it lies, and not to the length of the timeline.
"""

import bisect
from dataclasses import dataclass

from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.gate import Gate, GateDecision

_CHECKPOINTS_PER_DOUBLING = 4


@dataclass(frozen=True, order=True, slots=True)
class TimedEvidence:
    """A measurement's evidence, which sorts by its time and then by its arrival."""

    time: float
    arrival: int
    id: str
    evidence: Evidence
    accepted: bool


class Timeline:
    """One robot's evidence in the order of time, and the gate's decision on each piece."""

    def __init__(self, space: Space) -> None:
        self.gate = Gate(space)
        self.changes: dict[str, str] = {}  # By the id of the first measurement to show each.
        self._entries: list[TimedEvidence] = []
        self._by_id: dict[str, TimedEvidence] = {}
        self._decisions: dict[str, GateDecision] = {}
        self._confirmed: set[str] = set()
        self._checkpoints = {0: self.gate}
        """The gate, by the number of entries. Checkpoints thin out toward the past."""
        self._first_changed = 0

    def put(self, id: str, entry: TimedEvidence | None) -> None:
        """Add, replace or take out a measurement. It has no effect before `replay`."""
        if self._by_id.get(id) == entry:
            return
        if (old := self._by_id.pop(id, None)) is not None:
            index = bisect.bisect_left(self._entries, old)
            del self._entries[index]
            self._first_changed = min(self._first_changed, index)
        if entry is not None:
            index = bisect.bisect_left(self._entries, entry)
            self._entries.insert(index, entry)
            self._by_id[id] = entry
            self._first_changed = min(self._first_changed, index)

    def replay(self) -> set[str]:
        """Bring the gate up to date. Return the ids of those that may have changed state."""
        start = max(count for count in self._checkpoints if count <= self._first_changed)
        end = len(self._entries)
        affected: set[str] = set()
        while len(self._decisions) > start:
            id, decision = self._decisions.popitem()
            affected.update([id, *decision.confirmed])
            self._confirmed.difference_update(decision.confirmed)
            if decision.change:
                self.changes.popitem()
        self.gate = self._checkpoints[start]
        self._checkpoints = {
            count: gate
            for count, gate in self._checkpoints.items()
            if count <= start and _is_checkpoint(count, end)
        }
        for count, entry in enumerate(self._entries[start:], start + 1):
            self.gate, decision = self.gate.update(entry.id, entry.evidence, entry.accepted)
            self._decisions[entry.id] = decision
            affected.update([entry.id, *decision.confirmed])
            self._confirmed.update(decision.confirmed)
            if decision.change:
                first_id = decision.confirmed[0] if decision.confirmed else entry.id
                self.changes[first_id] = decision.change
            if _is_checkpoint(count, end):
                self._checkpoints[count] = self.gate
        self._first_changed = end
        return affected

    def why_held(self, id: str) -> str:
        """Return the gate's reason to hold a measurement, or "" if it has none."""
        return "" if id in self._confirmed else self._decisions.get(id, GateDecision()).held


def _is_checkpoint(count: int, end: int) -> bool:
    spacing = 1 << ((end - count) // (2 * _CHECKPOINTS_PER_DOUBLING)).bit_length()
    return count % spacing == 0
