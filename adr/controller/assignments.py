"""The assignments that are out, waiting for their results."""

import math
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.episodes import MAX_ASSIGNMENTS

LIFETIME = 3600.0
"""Seconds after which an assignment without a result expires."""


class Open(NamedTuple):
    point: Array
    role: int
    round: int
    expiry: float


class Assignments:
    """An assignment that expires or is abandoned counts as neither success nor failure."""

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id
        self.round = 0
        """Counts the calls that issued assignments."""
        self._open: OrderedDict[int, Open] = OrderedDict()

    def issue(self, points: Array, roles: Iterable[int], now: float) -> range:
        ids = range(self.next_id, self.next_id + len(points))
        self.next_id = ids.stop
        self.round += bool(ids)
        for id, point, role in zip(ids, points, roles, strict=True):
            self._open[id] = Open(point, role, self.round, now + LIFETIME)
        while self._open and (
            len(self._open) > MAX_ASSIGNMENTS or next(iter(self._open.values())).expiry < now
        ):
            self._open.popitem(last=False)
        return ids

    @property
    def oldest_open_round(self) -> float:
        return next((each.round for each in self._open.values()), math.inf)

    def was_issued(self, id: int) -> bool:
        return 1 <= id < self.next_id

    def close(self, id: int, now: float) -> Open | None:
        """Return the assignment, unless it was closed before or has expired."""
        assignment = self._open.pop(id, None)
        return assignment if assignment is not None and assignment.expiry >= now else None

    def state(self) -> dict[str, Any]:
        rows = [[id, each.point.tolist(), *each[1:]] for id, each in self._open.items()]
        return {"round": self.round, "open": rows}

    def restore(self, state: dict[str, Any]) -> None:
        self.round = state["round"]
        for id, point, *rest in state["open"]:
            self._open[id] = Open(np.array(point), *rest)


def episode_seeds(seed: int, ids: range) -> Indices:
    """Hash the config's seed with each id (SplitMix64), so that no two runs share a sequence."""
    mixed = np.arange(ids.start, ids.stop, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.intp)
