"""Runs a config's robots under one wavering action, the same for all."""

from collections.abc import Iterator

import numpy as np

from adr.config import Config
from adr.core.arrays import Array
from adr.core.episodes import Transition
from adr.tasks.environment import Environment
from adr.tasks.probe import ProbeTask

_SLOWEST, _FASTEST = 0.3, 2.5
"""In Hz."""


def make_probe_environment(
    config: Config, robots: int, vigor: float, seconds: float
) -> Environment:
    """With the config's task if it has one, since only what that does and observes counts."""
    model = config.require_simulation("a check").model
    environment = Environment(
        config.task or ProbeTask(model, vigor, seconds), model, robots, "pybullet"
    )
    environment.watch = lambda: None
    return environment


def run_probe(
    environment: Environment, values: Array, seed: int, period: float
) -> Iterator[Transition]:
    """Yield each step of an episode. Odd seeds are gentler, so that a robot that can fall lasts."""
    rng = np.random.default_rng(seed)
    frequency = _SLOWEST * (_FASTEST / _SLOWEST) ** rng.random((2, environment.action_size))
    strength = 0.15 if seed % 2 and environment.can_terminate else 0.7
    phase = rng.random(frequency.shape)
    environment.reset(np.arange(environment.robots), values, [seed] * environment.robots)
    for step in range(environment.episode_steps):
        action = strength * np.sin(2 * np.pi * (frequency * step * period + phase)).sum(axis=0)
        yield environment.step(np.tile(action, (environment.robots, 1)))
