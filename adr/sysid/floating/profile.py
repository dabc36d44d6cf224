"""The loss along one parameter, for where its slope says too little.

A foot that holds shows only that the friction is at least what it needed, so the loss is flat above
that. And a toss is chaotic, so its loss is rough.
"""

from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.sysid.fit.objective import Objective, loss

_MIN_T_SCORE = 3.0  # Over the windows


@dataclass(frozen=True)
class Profile:
    """The loss at some places on one axis, in unit coordinates, with all else at one point."""

    places: Array
    losses: Array  # Shaped (windows, places)

    @classmethod
    def of(cls, objective: Objective, point: Array, axis: int, places: Array) -> "Profile":
        """The point's own place is one too."""
        places = np.unique(np.clip([*places, point[axis]], 0, 1))

        def losses_at(own: Array) -> Array:
            points = np.tile(point, (len(own), 1))
            points[:, axis] = own
            return np.array([loss([residuals]) for residuals in objective.residuals(points)])

        ends = losses_at(places[[0, -1]])
        if np.allclose(*ends.T):  # As for the friction of links that never touch
            return cls(point[[axis]], ends[:, :1])
        return cls(places, np.c_[ends[:, 0], losses_at(places[1:-1]), ends[:, 1]])

    @property
    def best(self) -> float:
        return float(self.places[self.losses.sum(axis=0).argmin()])

    def edge(self, direction: int, rise: float) -> float | None:
        """Return from where on the loss is surely higher than the best, by a share `rise` of that.

        `direction` is −1 or 1. None means that even the last place is not ruled out.
        """
        places, losses = self.places[::direction], self.losses[:, ::direction]
        least = losses[:, losses.sum(axis=0).argmin()]
        worse = losses - least[:, None]
        t_scores = worse.mean(axis=0) * np.sqrt(len(worse)) / (worse.std(axis=0) + 1e-12)
        excess = np.minimum(worse.sum(axis=0) / least.sum() / rise, t_scores / _MIN_T_SCORE)
        if excess[-1] <= 1:
            return None
        pair = np.flatnonzero(excess <= 1)[-1] + np.arange(2)
        return float(np.interp(1, excess[pair], places[pair]))
