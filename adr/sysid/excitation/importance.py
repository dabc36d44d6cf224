"""How much each parameter matters to the policy, from its success along each range."""

import numpy as np
from scipy.special import chdtri

from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.core.status import ParameterStatus, Status

_LEAST = 0.05
"""Of the largest weight: what has not mattered so far may yet, to a better policy."""


def importance(status: Status, space: Space) -> Array:
    """Return the square of success's slope along each parameter, as a share of the largest."""
    widths = np.diff(
        space.to_unit(np.transpose([_ends(status, name) for name in space.names])), axis=0
    )
    variances = [_variance_of_success(status.parameters[name]) for name in space.names]
    squares = variances / np.maximum(widths[0], 0.05) ** 2
    if not squares.any():
        return np.ones(len(space))
    weights: Array = np.maximum(squares / squares.max(), _LEAST)
    return weights


def _ends(status: Status, name: str) -> tuple[float, float]:
    return status.parameters[name].low, status.parameters[name].high


def _variance_of_success(parameter: ParameterStatus) -> float:
    """Between the bins, beyond what chance gives 19 times in 20."""
    groups = [(each.success_rate, each.episodes) for each in parameter.bins if each.episodes]
    if len(groups) < 2:
        return 0.0
    rates, episodes = np.array(groups, dtype=float).T
    mean = np.average(rates, weights=episodes)
    by_chance = mean * (1 - mean) * chdtri(len(groups) - 1, 0.05)
    return float(max(episodes @ (rates - mean) ** 2 - by_chance, 0) / episodes.sum())
