"""The assignments that wait for their results."""

from collections import OrderedDict, defaultdict
from typing import NamedTuple

import numpy as np

from adr.core.arrays import Array, Indices, NamedArrays
from adr.core.episodes import MAX_ASSIGNMENTS
from adr.ranges.episodes import CENTER, OTHER, ROBOT, Draws

_LIFETIME = 3600.0  # seconds after which an assignment without a result expires
_MAX_OVERDUE_VALUES = 8_000_000  # Those of lost episodes would otherwise fill memory for an hour.


class OpenAssignment(NamedTuple):
    """An assignment that waits for its result."""

    point: Array
    role: int
    batch: range  # The ids that were assigned in the same call
    expiry: float
    reported: set[int] | None = None  # The numbers of its episodes so far, if it lasts for several


class Assignments:
    """The open assignments. One that expires or is abandoned is neither success nor failure."""

    def __init__(self, next_id: int, parameters: int) -> None:
        self.next_id = next_id
        self._parameters = parameters
        self.awaited: OrderedDict[int, OpenAssignment] = OrderedDict()
        """Those that later results wait for, oldest first."""
        self._overdue: OrderedDict[int, OpenAssignment] = OrderedDict()
        self._lasting: OrderedDict[int, OpenAssignment] = OrderedDict()
        self._max_overdue = min(_MAX_OVERDUE_VALUES // max(parameters, 1), MAX_ASSIGNMENTS)

    def issue(self, draws: Draws, now: float) -> Indices:
        ids = range(self.next_id, self.next_id + len(draws))
        self.next_id = ids.stop
        for id, point, role in zip(ids, draws.points, draws.roles.tolist(), strict=True):
            # A copy, since a view would keep its whole batch in memory.
            self.awaited[id] = OpenAssignment(point.copy(), role, ids, now + _LIFETIME)
        _drop_oldest(self._overdue, self._max_overdue, now)
        _drop_oldest(self._lasting, MAX_ASSIGNMENTS, now)
        _drop_oldest(self.awaited, MAX_ASSIGNMENTS, now)
        return np.arange(ids.start, ids.stop)

    def stop_waiting_for(self, id: int) -> None:
        """Mark one as overdue. Its result still counts if it comes."""
        self._overdue[id] = self.awaited.pop(id)

    def close(self, id: int) -> OpenAssignment | None:
        return (
            self.awaited.pop(id, None) or self._overdue.pop(id, None) or self._lasting.pop(id, None)
        )

    def receive(self, id: int, episode: int | None, now: float) -> OpenAssignment | None:
        """Return a result's assignment, unless the result came before or is too late.

        A numbered result keeps it open. A draw that fails yields more episodes than one that
        succeeds, since they end sooner. So only the first is a fair sample of the ranges, and the
        others count as training.
        """
        if (assignment := self.close(id)) is None or assignment.expiry < now:
            return None
        if episode is None:
            return assignment
        reported = assignment.reported or set()
        role = assignment.role if assignment.role in (CENTER, ROBOT) else OTHER
        self._lasting[id] = assignment._replace(
            role=role, expiry=now + _LIFETIME, reported=reported
        )
        if episode in reported:
            return None
        reported.add(episode)
        return assignment

    def arrays(self) -> NamedArrays:
        assignments = self._overdue | self.awaited | self._lasting
        rows = assignments.values()
        return {
            "ids": np.array(list(assignments), np.intp),
            "points": np.reshape([row.point for row in rows], (len(rows), self._parameters)),
            "roles": np.array([row.role for row in rows], np.intp),
            "batches": np.array([(row.batch.start, row.batch.stop) for row in rows], np.intp),
            "expiries": np.array([row.expiry for row in rows]),
            "overdue": np.arange(len(rows)) < len(self._overdue),
            "reported": np.array(
                [(id, number) for id, row in self._lasting.items() for number in row.reported or ()]
            ),
        }

    def restore_arrays(self, arrays: NamedArrays) -> None:
        reported = defaultdict(set)
        for id, number in arrays.get("reported", np.empty(0)).tolist():
            reported[id].add(number)
        names = ("ids", "overdue", "roles", "batches", "expiries")
        rows = zip(arrays["points"], *(arrays[name].tolist() for name in names), strict=True)
        for point, id, is_overdue, role, batch, expiry in rows:
            home = (
                self._lasting if id in reported else self._overdue if is_overdue else self.awaited
            )
            home[id] = OpenAssignment(point.copy(), role, range(*batch), expiry, reported.get(id))


def _drop_oldest(assignments: OrderedDict[int, OpenAssignment], keep: int, now: float) -> None:
    while assignments and (
        len(assignments) > keep or next(iter(assignments.values())).expiry < now
    ):
        assignments.popitem(last=False)


def episode_seeds(seed: int, ids: Indices) -> Indices:
    """Hash the config's seed with each id (SplitMix64), so that no two runs share a sequence."""
    mixed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.intp)
