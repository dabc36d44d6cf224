"""Keeps assignments at hand, so that no worker waits for the controller."""

import math
import statistics
from collections import deque

from adr.core.episodes import AssignmentArrays

_STOCK_SECONDS = 0.4  # How long it should last. More would follow the ranges later.
_REMEMBERED_NEEDS = 32


class AssignmentStock:
    """The assignments that have come from the controller, and the count of those on order."""

    def __init__(self) -> None:
        self._stock = AssignmentArrays.empty()
        self._needs: deque[int] = deque(maxlen=_REMEMBERED_NEEDS)
        self._ordered = 0
        self._is_refused = False

    def order(self, workers: int, rollout_seconds: float, next_need: int) -> int:
        """Return how many more to ask for: at least enough for a rollout of every worker."""
        rollouts = workers * max(_STOCK_SECONDS / (rollout_seconds or 1), 1)
        target = math.ceil(rollouts * statistics.fmean(self._needs or [0])) + next_need
        wanted = max(target - len(self._stock) - self._ordered, 0)
        self._ordered += wanted
        return wanted

    def add(self, assignments: AssignmentArrays, ordered: int) -> None:
        """Take the answer to an order. If it is empty, workers go on and repeat their values."""
        self._ordered -= ordered
        self._is_refused = not assignments
        if batches := [batch for batch in (self._stock, assignments) if batch]:
            self._stock = AssignmentArrays.concatenate(batches)

    def should_wait_for(self, count: int) -> bool:
        return count > len(self._stock) and not self._is_refused

    def take(self, count: int) -> AssignmentArrays:
        """Return up to so many."""
        self._needs.append(count)
        taken, self._stock = self._stock[:count], self._stock[count:]
        return taken

    def clear(self) -> list[int]:
        """Give up all that are in stock, and return their ids."""
        ids: list[int] = self._stock.ids.tolist()
        self._stock = AssignmentArrays.empty()
        return ids
