"""What logs say of a contact's friction, from its loss over the whole limits.

A foot that holds shows only that the friction is at least what it needed. The loss is then flat
above that, so no slope leads to the value, and none tells how sure it is.
"""

from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.sysid.fit.objective import Objective, loss

_GRID, _LEAST = 9, 0.05
# By how much of the best loss a friction must be worse to be ruled out. An engine's feet creep and
# chatter as no real ones do, and more so at a high friction, so that side takes more.
_RISE_BELOW, _RISE_ABOVE = 0.1, 0.2
_MIN_T_SCORE = 3.0  # Over the windows


@dataclass(frozen=True)
class FrictionProfile:
    """The loss along one axis, with all else at one point. Places are in unit coordinates."""

    places: Array
    losses: Array  # Shaped (windows, places)

    @classmethod
    def of(cls, objective: Objective, point: Array, axis: int) -> "FrictionProfile":
        parameters = objective.free_parameters
        space, column = parameters.space, np.flatnonzero(parameters.free)[axis]
        low, high = space.parameters[column].limits
        values = np.tile(space.nominal, (_GRID, 1))
        values[:, column] = np.geomspace(max(low, _LEAST * high), high, _GRID)
        places = np.unique([0, point[axis], *space.to_unit(values)[:, column].clip(0, 1)])

        def losses_at(own: Array) -> Array:
            points = np.tile(point, (len(own), 1))
            points[:, axis] = own
            return np.array([loss([residuals]) for residuals in objective.residuals(points)])

        ends = losses_at(places[[0, -1]])
        if np.allclose(*ends.T):  # These links never touch.
            return cls(np.array([point[axis]]), ends[:, :1])
        return cls(places, np.c_[ends[:, 0], losses_at(places[1:-1]), ends[:, 1]])

    @property
    def best(self) -> float:
        return float(self.places[self._best])

    @property
    def is_bounded_above(self) -> bool:
        return bool(self._excess(_RISE_ABOVE)[-1] > 1)

    @property
    def lower_bound(self) -> float | None:
        """Where the loss has risen enough toward the lower limit. None if it never does."""
        excess = self._excess(_RISE_BELOW)
        ruled_out = np.flatnonzero(excess[: self._best] > 1)
        if not len(ruled_out):
            return None
        pair = ruled_out[-1] + np.array([1, 0])
        return float(np.interp(1, excess[pair], self.places[pair]))

    @property
    def _best(self) -> int:
        return int(self.losses.sum(axis=0).argmin())

    def _excess(self, rise: float) -> Array:
        """Return how much worse each place is than the best. Above 1, it is ruled out."""
        least = self.losses[:, self._best]
        worse = self.losses - least[:, None]
        t_scores = worse.mean(axis=0) * np.sqrt(len(worse)) / (worse.std(axis=0) + 1e-12)
        return np.asarray(
            np.minimum(worse.sum(axis=0) / least.sum() / rise, t_scores / _MIN_T_SCORE)
        )
