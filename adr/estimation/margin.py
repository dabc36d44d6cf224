"""The extra margin that a sim-to-real gap in the rate of success calls for."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

_RECENT_EPISODES = 50
_CONFIDENCE = 0.95
_MARGIN_PER_SHORTFALL = 0.5


def extra_margin(reports: Sequence[tuple[int, int, float]]) -> float:
    """Return the margin for the worst shortfall of a robot's success behind the simulation's.

    The reports are in order, each with episodes, successes, and the simulated rate at its time.
    What was once needed stays: a policy that does better with more margin would lose it again.
    """
    rows = [(episodes, successes, rate * episodes) for episodes, successes, rate in reports]
    totals = np.cumsum([(0, 0, 0), *rows], axis=0)
    # Each report's window holds as few of those before it as make up the recent episodes.
    starts = np.searchsorted(totals[:, 0], totals[1:, 0] - _RECENT_EPISODES, side="right") - 1
    windows = totals[1:] - totals[np.maximum(starts, 0)]
    has_failures = windows[:, 1] < windows[:, 0]
    episodes, successes, expected = windows[has_failures].T
    upper_bound = betaincinv(successes + 1, episodes - successes, _CONFIDENCE)  # Clopper-Pearson.
    return _MARGIN_PER_SHORTFALL * float(np.max(expected / episodes - upper_bound, initial=0))
