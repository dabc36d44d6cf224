"""Totals of the reported episodes, and how fast they come."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from adr.core.episodes import EpisodeResult

_RECENT_SECONDS = 10.0


class EpisodeStats:
    """The episode counts and the throughput that the status shows."""

    def __init__(self) -> None:
        self.episodes = self.steps = 0
        self._totals: deque[tuple[float, int, int]] = deque()  # time, episodes, steps

    def add(self, results: Sequence[EpisodeResult], now: float) -> None:
        self.episodes += len(results)
        self.steps += sum(int(result.steps or 0) for result in results)
        self._totals.append((now, self.episodes, self.steps))
        while len(self._totals) > 2 and self._totals[1][0] < now - _RECENT_SECONDS:
            self._totals.popleft()

    def reset_throughput(self) -> None:
        self._totals.clear()

    def summary(self, now: float) -> dict[str, Any]:
        """Return the fields of `Status` that these give."""
        then, episodes, steps = next(iter(self._totals), (now, self.episodes, self.steps))
        seconds = max(now - then, 1e-3)
        return self.state() | {
            "episodes_per_second": (self.episodes - episodes) / seconds,
            "steps_per_second": (self.steps - steps) / seconds,
        }

    def state(self) -> dict[str, Any]:
        return {"episodes": self.episodes, "steps": self.steps}

    def restore(self, state: dict[str, Any]) -> None:
        self.episodes, self.steps = state["episodes"], state["steps"]
