"""Probe episodes: a batch of robots that all take the same actions, a sum of two sines."""

from collections.abc import Iterator

import numpy as np

from adr.config import Config
from adr.core.arrays import Array
from adr.core.episodes import Transition
from adr.tasks.environment import Environment
from adr.tasks.probe import ProbeTask

_MIN_HZ = 0.3
_MAX_HZ = 2.5


class Probe(Environment):
    """An environment whose robots may diverge.

    It runs the config's task if there is one, since only what that does and observes counts.
    """

    def __init__(self, config: Config, robots: int, intensity: float, seconds: float) -> None:
        model = config.require_model("a check")
        task = config.task or ProbeTask(model, intensity, seconds)
        super().__init__(task, model, robots, "pybullet")
        self.on_physics_step = lambda: None

    def run(self, values: Array, seed: int) -> Iterator[Transition]:
        """Yield each step of an episode. Odd seeds are gentler, so that robots do not fall."""
        rng = np.random.default_rng(seed)
        period = self._model.rig.control_period
        frequency = _MIN_HZ * (_MAX_HZ / _MIN_HZ) ** rng.random((2, self.action_size))
        amplitude = 0.15 if seed % 2 and self.can_terminate else 0.7
        phase = rng.random(frequency.shape)
        self.reset(np.arange(self.robots), values, [seed] * self.robots)
        for step in range(self.episode_steps):
            action = amplitude * np.sin(2 * np.pi * (frequency * step * period + phase)).sum(axis=0)
            yield self.step(np.tile(action, (self.robots, 1)))
