"""Reaches an environment beneath its wrappers, so that they all see the randomized observations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium
from gymnasium.utils.env_checker import data_equivalence

if TYPE_CHECKING:
    from adr.adapters.mujoco.environment import MujocoAdapter


class Hooks(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The innermost wrapper. It is no part of the environment's `spec`."""

    adapter: "MujocoAdapter | None" = None
    after_reset: Callable[[Any], Any]
    has_own_wrappers: bool  # Whether any but Gymnasium's lie between it and `Randomize`

    @classmethod
    def beneath(
        cls, outer: gymnasium.Wrapper[Any, Any, Any, Any], after_reset: Callable[[Any], Any]
    ) -> "Hooks":
        chain = [outer]
        while isinstance(chain[-1].env, gymnasium.Wrapper):
            chain.append(chain[-1].env)
        hooks = chain[-1].env = cls(chain[-1].env)
        hooks.after_reset = after_reset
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
            observation = self.adapter.observation()
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if (adapter := self.adapter) is None:
            return self.env.step(action)
        step = self.env.step(adapter.action(action))
        return (adapter.observation(), *step[1:]) if adapter.reads_sensors else step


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
