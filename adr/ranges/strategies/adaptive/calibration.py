"""Measures how far the success model is off on the ranges that it has chosen.

Choosing the widest box favors the sides on which the model happens to be hopeful. So its
predictions for uniform draws are checked before it has learned from them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from adr.ranges.episodes import UNIFORM, Outcomes
from adr.ranges.strategies.adaptive.success_model import SuccessModel

_MEMORY = 400  # Episodes, over which the weight of one falls by a factor of e
_PRIOR_EPISODES = 20  # Of each outcome, that went as predicted


class Calibration(NamedTuple):
    """Fading sums over uniform draws without exploration noise."""

    episodes: float = 0.0
    successes: float = 0.0
    predicted: float = 0.0

    def after(self, model: SuccessModel, outcomes: Outcomes) -> "Calibration":
        counted = (outcomes.roles == UNIFORM) & ~outcomes.explored
        if not counted.any():
            return self
        success, points = outcomes.success[counted][-_MEMORY:], outcomes.points[counted][-_MEMORY:]
        new = len(success), success.sum(), model.probability(points).sum()
        return Calibration(*np.add(self.faded(np.exp(-counted.sum() / _MEMORY)), new).tolist())

    def faded(self, factor: float) -> "Calibration":
        return Calibration(*(factor * total for total in self))

    def is_off(self) -> bool:
        """Tell whether the predictions miss by more than two standard errors, at their largest."""
        return bool(abs(self.successes - self.predicted) >= (self.episodes / 2) ** 0.5)

    def true_rate(self, modeled: float) -> float:
        return float(expit(logit(modeled) + self._error()))

    def modeled_rate(self, true: float) -> float:
        return float(expit(logit(true) - self._error()))

    def _error(self) -> float:
        """Return the log odds that the model leaves out."""
        sums = np.array([self.successes, self.predicted]) + _PRIOR_EPISODES
        seen, predicted = logit(sums / (self.episodes + 2 * _PRIOR_EPISODES))
        return float(seen - predicted)
