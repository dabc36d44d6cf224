"""Keeps the latest episodes, and finds where the policy's success last changed among them."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, Mask, NamedArrays
from adr.ranges.episodes import Outcomes

_CHANGE_Z_SCORE = 3.5
_MIN_VARIANCE = 0.02  # Of an outcome, so that a single surprise is no change


class Window:
    """A sliding window of episodes, in the order in which they were assigned.

    Results that come late tend to be alike, so at the end they would look like a change.
    """

    def __init__(self, parameters: int, capacity: int) -> None:
        self._capacity = capacity
        self._batches = [_compact(Outcomes.none(parameters))]
        self._size = 0

    def add(self, outcomes: Outcomes) -> None:
        if outcomes:
            self._batches.append(_compact(outcomes))
            self._size += len(outcomes)
        # Joining them copies the whole window, so it waits until they are needed, or too many.
        if self._size > 2 * self._capacity or len(self._batches) > 256:
            self.episodes()

    def __len__(self) -> int:
        return min(self._size, self._capacity)

    @property
    def is_full(self) -> bool:
        return self._size >= self._capacity

    def episodes(self) -> Outcomes:
        if len(self._batches) > 1:
            joined = Outcomes.concatenate(self._batches)
            self._batches = [joined[np.argsort(joined.ids, kind="stable")[-self._capacity :]]]
            self._size = len(self._batches[0])
        return self._batches[0]

    def keep_latest(self, count: int) -> None:
        episodes = self.episodes()
        self._batches = [episodes[max(len(episodes) - count, 0) :]]
        self._size = len(self._batches[0])

    def arrays(self) -> NamedArrays:
        return vars(self.episodes())

    def restore_arrays(self, arrays: NamedArrays) -> None:
        self.add(Outcomes(**arrays))


def episodes_since_change(success: Mask, predicted: Array) -> int:
    """Count back to where outcomes began to be clearly better or worse than predicted.

    This is the likelihood-ratio test for a change point. Without one, all episodes count.
    """
    residuals = np.cumsum((success - predicted)[::-1])
    variances = np.cumsum((predicted * (1 - predicted) + _MIN_VARIANCE)[::-1])
    share = variances / variances[-1]
    z_scores = np.abs(residuals - share * residuals[-1]) / np.sqrt(variances * (1 - share) + 1)
    return int(z_scores.argmax()) + 1 if z_scores.max() > _CHANGE_Z_SCORE else len(success)


def _compact(outcomes: Outcomes) -> Outcomes:
    return replace(outcomes, points=outcomes.points.astype(np.float32))
