"""Success and return along every parameter, from recent episodes, whatever the strategy."""

from typing import Any

import numpy as np
from scipy.special import chdtrc, stdtrit

from adr.core.arrays import Array, Indices, Mask
from adr.core.estimate import Z_95
from adr.core.parameters import Space
from adr.core.status import Performance
from adr.ranges.strategies.protocol import Box

# An episode's role. One at a single edge has `side × parameters + parameter`.
EVEN, CENTER, SPECIAL = -1, -2, -3

_WINDOW = 2048
_BINS = 8
_NEAR_EDGE = 0.05
"""Episodes at an earlier edge count while it is within this share of the range from today's."""
_MIN_PER_BIN = 20
_NO_EFFECT_P = 0.002

_Interval = tuple[float | None, float | None, float | None]


def roles_of(box: Box, points: Array) -> Indices:
    """Tell which points are like even draws, or like those with one parameter at an edge.

    No others compare fairly, since the remaining parameters are easier or harder in them.
    """
    wide = box.edges[0] != box.edges[1]
    at_edge = ((points[:, None] == box.edges) & wide).reshape(len(points), box.edges.size)
    edges = at_edge.sum(axis=1)
    centered = ((points == box.center) & (points != box.edges[0]) & (points != box.edges[1])).any(
        axis=1
    )
    which = at_edge @ np.arange(box.edges.size)
    return np.where(centered | (edges > 1), SPECIAL, np.where(edges == 1, which, EVEN))


class RecentEpisodes:
    """The latest episodes that compare fairly, as rows of role, success, return and point."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._rows = np.empty((0, 3 + len(space)))

    def add(self, points: Array, roles: Indices, success: Mask, returns: Array) -> None:
        rows = np.column_stack([roles, success, returns, points])[roles >= EVEN]
        self._rows = np.vstack(
            [self._rows[max(len(self._rows) + len(rows) - _WINDOW, 0) :], rows[-_WINDOW:]]
        )

    def survey(self, box: Box) -> "PerformanceProfile":
        """Leave out the episodes that lie outside today's ranges."""
        slack = _NEAR_EDGE * np.ptp(box.edges, axis=0)
        points = self._rows[:, 3:]
        inside = ((points >= box.edges[0] - slack) & (points <= box.edges[1] + slack)).all(axis=1)
        return PerformanceProfile(self._space, box.edges, self._rows[inside])

    def state(self) -> list[Any]:
        rows: list[Any] = self._rows.tolist()
        return rows

    def restore(self, state: list[Any]) -> None:
        self._rows = np.reshape(state, (-1, self._rows.shape[1]))


class PerformanceProfile:
    def __init__(self, space: Space, edges: Array, rows: Array) -> None:
        self._space = space
        self._edges = edges
        self._rows = rows
        self._even = rows[rows[:, 0] == EVEN]

    def bins(self, parameter: int, edges: Array) -> list[Performance]:
        """Split the range, whose `edges` are in SI units, evenly in its scale."""
        low, high = self._edges[:, parameter]
        if low == high:
            return []
        marks = self._space.from_unit(
            np.linspace(low, high, _BINS + 1)[:, None].repeat(len(self._space), axis=1)
        )
        ends = [edges[0], *marks[1:-1, parameter], edges[1]]
        groups = self._groups(low, high, parameter)
        return [_summary(ends[bin], ends[bin + 1], rows) for bin, rows in enumerate(groups)]

    def at_edge(self, side: int, parameter: int, edge: float) -> Performance:
        rows = self._rows[self._rows[:, 0] == side * len(self._space) + parameter]
        near = _NEAR_EDGE * np.ptp(self._edges[:, parameter])
        return _summary(
            edge, edge, rows[np.abs(rows[:, 3 + parameter] - self._edges[side, parameter]) <= near]
        )

    def shows_no_effect(self, parameter: int) -> bool:
        """Whether neither success nor return varies along a range that fills its limits."""
        if np.ptp(self._edges[:, parameter]) < 1:
            return False
        groups = self._groups(0, 1, parameter)
        if min(map(len, groups)) < _MIN_PER_BIN or not any(rows[:, 1].any() for rows in groups):
            return False
        return all(_alike([rows[:, column] for rows in groups]) for column in (1, 2))

    def _groups(self, low: float, high: float, parameter: int) -> list[Array]:
        rows = self._even[:, [0, 1, 2, 3 + parameter]]
        bins = np.floor((rows[:, 3] - low) / (high - low) * _BINS)
        return [rows[bins == bin] for bin in range(_BINS)]


def _summary(low: float, high: float, rows: Array) -> Performance:
    count, wins = len(rows), int(rows[:, 1].sum())
    success: _Interval = (None, None, None)
    returned: _Interval = (None, None, None)
    if count:  # Wilson's interval.
        middle = (wins + Z_95**2 / 2) / (count + Z_95**2)
        reach = Z_95 * (wins * (count - wins) / count + Z_95**2 / 4) ** 0.5 / (count + Z_95**2)
        success = (wins / count, max(middle - reach, 0.0), min(middle + reach, 1.0))
    returns = rows[~np.isnan(rows[:, 2]), 2]
    if len(returns) > 1:
        mean = float(returns.mean())
        reach = float(stdtrit(len(returns) - 1, 0.975) * returns.std(ddof=1) / len(returns) ** 0.5)
        returned = (mean, mean - reach, mean + reach)
    return Performance(float(low), float(high), count, *success, *returned)


def _alike(groups: list[Array]) -> bool:
    """Whether the groups' means differ no more than chance allows, by steps or by a trend."""
    groups = [group[~np.isnan(group)] for group in groups]
    values = np.concatenate(groups)
    if min(map(len, groups)) == 0 or np.ptp(values) == 0:
        return True
    deviations = (values - values.mean()) / values.std()
    place = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    steps = (np.bincount(place, deviations) ** 2 / np.bincount(place)).sum()
    trend = len(values) * np.corrcoef(place, deviations)[0, 1] ** 2
    return bool(min(chdtrc(len(groups) - 1, steps), chdtrc(1, trend)) > _NO_EFFECT_P)
