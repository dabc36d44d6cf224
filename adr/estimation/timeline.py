"""Keeps a robot's course up to date while measurements arrive late, change or are taken out.

The course is followed again from the first place that differs. The cost of that is in proportion
to how far back the place lies, and not to the length of the timeline.
"""

import bisect
from dataclasses import dataclass

from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.gate import Gate, GateDecision

_MARKS_PER_DOUBLING = 4


@dataclass(frozen=True, order=True, slots=True)
class TimedEvidence:
    time: float
    arrival: int
    """Orders the measurements of one time."""
    id: str
    evidence: Evidence
    accepted: bool


class Timeline:
    def __init__(self, space: Space) -> None:
        self.course = Gate(space)
        self.changes: dict[str, str] = {}
        """What changed, by the id of the first measurement that showed it."""
        self._steps: list[TimedEvidence] = []
        self._by_id: dict[str, TimedEvidence] = {}
        self._turns: dict[str, GateDecision] = {}
        self._confirmed: set[str] = set()
        self._marks = {0: self.course}
        """The course after so many steps. They thin out toward the past."""
        self._unchanged = 0

    def put(self, id: str, step: TimedEvidence | None) -> None:
        """Add, replace or take out a measurement. It has no effect before `follow`."""
        if self._by_id.get(id) == step:
            return
        if (old := self._by_id.pop(id, None)) is not None:
            del self._steps[place := bisect.bisect_left(self._steps, old)]
            self._unchanged = min(self._unchanged, place)
        if step is not None:
            self._steps.insert(place := bisect.bisect_left(self._steps, step), step)
            self._by_id[id], self._unchanged = step, min(self._unchanged, place)

    def follow(self) -> set[str]:
        """Bring the course up to date. Return the ids of those that may have changed state."""
        self._marks = {at: each for at, each in self._marks.items() if at <= self._unchanged}
        start, end, touched = max(self._marks), len(self._steps), set[str]()
        while len(self._turns) > start:
            id, turn = self._turns.popitem()
            touched.update([id, *turn.confirmed])
            self._confirmed.difference_update(turn.confirmed)
            if turn.change:
                self.changes.popitem()
        self.course = self._marks[start]
        for count, step in enumerate(self._steps[start:], start + 1):
            self.course, turn = self.course.then(step.id, step.evidence, step.accepted)
            self._turns[step.id] = turn
            touched.update([step.id, *turn.confirmed])
            self._confirmed.update(turn.confirmed)
            if turn.change:
                self.changes[(*turn.confirmed, step.id)[0]] = turn.change
            if _is_kept(count, end):
                self._marks[count] = self.course
        self._marks = {at: each for at, each in self._marks.items() if _is_kept(at, end)}
        self._unchanged = end
        return touched

    def why_held(self, id: str) -> str:
        return self._turns[id].held if id in self._turns and id not in self._confirmed else ""


def _is_kept(mark: int, end: int) -> bool:
    spacing = 1 << ((end - mark) // (2 * _MARKS_PER_DOUBLING)).bit_length()
    return mark % spacing == 0
