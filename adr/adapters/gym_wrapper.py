"""`adr.Randomize`: adaptive ranges for any Gymnasium environment, under any trainer."""

import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, get_args

import gymnasium
from gymnasium.utils import RecordConstructorArgs

from adr.adapters.batch import check_controller
from adr.adapters.gym_draws import Draw, EpisodeDraws
from adr.adapters.gym_hooks import Hooks, own_observer, refreshed
from adr.adapters.gym_time_limit import TimeLimits
from adr.adapters.quantities import check_custom
from adr.client.endpoint import Endpoint
from adr.core.errors import InputError, join_names, suggest

if TYPE_CHECKING:
    from adr.adapters.mujoco.environment import MujocoAdapter

When = Literal["before", "after", "both"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Episode:
    """A finished episode, with what its last step returned."""

    episode_return: float
    steps: int
    observation: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Randomize(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """A wrapper that gives every episode its own parameter values, and reports how it went.

    A MuJoCo environment takes the catalogue's quantities by itself. `apply(env, values)` writes
    absolute values, by name, into the unwrapped environment: the `custom.*` ones if the config has
    any, and otherwise all. It runs before and after the reset, unless `when` says otherwise.
    `observe(env)` makes an observation anew, and is the environment's `_get_obs` by default.
    `success(episode)` judges a finished `Episode`, unless the config has `success_return`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        controller: Endpoint,
        apply: Callable[[Any, Mapping[str, float]], object] | None = None,
        success: Callable[[Episode], bool] | None = None,
        *,
        when: When = "both",
        observe: Callable[[Any], Any] | None = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError("Randomize wraps each single environment, not a vector of them.")
        check_controller(controller)
        if when not in get_args(When):
            raise InputError(f'when cannot be "{when}". {suggest(when, get_args(When), "Choices")}')
        options = {"apply": apply, "success": success, "when": when, "observe": observe}
        RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, controller=controller, **options
        )
        super().__init__(env)
        self._controller = controller
        self._apply, self._success, self._when = apply, success, when
        self._observe = observe or own_observer(env.unwrapped)
        self._adapter: MujocoAdapter | None = None
        self._draws: EpisodeDraws | None = None
        self._draw: Draw | None = None  # Of the episode that is running
        self._ended: Episode | None = None
        self._limits = TimeLimits()
        self._return, self._steps = 0.0, 0
        if apply is None:  # So that what cannot be applied is refused at once
            self._adapter = self._make_adapter()
        self._hooks = Hooks.beneath(self, self._after_reset)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        draws = self._draws or self._start()
        self._report()
        self._limits.on_reset(self, cut_after=self._steps if self._draw else 0)
        self._draw = draw = draws.next(seed)
        self._return, self._steps = 0.0, 0
        if self._adapter is not None:
            self._adapter.before_reset(draw.row)
        if self._apply is not None and self._when != "after":
            self._apply(self.unwrapped, draw.values)
        observation, info = self.env.reset(seed=seed, options=options)
        if self._apply is not None and self._when != "before" and self._hooks.has_own_wrappers:
            self._apply(self.unwrapped, draw.values)
        return observation, {**info, "adr_values": dict(draw.values)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._return += float(reward)
        self._steps += 1
        is_late = truncated or self._limits.is_last_step()
        if (terminated or is_late) and self._draw:
            self._ended = Episode(self._return, self._steps, observation, terminated, is_late, info)
            # A wrapper that repeats actions may step on before the outer limit truncates.
            if terminated or truncated:
                self._report()
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._report()
        for part in (self._draws, self._adapter):
            if part is not None:
                part.close()
        self._draws = self._draw = self._adapter = self._hooks.adapter = None
        super().close()

    def _report(self) -> None:
        if (episode := self._ended) and self._draws and (draw := self._draw):
            self._ended = self._draw = None
            success = self._success(episode) if self._success else None
            if self._success and success is None:
                raise InputError("success is None, not true or false.")
            self._draws.report(draw, success, episode.episode_return, episode.steps)

    def _start(self) -> EpisodeDraws:
        """Not before the first reset: a vector environment builds a spare, and may then fork."""
        self._hooks.adapter = self._adapter = self._adapter or self._make_adapter()
        self._draws = EpisodeDraws(self._controller)
        return self._draws

    def _make_adapter(self) -> "MujocoAdapter | None":
        env, mujoco = self.unwrapped, sys.modules.get("mujoco")
        if not (mujoco and isinstance(getattr(env, "model", None), mujoco.MjModel)):
            if self._apply is None:
                raise InputError("pass apply, since this environment's `model` is no MjModel.")
            return None
        randomization = self._controller.randomization()
        check_custom(randomization, self._apply)
        if self._apply is not None and not randomization.custom:
            if fixed := list(randomization.fixed):
                _log.warning(
                    "All is left to apply, which gets no constants: %s.", join_names(fixed)
                )
            return None
        from adr.adapters.mujoco.environment import MujocoAdapter  # Others need no MuJoCo.

        return MujocoAdapter(env, randomization, self._observe)

    def _after_reset(self, observation: Any) -> Any:
        """Apply the values again, and return the observation that goes with them."""
        if (draw := self._draw) is None:
            return observation

        def apply_again() -> None:
            if self._adapter is not None:
                self._adapter.after_reset(draw.row, draw.seed)
            if self._apply is not None and self._when != "before":
                self._apply(self.unwrapped, draw.values)

        return refreshed(self.unwrapped, self._observe, observation, apply_again)
