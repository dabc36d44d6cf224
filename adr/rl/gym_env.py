"""Offers a config's task to trainers that speak Gymnasium."""

import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from adr.config import Config, load_config
from adr.core.arrays import Array
from adr.core.errors import InputError, suggest
from adr.rl.environments import make_environment

_ONLY_ROBOT = np.zeros(1, dtype=np.intp)


class TaskEnv(gymnasium.Env[Any, Array]):
    """A task on one simulated robot. The last step of an episode has `is_success` in its info.

    `reset(options={"values": {name: value}})` sets one episode's parameters. The rest are nominal.
    """

    def __init__(self, config: Config | str | os.PathLike[str], render_mode: None = None) -> None:
        if render_mode is not None:
            raise InputError(
                "a task has no render mode. For a picture, use adr evaluate --animation."
            )
        config = config if isinstance(config, Config) else load_config(config)
        self._space = config.space
        self._environment = make_environment(config, robots=1)
        observation, _ = self._environment.reset(_ONLY_ROBOT, self._space.nominal[None], [0])
        largest = np.finfo(np.float32).max
        self.observation_space = numbers = Box(-largest, largest, observation.shape[1:], np.float32)
        if all(size := self._environment.image_size):
            self.observation_space = Dict(numbers=numbers, image=Box(0, 255, (*size, 3), np.uint8))
        self.action_space = Box(-1, 1, (self._environment.action_size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        if unknown := options.keys() - {"values"}:
            key = unknown.pop()
            raise InputError(f'reset has no option "{key}". {suggest(key, ["values"], "Options")}')
        values = self._space.vector(options.get("values", {}))
        episode_seed = int(self.np_random.integers(2**32)) if seed is None else seed
        observation, _ = self._environment.reset(_ONLY_ROBOT, values[None], [episode_seed])
        return self._gym_observation(observation), {}

    def step(self, action: Array) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not np.isfinite(action).all():
            raise InputError(f"an action must be finite, not {action}.")
        transition = self._environment.step(np.clip(action, -1, 1).reshape(1, -1))
        done, terminated = bool(transition.done[0]), bool(transition.terminated[0])
        info = {"is_success": bool(transition.success[0])} if done else {}
        observation = self._gym_observation(transition.observation)
        return observation, float(transition.reward[0]), terminated, done and not terminated, info

    def close(self) -> None:
        self._environment.close()

    def _gym_observation(self, observation: Array) -> Any:
        numbers = observation[0].astype(np.float32)
        image = self._environment.render(_ONLY_ROBOT)[0]
        return {"numbers": numbers, "image": image} if image.size else numbers
