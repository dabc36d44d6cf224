"""How much more margin the outcomes of real episodes call for."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from adr.core.measurements import Outcomes

_RECENT_EPISODES = 50
_CONFIDENCE = 0.95
_MARGIN_PER_SHORTFALL = 0.5


def extra_margin(reports: Sequence[tuple[Outcomes, float]]) -> float:
    """Take one robot's reports in order, each with the simulation's success rate at its time.

    What was once needed stays: a policy that does better with more margin would lose it again.
    """
    rows = [(each.episodes, each.successes, rate * each.episodes) for each, rate in reports]
    totals = np.cumsum([(0, 0, 0), *rows], axis=0)
    # Each report is judged with as few of those before it as make up the recent episodes.
    firsts = np.searchsorted(totals[:, 0], totals[1:, 0] - _RECENT_EPISODES, side="right") - 1
    recent = totals[1:] - totals[np.maximum(firsts, 0)]
    episodes, successes, expected = recent[recent[:, 1] < recent[:, 0]].T
    at_best = betaincinv(successes + 1, episodes - successes, _CONFIDENCE)
    return _MARGIN_PER_SHORTFALL * float(np.max(expected / episodes - at_best, initial=0))
