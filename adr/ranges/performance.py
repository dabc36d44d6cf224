"""Success and return along every parameter, from recent episodes, whatever the strategy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, stdtrit

from adr.core.arrays import Array, Indices, Mask
from adr.core.estimate import Z_95
from adr.core.parameters import Space
from adr.core.status import Performance
from adr.ranges.strategies.protocol import Box

# An episode's role. A boundary sample, at a single edge, has `side × parameters + parameter`.
UNIFORM, CENTER, OTHER = -1, -2, -3
# The columns of an episode's row. Its point, in unit coordinates, fills those from `_POINT` on.
_ROLE, _SUCCESS, _RETURN, _POINT = range(4)

_MAX_EPISODES = 2048
_BINS = 8
_NEAR_EDGE = 0.05  # An edge's episodes count until it has moved by this share of the range.
_MIN_PER_BIN = 20
_NO_EFFECT_P_VALUE = 0.002

_Interval = tuple[float, float, float] | tuple[None, None, None]  # A mean, and its 95% interval.


def roles_of(box: Box, points: Array) -> Indices:
    """Tell which points are like uniform draws, or like those with one parameter at an edge.

    No others compare fairly, since the remaining parameters are easier or harder in them.
    """
    low, high = box.edges
    at_edge = ((points[:, None] == box.edges) & (low != high)).reshape(len(points), box.edges.size)
    edge_count = at_edge.sum(axis=1)
    edge_index = at_edge @ np.arange(box.edges.size)
    any_at_center = ((points == box.center) & (points != low) & (points != high)).any(axis=1)
    roles = np.where(edge_count == 1, edge_index, UNIFORM)
    return np.where(any_at_center | (edge_count > 1), OTHER, roles)


class RecentEpisodes:
    """A sliding window of the latest episodes that compare fairly."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._rows = np.empty((0, _POINT + len(space)))

    def add(self, points: Array, roles: Indices, success: Mask, returns: Array) -> None:
        rows = np.column_stack([roles, success, returns, points])[roles >= UNIFORM]
        self._rows = np.vstack([self._rows, rows[-_MAX_EPISODES:]])[-_MAX_EPISODES:]

    def profile(self, box: Box) -> "PerformanceProfile":
        """Return the performance of the episodes that lie within the current ranges."""
        slack = _NEAR_EDGE * np.ptp(box.edges, axis=0)
        points = self._rows[:, _POINT:]
        inside = ((points >= box.edges[0] - slack) & (points <= box.edges[1] + slack)).all(axis=1)
        return PerformanceProfile(self._space, box.edges, self._rows[inside])

    def state(self) -> Any:
        return self._rows.tolist()

    def restore(self, state: list[Any]) -> None:
        self._rows = np.reshape(state, (-1, self._rows.shape[1]))


@dataclass(frozen=True)
class PerformanceProfile:
    """The policy's success and return along each range, and at each edge."""

    _space: Space
    _edges: Array
    _rows: Array

    def bins(self, parameter: int, edges: Array) -> list[Performance]:
        """Split the range, whose `edges` are in SI units, evenly in its scale."""
        low, high = self._edges[:, parameter]
        if low == high:
            return []
        unit_ends = np.linspace(low, high, _BINS + 1)[:, None].repeat(len(self._space), axis=1)
        ends = [edges[0], *self._space.from_unit(unit_ends)[1:-1, parameter], edges[1]]
        return list(map(_summarize, ends, ends[1:], self._rows_by_bin(parameter)))

    def at_edge(self, side: int, parameter: int, edge: float) -> Performance:
        """Summarize the boundary samples of one side, whose `edge` is in SI units."""
        rows = self._rows[self._rows[:, _ROLE] == side * len(self._space) + parameter]
        distance = np.abs(rows[:, _POINT + parameter] - self._edges[side, parameter])
        near = distance <= _NEAR_EDGE * np.ptp(self._edges[:, parameter])
        return _summarize(edge, edge, rows[near])

    def shows_no_effect(self, parameter: int) -> bool:
        """Tell whether neither success nor return varies along a range that fills its limits."""
        if np.ptp(self._edges[:, parameter]) < 1:
            return False
        bins = self._rows_by_bin(parameter)
        if min(map(len, bins)) < _MIN_PER_BIN or not any(rows[:, _SUCCESS].any() for rows in bins):
            return False
        columns = (_SUCCESS, _RETURN)
        return all(_same_means([rows[:, column] for rows in bins]) for column in columns)

    def _rows_by_bin(self, parameter: int) -> list[Array]:
        low, high = self._edges[:, parameter]
        rows = self._rows[self._rows[:, _ROLE] == UNIFORM]
        indices = np.floor((rows[:, _POINT + parameter] - low) / (high - low) * _BINS)
        return [rows[indices == index, :_POINT] for index in range(_BINS)]


def _summarize(low: float, high: float, rows: Array) -> Performance:
    success = _wilson_interval(int(rows[:, _SUCCESS].sum()), len(rows))
    mean_return = _student_interval(rows[~np.isnan(rows[:, _RETURN]), _RETURN])
    return Performance(float(low), float(high), len(rows), *success, *mean_return)


def _wilson_interval(successes: int, count: int) -> _Interval:
    if not count:
        return None, None, None
    middle = (successes + Z_95**2 / 2) / (count + Z_95**2)
    variance = successes * (count - successes) / count + Z_95**2 / 4
    half_width = Z_95 * variance**0.5 / (count + Z_95**2)
    return successes / count, max(middle - half_width, 0.0), min(middle + half_width, 1.0)


def _student_interval(values: Array) -> _Interval:
    if len(values) < 2:
        return None, None, None
    mean = float(values.mean())
    half_width = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5)
    return mean, mean - half_width, mean + half_width


def _same_means(groups: list[Array]) -> bool:
    """Tell whether chi-square tests find neither a difference of the means nor a trend in them."""
    groups = [group[~np.isnan(group)] for group in groups]
    sizes = [len(group) for group in groups]
    values = np.concatenate(groups)
    if min(sizes) == 0 or np.ptp(values) == 0:
        return True
    scores = (values - values.mean()) / values.std()
    labels = np.repeat(np.arange(len(groups)), sizes)
    difference = (np.bincount(labels, scores) ** 2 / sizes).sum()
    trend = len(values) * np.corrcoef(labels, scores)[0, 1] ** 2
    return bool(min(chdtrc(len(groups) - 1, difference), chdtrc(1, trend)) > _NO_EFFECT_P_VALUE)
