"""The exported policy's success rates, as measured: in the ranges, at the center, in the limits."""

from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.ranges.episodes import CENTER, LIMITS, UNIFORM, Outcomes
from adr.ranges.intervals import wilson_interval
from adr.ranges.strategies.protocol import LIMIT_EDGES, Box
from adr.ranges.window import Window, episodes_since_change

# A rate is over the latest quarter of its episodes, within these bounds.
_MIN_EPISODES, _MAX_EPISODES = 50, 1000
_MIN_AT_CENTER, _MAX_AT_CENTER = 30, 100
_MIN_IN_LIMITS = 15  # These are few, and more would reach far back.
_KEPT_AFTER_CHANGE = 30
_LARGE_CHANGE = 0.25  # The RMS over parameters of how far the edges moved, relative to the widths


class RecentRate:
    """The latest outcomes of one kind of episode."""

    def __init__(self, min_episodes: int, max_episodes: int) -> None:
        self._min_episodes = min_episodes
        self._window = Window(0, max_episodes)
        self._total = self._first_id = 0

    def add(self, outcomes: Outcomes) -> None:
        self._window.add(outcomes)
        self._total += len(outcomes)

    def start_anew(self, first_id: int) -> None:
        """From now on, earlier episodes only stand in until there are enough later ones."""
        self._first_id = first_id

    def episodes(self) -> Outcomes:
        """Return those that still describe the policy."""
        recent = self._window.episodes()[-max(self._total // 4, self._min_episodes) :]
        if not recent:
            return recent
        recent = recent[-max((recent.ids >= self._first_id).sum(), _KEPT_AFTER_CHANGE) :]
        predicted = np.full(len(recent), recent.success.mean())
        return recent[-max(episodes_since_change(recent.success, predicted), _KEPT_AFTER_CHANGE) :]

    def rate(self) -> float | None:
        episodes = self.episodes()
        return float(episodes.success.mean()) if episodes else None

    def state(self) -> dict[str, Any]:
        episodes = self._window.episodes()
        columns = {key: getattr(episodes, key).tolist() for key in ("ids", "success", "returns")}
        return {"total": self._total, "first_id": self._first_id, **columns}

    def restore(self, state: dict[str, Any]) -> None:
        ids, success = np.array(state["ids"], np.intp), np.array(state["success"], bool)
        points, returns = np.empty((len(ids), 0)), np.array(state["returns"], float)
        self._window.add(Outcomes(points, 0 * ids, ids, success, returns, success & False))
        self._total, self._first_id = state["total"], state["first_id"]


class SuccessRates:
    """The rates that the status shows. No episode with exploration noise counts for them."""

    def __init__(self, box: Box) -> None:
        self.in_ranges = RecentRate(_MIN_EPISODES, _MAX_EPISODES)
        self.in_limits = RecentRate(_MIN_IN_LIMITS, _MAX_EPISODES)
        self.at_center = RecentRate(_MIN_AT_CENTER, _MAX_AT_CENTER)
        self._edges = box.edges  # Those that `in_ranges` is about

    def add(self, outcomes: Outcomes) -> None:
        outcomes = replace(outcomes, points=outcomes.points[:, :0])
        rates = {UNIFORM: self.in_ranges, LIMITS: self.in_limits, CENTER: self.at_center}
        for role, rate in rates.items():
            if (counted := (outcomes.roles == role) & ~outcomes.explored).any():
                rate.add(outcomes[counted])

    def follow(self, box: Box, next_id: int) -> None:
        """Take the ranges that the episodes from `next_id` on are drawn from."""
        if _relative_change(self._edges, box.edges) > _LARGE_CHANGE:
            self.in_ranges.start_anew(next_id)
            self._edges = box.edges
        if not box.may_draw_from_limits:  # Or these would be of any age once such draws go on.
            self.in_limits = RecentRate(_MIN_IN_LIMITS, _MAX_EPISODES)

    def summary(self, box: Box) -> dict[str, Any]:
        """Return the fields of `Status` that these give."""
        in_ranges, in_limits = self.in_ranges.episodes(), self.in_limits.episodes()
        if (box.edges == LIMIT_EDGES).all():
            in_limits = in_ranges
        elif not box.may_draw_from_limits:
            in_limits = in_limits[:0]
        returns = in_ranges.returns[~np.isnan(in_ranges.returns)]
        return {
            **_rate_fields("success", in_ranges),
            **_rate_fields("limits_success", in_limits),
            "center_success_rate": self.at_center.rate(),
            "mean_return": float(returns.mean()) if len(returns) else None,
        }

    def state(self) -> dict[str, Any]:
        rates = {name: getattr(self, name).state() for name in _RATES}
        return {"edges": self._edges.tolist(), **rates}

    def restore(self, state: dict[str, Any]) -> None:
        self._edges = np.array(state["edges"])
        for name in _RATES:
            getattr(self, name).restore(state[name])


_RATES = ("in_ranges", "in_limits", "at_center")


def _rate_fields(prefix: str, episodes: Outcomes) -> dict[str, float | None]:
    rate, low, high = wilson_interval(int(episodes.success.sum()), len(episodes))
    return {f"{prefix}_rate": rate, f"{prefix}_low": low, f"{prefix}_high": high}


def _relative_change(before: Array, after: Array) -> float:
    widths = np.maximum(np.ptp(before, axis=0), np.ptp(after, axis=0))
    moved = np.abs(after - before).sum(axis=0) / np.maximum(widths, 0.01)
    return float(np.sqrt(np.mean(moved**2))) if moved.size else 0.0
