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
    """The episode counts, success rates and throughput that the status shows."""

    def __init__(self) -> None:
        self.episodes = self.steps = 0
        self._recent: dict[str, deque[float]] = {
            "successes": deque(maxlen=_RECENT_EPISODES),
            "center_successes": deque(maxlen=_RECENT_CENTER_EPISODES),
            "returns": deque(maxlen=_RECENT_EPISODES),
        }
        self._totals: deque[tuple[float, int, int]] = deque()  # time, episodes, steps

    def add(self, results: Sequence[EpisodeResult], at_center: Sequence[bool], now: float) -> None:
        successes, center_successes, returns = self._recent.values()
        for result, is_central in zip(results, at_center, strict=True):
            self.episodes += 1
            self.steps += int(result.steps or 0)
            successes.append(bool(result.success))
            if is_central:
                center_successes.append(bool(result.success))
            if result.episode_return is not None:
                returns.append(float(result.episode_return))
        self._totals.append((now, self.episodes, self.steps))
        while len(self._totals) > 2 and self._totals[1][0] < now - _RECENT_SECONDS:
            self._totals.popleft()

    def reset_throughput(self) -> None:
        self._totals.clear()

    def recent_mean(self, name: str) -> float | None:
        return fmean(self._recent[name]) if self._recent[name] else None

    def summary(self, now: float) -> dict[str, Any]:
        """Return the fields of `Status` that are about episodes."""
        then, episodes, steps = next(iter(self._totals), (now, self.episodes, self.steps))
        seconds = max(now - then, 1e-3)
        return {
            "episodes": self.episodes,
            "steps": self.steps,
            "success_rate": self.recent_mean("successes"),
            "center_success_rate": self.recent_mean("center_successes"),
            "mean_return": self.recent_mean("returns"),
            "episodes_per_second": (self.episodes - episodes) / seconds,
            "steps_per_second": (self.steps - steps) / seconds,
        }

    def state(self) -> dict[str, Any]:
        recent = {name: list(values) for name, values in self._recent.items()}
        return {"episodes": self.episodes, "steps": self.steps, **recent}

    def restore(self, state: dict[str, Any]) -> None:
        self.episodes, self.steps = state["episodes"], state["steps"]
        for name, values in self._recent.items():
            values.extend(state[name])
