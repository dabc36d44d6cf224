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


def make_probe_environment(
    config: Config, robots: int, intensity: float, seconds: float
) -> Environment:
    """Return an environment that lets robots diverge.

    It runs the config's task if there is one, since only what that does and observes counts.
    """
    model = config.require_model("a check")
    task = config.task or ProbeTask(model, intensity, seconds)
    environment = Environment(task, model, robots, "pybullet")
    environment.on_physics_step = lambda: None
    return environment


def run_probe(
    environment: Environment, values: Array, seed: int, period: float
) -> Iterator[Transition]:
    """Yield each step of an episode. Odd seeds are gentler, so that a robot that can fall lasts."""
    rng = np.random.default_rng(seed)
    frequency = _MIN_HZ * (_MAX_HZ / _MIN_HZ) ** rng.random((2, environment.action_size))
    amplitude = 0.15 if seed % 2 and environment.can_terminate else 0.7
    phase = rng.random(frequency.shape)
    environment.reset(np.arange(environment.robots), values, [seed] * environment.robots)
    for step in range(environment.episode_steps):
        action = amplitude * np.sin(2 * np.pi * (frequency * step * period + phase)).sum(axis=0)
        yield environment.step(np.tile(action, (environment.robots, 1)))
