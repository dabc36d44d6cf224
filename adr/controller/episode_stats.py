"""Totals of the reported episodes, and averages over the recent ones."""

from collections import deque
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from adr.core.episodes import EpisodeResult

_RECENT_EPISODES = 500
_RECENT_CENTER_EPISODES = 100
_RECENT_SECONDS = 10.0


class EpisodeStats:
    def __init__(self) -> None:
        self.episodes = 0
        self.steps = 0
        self._successes: deque[bool] = deque(maxlen=_RECENT_EPISODES)
        self._center_successes: deque[bool] = deque(maxlen=_RECENT_CENTER_EPISODES)
        self._returns: deque[float] = deque(maxlen=_RECENT_EPISODES)
        self._totals: deque[tuple[float, int, int]] = deque()

    def add(self, results: Sequence[EpisodeResult], at_center: Sequence[bool], now: float) -> None:
        for result, central in zip(results, at_center, strict=True):
            self.episodes += 1
            self.steps += int(result.steps or 0)
            self._successes.append(bool(result.success))
            if central:
                self._center_successes.append(bool(result.success))
            if result.episode_return is not None:
                self._returns.append(float(result.episode_return))
        self._totals.append((now, self.episodes, self.steps))
        while len(self._totals) > 2 and self._totals[1][0] < now - _RECENT_SECONDS:
            self._totals.popleft()

    def forget_pace(self) -> None:
        """Report no throughput until episodes arrive again."""
        self._totals.clear()

    def summary(self, now: float) -> dict[str, Any]:
        """Return the fields of `Status` that are about episodes."""
        then, episodes, steps = (
            self._totals[0] if self._totals else (now, self.episodes, self.steps)
        )
        seconds = max(now - then, 1e-3)
        return {
            "episodes": self.episodes,
            "steps": self.steps,
            "success_rate": _mean(self._successes),
            "center_success_rate": _mean(self._center_successes),
            "mean_return": _mean(self._returns),
            "episodes_per_second": (self.episodes - episodes) / seconds,
            "steps_per_second": (self.steps - steps) / seconds,
        }

    def state(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "steps": self.steps,
            "successes": list(self._successes),
            "center_successes": list(self._center_successes),
            "returns": list(self._returns),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.episodes, self.steps = state["episodes"], state["steps"]
        self._successes.extend(state["successes"])
        self._center_successes.extend(state["center_successes"])
        self._returns.extend(state["returns"])


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
