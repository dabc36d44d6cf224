"""How much more margin the outcomes of real episodes call for."""

from collections.abc import Sequence

from scipy.special import betaincinv

from adr.measurements import Outcomes

_RECENT_EPISODES = 50
_CONFIDENCE = 0.95
_MARGIN_PER_SHORTFALL = 0.5


def extra_margin(reports: Sequence[tuple[Outcomes, float]]) -> float:
    """Take one robot's reports in order, each with the simulation's success rate at its time.

    What was once needed stays: a policy that does better with more margin would lose it again.
    """
    most = 0.0
    for last in range(len(reports)):
        successes, episodes, expected = 0, 0, 0.0
        for outcomes, simulated in reversed(reports[max(last - _RECENT_EPISODES, 0) : last + 1]):
            if episodes < _RECENT_EPISODES:
                successes, episodes = successes + outcomes.successes, episodes + outcomes.episodes
                expected += simulated * outcomes.episodes
        if failures := episodes - successes:
            at_best = float(betaincinv(successes + 1, failures, _CONFIDENCE))
            most = max(most, _MARGIN_PER_SHORTFALL * (expected / episodes - at_best))
    return most
