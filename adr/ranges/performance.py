"""Success and return along every parameter, from recent uniform draws and probes."""

import numpy as np
from scipy.sparse import csc_array

from adr.core.arrays import Array, Indices
from adr.core.status import Performance
from adr.ranges.bounds import RangeBounds
from adr.ranges.episodes import UNIFORM, Outcomes
from adr.ranges.intervals import student_interval, wilson_interval

BINS = 8
_NEAR_EDGE = 0.05  # An edge's episodes count until it has moved by this share of the range.


class PerformanceProfile:
    """The policy's success and return along each range, and at each edge.

    Only uniform draws and probes compare fairly: in any other episode, the remaining parameters
    are easier or harder. Those outside the current ranges are left out.
    """

    def __init__(self, bounds: RangeBounds, episodes: Outcomes) -> None:
        self._edges = bounds.edges
        low, high = edges = bounds.box.edges
        parameters, width = len(low), high - low
        slack = _NEAR_EDGE * width + 1e-6  # The points are rounded.
        inside = (episodes.points >= low - slack) & (episodes.points <= high + slack)
        episodes = episodes[inside.all(axis=1)]
        returns = episodes.returns[~np.isnan(episodes.returns)]
        # Sums of squares about the mean lose no digits to a large offset.
        self._typical_return = float(returns.mean()) if len(returns) else 0.0

        uniform = episodes[episodes.roles == UNIFORM]
        bins = np.floor((uniform.points - low) / np.maximum(width, 1e-12) * BINS).astype(np.intp)
        groups = np.where((bins >= 0) & (bins < BINS), bins + BINS * np.arange(parameters), -1)
        self._bin_sums = self._sums(groups, uniform, BINS * parameters)
        ends = bounds.space.from_unit(np.linspace(low, high, BINS + 1))
        self._bin_ends = np.vstack([bounds.edges[0], ends[1:-1], bounds.edges[1]]).T.tolist()

        probes = episodes[episodes.roles >= 0]
        side, parameter = np.divmod(probes.roles, max(parameters, 1))
        place = probes.points[np.arange(len(probes)), parameter]
        near = np.abs(place - edges[side, parameter]) <= slack[parameter]
        self._edge_sums = self._sums(np.where(near, probes.roles, -1)[:, None], probes, edges.size)

    def bins(self, parameter: int) -> list[Performance]:
        """Split the range evenly in its scale."""
        ends = self._bin_ends[parameter]
        if ends[0] == ends[-1]:
            return []
        sums = self._bin_sums[BINS * parameter : BINS * (parameter + 1)]
        return list(map(self._summarize, ends, ends[1:], sums))

    def at_edge(self, side: int, parameter: int) -> Performance:
        edge = float(self._edges[side, parameter])
        return self._summarize(edge, edge, self._edge_sums[side * len(self._bin_ends) + parameter])

    def _sums(self, groups: Indices, episodes: Outcomes, count: int) -> list[list[float]]:
        terms = outcome_terms(episodes, self._typical_return)
        sums: list[list[float]] = sums_by_group(groups, terms, count).tolist()
        return sums

    def _summarize(self, low: float, high: float, sums: list[float]) -> Performance:
        episodes, successes, with_return, total, squares = sums
        mean = total / max(with_return, 1)
        returned = student_interval(
            mean + self._typical_return, squares - mean * total, with_return
        )
        return Performance(
            low, high, int(episodes), *wilson_interval(successes, episodes), *returned
        )


def outcome_terms(episodes: Outcomes, typical_return: float) -> Array:
    """Return a row each of: 1, success, whether there is a return, its excess, and that squared."""
    excess = np.nan_to_num(episodes.returns - typical_return)
    has_return = ~np.isnan(episodes.returns)
    return np.array([np.ones(len(episodes)), episodes.success, has_return, excess, excess**2])


def sums_by_group(groups: Indices, terms: Array, count: int) -> Array:
    """Sum the episodes' terms, shaped (count, terms). Each episode has a row of groups, or −1s."""
    starts = np.arange(len(groups) + 1) * groups.shape[1]
    columns = np.ones(groups.size), groups.ravel() + 1, starts
    sums: Array = csc_array(columns, shape=(count + 1, len(groups))) @ terms.T
    return sums[1:]
