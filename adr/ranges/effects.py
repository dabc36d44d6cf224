"""Finds the parameters that have no effect on success or return, over their whole limits.

Failing to find an effect is not enough. The episodes must also rule out all but a slight one, and
the parameters in question must not have small effects that show only when taken together.
"""

import numpy as np
from scipy.special import chdtrc

from adr.core.arrays import Array, Mask, NamedArrays
from adr.core.estimate import Z_95
from adr.ranges.episodes import LIMITS, OTHER, UNIFORM, Outcomes
from adr.ranges.performance import BINS, outcome_terms, sums_by_group
from adr.ranges.strategies.protocol import LIMIT_EDGES, Box

_HALF_LIFE = 50_000  # Episodes, since the policy changes
_MIN_PER_BIN = 20
# For uniform draws, and for the others. Those follow the success model, whose errors tie a harmless
# parameter a little to those that matter.
_P_VALUES, _JOINT_P_VALUES = np.array([[0.002], [1e-4]]), np.array([0.01, 5e-4])
# The most that may remain possible from one limit to the other: in success, and in standard
# deviations of the return.
_SLIGHT_SUCCESS, _SLIGHT_RETURN = 0.1, 0.4
_BIN_MIDDLES = (np.arange(BINS) + 0.5) / BINS
_NEVER = np.iinfo(np.int64).max


class Effects:
    """Running sums of outcomes in bins along each range, from the time that it fills its limits."""

    def __init__(self, parameters: int) -> None:
        # Apart for uniform draws and for those beyond the ranges, where other effects may show.
        self._sums = np.zeros((2, parameters, BINS, 5))
        self._first_id = np.full(parameters, _NEVER)
        self._typical_return = np.array(np.nan)

    def follow(self, box: Box, next_id: int) -> None:
        """Take the ranges that the episodes from `next_id` on are drawn from."""
        is_full = (box.edges == LIMIT_EDGES).all(axis=0)
        self._sums[:, ~is_full & (self._first_id != _NEVER)] = 0
        self._first_id = np.where(is_full, np.minimum(self._first_id, next_id), _NEVER)

    def add(self, outcomes: Outcomes) -> None:
        if (self._first_id == _NEVER).all():
            return
        if np.isnan(self._typical_return):
            self._typical_return = np.array(np.fmax.reduce(outcomes.returns))
        self._sums *= 0.5 ** (len(outcomes) / _HALF_LIFE)
        kinds = outcomes.roles == UNIFORM, (outcomes.roles == OTHER) | (outcomes.roles == LIMITS)
        for sums, is_kind in zip(self._sums, kinds, strict=True):
            episodes = outcomes[is_kind]
            groups = (episodes.points * BINS).astype(np.int32).clip(0, BINS - 1)
            groups += BINS * np.arange(len(sums), dtype=np.int32)
            np.copyto(groups, -1, where=episodes.ids[:, None] < self._first_id)
            terms = outcome_terms(episodes, float(self._typical_return))
            sums += sums_by_group(groups, terms, BINS * len(sums)).reshape(sums.shape)

    def without_effect(self, box: Box) -> Mask:
        episodes, successes, with_return, total, squares = np.moveaxis(self._sums, -1, 0)
        success, returns = (
            _Trend(episodes, successes, successes),
            _Trend(with_return, total, squares),
        )
        none: Mask = (
            (box.edges == LIMIT_EDGES).all(axis=0)
            & (episodes[0].min(axis=-1) >= _MIN_PER_BIN)
            & (successes[0].sum(axis=-1) >= _MIN_PER_BIN)
            & (success.largest_plausible[0] <= _SLIGHT_SUCCESS)
            & (returns.largest_plausible[0] <= _SLIGHT_RETURN * returns.std[0])
            & (np.minimum(success.p_value, returns.p_value) > _P_VALUES).all(axis=0)
        )
        for trend in (success, returns):
            if none.any() and (trend.joint_p_values(none) < _JOINT_P_VALUES).any():
                return none & False
        return none

    def arrays(self) -> NamedArrays:
        return {name.removeprefix("_"): array for name, array in vars(self).items()}

    def restore_arrays(self, arrays: NamedArrays) -> None:
        vars(self).update({f"_{name}": array for name, array in arrays.items()})


class _Trend:
    """How an outcome's mean varies over the bins, from its counts, sums and sums of squares."""

    def __init__(self, counts: Array, sums: Array, squares: Array) -> None:
        count = np.maximum(counts.sum(axis=-1), 1)
        mean = sums.sum(axis=-1) / count
        variance = np.maximum(squares.sum(axis=-1) / count - mean**2, 0)
        varies = variance > 1e-9 * mean**2
        self.std = np.sqrt(variance) * varies
        scores = (sums - counts * mean[..., None]) / np.where(varies, self.std, np.inf)[..., None]

        # A slope and a bend, each scaled so that its coefficient is the change that it makes.
        z_scores, changes = [], []
        for shape in (_BIN_MIDDLES, 2 * np.abs(_BIN_MIDDLES - 0.5)):
            centered = shape - ((counts * shape).sum(axis=-1) / count)[..., None]
            spread = np.sqrt(np.maximum((counts * centered**2).sum(axis=-1), 1e-9))
            z_scores.append((scores * centered).sum(axis=-1) / spread)
            changes.append((np.abs(z_scores[-1]) + Z_95) * self.std / spread)
        self._chi_squares = np.square(z_scores)
        self.largest_plausible = np.max(changes, axis=0)
        any_difference = chdtrc(BINS - 1, (scores**2 / np.maximum(counts, 1)).sum(axis=-1))
        self.p_value = np.minimum(any_difference, chdtrc(1, self._chi_squares.max(axis=0)))

    def joint_p_values(self, parameters: Mask) -> Array:
        """Test the slopes of these parameters together, and their bends."""
        totals = self._chi_squares[..., parameters].sum(axis=-1)
        p_values: Array = chdtrc(parameters.sum(), totals.max(axis=0))
        return p_values
