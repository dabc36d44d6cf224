"""Reaches an environment beneath its wrappers, so that they all see the randomized observations."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import Autoreset

from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.adapters.mujoco.environment import MujocoAdapter


class Hooks(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The innermost wrapper. It is no part of the environment's `spec`."""

    adapter: "MujocoAdapter | None" = None
    after_reset: Callable[[Any], Any]
    owner: object
    has_own_wrappers: bool  # Whether any but Gymnasium's lie between it and its owner
    _is_reset_checked = _is_step_checked = False

    @classmethod
    def beneath(
        cls, outer: gymnasium.Wrapper[Any, Any, Any, Any], after_reset: Callable[[Any], Any]
    ) -> "Hooks":
        chain = [outer]
        while isinstance(inner := chain[-1].env, gymnasium.Wrapper):
            if isinstance(inner, Autoreset):
                raise InputError("Randomize must see each reset. Put Autoreset outside it.")
            if isinstance(inner, Hooks) and not any(inner.owner is each for each in chain):
                chain[-1].env = inner.env  # The environment was wrapped before.
            else:
                chain.append(inner)
        hooks = chain[-1].env = cls(inner)
        hooks.owner, hooks.after_reset = outer, after_reset
        packages = {type(wrapper).__module__.partition(".")[0] for wrapper in chain[1:]}
        hooks.has_own_wrappers = bool(packages - {"gymnasium"})
        return hooks

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        observation = self.after_reset(observation)
        if self.adapter is not None and self.adapter.reads_sensors:
            if not self._is_reset_checked:
                self.adapter.check_observation(observation)
                self._is_reset_checked = True
            observation = self.adapter.observation()
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if (adapter := self.adapter) is None:
            return self.env.step(action)
        step = self.env.step(adapter.action(action))
        if not adapter.reads_sensors:
            return step
        if not self._is_step_checked:
            adapter.check_observation(step[0])
            self._is_step_checked = True
        return adapter.observation(), *step[1:]


def own_observer(env: Any) -> Callable[[Any], Any] | None:
    """Return the method that Gymnasium's environments observe with, if it takes no arguments."""
    method = getattr(type(env), "_get_obs", None)
    try:
        inspect.signature(method).bind(env)  # type: ignore[arg-type]
    except TypeError:
        return None
    return method


def refreshed(
    env: Any, observe: Callable[[Any], Any] | None, observation: Any, change: Callable[[], None]
) -> Any:
    """Make a change, and observe anew. A function that does not give `observation` is not used."""
    if observe is None:
        change()
        return observation
    state = env.np_random.bit_generator.state  # Observing may draw from the user's generator.
    is_faithful = data_equivalence(observe(env), observation, exact=True)
    env.np_random.bit_generator.state = state
    change()
    return observe(env) if is_faithful else observation
