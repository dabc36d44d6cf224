"""`adr.Randomize`: adaptive ranges for any Gymnasium environment, under any trainer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, SupportsFloat, get_args

import gymnasium
import numpy as np

from adr.client.endpoint import Endpoint
from adr.client.prefetcher import Prefetcher
from adr.core.episodes import Assignment, EpisodeResult, why_invalid
from adr.core.errors import InputError, suggest

When = Literal["before", "after", "both"]


@dataclass(frozen=True)
class Episode:
    """A finished episode, with what its last step returned."""

    episode_return: float
    steps: int
    observation: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Randomize(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper that gives every episode its own parameter values, and reports how it went.

    `apply(env, values)` writes absolute values, by name, into the unwrapped environment.
    `success(episode)` judges a finished `Episode`, unless the config has `success_return`. Wrap
    each environment, outside its time limit and inside any vector environment: drawing at `reset`
    and scoring at the last step is then right under every autoreset mode.

    Values are applied both before and after the reset, so that it can neither undo them nor miss
    them. Pass `when="after"` if the reset is what builds the simulator.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        controller: Endpoint,
        apply: Callable[[Any, Mapping[str, float]], object],
        success: Callable[[Episode], bool] | None = None,
        *,
        when: When = "both",
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError("Randomize wraps each single environment, not a vector of them.")
        if not isinstance(controller, Endpoint):
            raise InputError("Randomize takes an adr.Controller, or the result of adr.connect.")
        if when not in get_args(When):
            raise InputError(f'when cannot be "{when}". {suggest(when, get_args(When), "Choices")}')
        super().__init__(env)
        self._controller = controller
        self._apply = apply
        self._success = success
        self._when = when
        self._prefetcher: Prefetcher | None = None
        self._rng = np.random.default_rng()
        self._open_id: int | None = None
        self._return, self._steps = 0.0, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Not before the first reset: a vector environment builds a spare, and may then fork.
        self._prefetcher = self._prefetcher or Prefetcher(self._controller)
        self._abandon()
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        values = self._prefetcher.take(self._rng)
        if isinstance(values, Assignment):
            self._open_id = values.id
            seed = values.seed if seed is None else seed
            values = values.values
        self._return, self._steps = 0.0, 0
        if self._when != "after":
            self._apply(self.unwrapped, values)
        observation, info = self.env.reset(seed=seed, options=options)
        if self._when != "before":
            self._apply(self.unwrapped, values)
        return observation, {**info, "adr_values": dict(values)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._return += float(reward)
        self._steps += 1
        if (terminated or truncated) and self._prefetcher and self._open_id is not None:
            episode = Episode(self._return, self._steps, observation, terminated, truncated, info)
            success = self._success(episode) if self._success else None
            result = EpisodeResult(self._open_id, success, self._return, self._steps)
            if self._success and success is None:
                raise InputError(f"result {result.id}: success is None, not true or false.")
            if problem := why_invalid(result):
                raise InputError(f"{problem}.")
            self._prefetcher.report(result)
            self._open_id = None
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        if self._prefetcher is not None:
            self._abandon()
            self._prefetcher.close()
            self._prefetcher = None
        super().close()

    def _abandon(self) -> None:
        """Give up the open episode, since being cut short is no failure of the policy."""
        if self._prefetcher is not None and self._open_id is not None:
            self._prefetcher.abandon(self._open_id)
        self._open_id = None
