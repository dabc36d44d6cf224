"""How much each parameter matters to the policy, from its success along each range."""

import numpy as np
from scipy.special import chdtri

from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.core.status import ParameterStatus, Status

_MIN_WEIGHT = 0.05
"""A floor, since what has not mattered so far may yet, to a better policy."""
_MIN_WIDTH = 0.05


def importance(status: Status, space: Space) -> Array:
    """Return the square of success's slope along each parameter, as a share of the largest."""
    parameters = [status.parameters[name] for name in space.names]
    low = space.to_unit([parameter.low for parameter in parameters])
    high = space.to_unit([parameter.high for parameter in parameters])
    variances = [_variance_of_success(parameter) for parameter in parameters]
    squared_slopes = variances / np.maximum(high - low, _MIN_WIDTH) ** 2
    if not squared_slopes.any():
        return np.ones(len(space))
    weights: Array = np.maximum(squared_slopes / squared_slopes.max(), _MIN_WEIGHT)
    return weights


def _variance_of_success(parameter: ParameterStatus) -> float:
    """Return the variance between the bins, beyond what chance gives 19 times in 20."""
    bins = [(bin.success_rate, bin.episodes) for bin in parameter.bins if bin.episodes]
    if len(bins) < 2:
        return 0.0
    rates, episodes = np.array(bins, dtype=float).T
    mean = np.average(rates, weights=episodes)
    by_chance = mean * (1 - mean) * chdtri(len(bins) - 1, 0.05)
    return float(max(episodes @ (rates - mean) ** 2 - by_chance, 0) / episodes.sum())
