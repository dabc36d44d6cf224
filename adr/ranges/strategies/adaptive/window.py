"""The episodes that the success model is fitted to: the latest, since the policy last changed."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.ranges.episodes import Outcomes
from adr.ranges.strategies.adaptive.fitting import T

_MAX_EPISODES = 8192
_MAX_VALUES = 4_000_000
_MIN_EPISODES = 64
_DRIFT_Z_SCORE = T("DRIFT", 3.5)


class Window:
    """A sliding window of episodes, oldest first, and those that have arrived since the last fit."""

    def __init__(self, parameters: int) -> None:
        self._capacity = min(_MAX_EPISODES, max(_MAX_VALUES // parameters, _MIN_EPISODES))
        self.episodes = _compact(Outcomes.none(parameters))
        self._arrivals: list[Outcomes] = []
        self.arrived = 0

    def add(self, outcomes: Outcomes) -> None:
        self._arrivals.append(_compact(outcomes[-self._capacity :]))
        self.arrived += len(outcomes)

    def advance(self) -> None:
        """Take in the arrivals."""
        self.episodes = Outcomes.concatenate([self.episodes, *self._arrivals])[-self._capacity :]
        self._arrivals, self.arrived = [], 0

    def forget_if_drifted(self, predicted: Array) -> bool:
        """Drop older episodes if the later ones went clearly better or worse than predicted."""
        residuals = (self.episodes.success - predicted)[::-1]
        # The floor keeps one surprise from counting as a change.
        variances = (predicted * (1 - predicted) + 0.02)[::-1]
        late_sum, late_variance = np.cumsum(residuals), np.cumsum(variances)
        late_share = late_variance / late_variance[-1]
        excess = late_sum - late_share * late_sum[-1]
        z_scores = np.abs(excess) / np.sqrt(late_variance * (1 - late_share) + 1)
        late = int(z_scores.argmax()) + 1
        if z_scores.max() < _DRIFT_Z_SCORE or len(residuals) <= _MIN_EPISODES:
            return False
        keep = late + int(T("KEEP", 0.0) * (len(residuals) - late))
        self.episodes = self.episodes[-max(keep, _MIN_EPISODES) :]
        return True


def _compact(outcomes: Outcomes) -> Outcomes:
    return replace(outcomes, points=outcomes.points.astype(np.float32))
