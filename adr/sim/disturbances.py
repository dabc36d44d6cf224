"""Random disturbances in each control period: late or missed commands, and pushes."""

import numpy as np
from scipy.special import ndtr

from adr.core.arrays import Array, Indices
from adr.core.episode_rng import EpisodeRng
from adr.sim.model import catalogue
from adr.sim.model.physics import Model, Physics
from adr.sim.state import Seeds


class CommandTiming:
    """The jitter and the missed deadlines of commands. Until one arrives, the last one holds."""

    def __init__(self, model: Model, robots: int) -> None:
        self._step_ends = 1 + np.arange(model.substeps)[:, None, None]
        self._rng = EpisodeRng(robots, 2, "timing")
        self._jitter_steps = np.zeros((robots, 1))
        self._miss_probability = np.zeros((robots, 1))
        self._held = np.zeros((robots, model.rig.joint_count))

    def reset(self, robots: Indices, physics: Physics, seeds: Seeds, idle: Array) -> None:
        self._rng.reset(robots, seeds)
        self._jitter_steps[robots] = physics[catalogue.JITTER] / physics.time_step
        self._miss_probability[robots] = physics[catalogue.MISSED]
        self._held[robots] = idle

    def commands(self, command: Array) -> Array:
        """Return the mean command in each physics step, shaped (substeps, robots, joints)."""
        lateness, uniform = np.hsplit(ndtr(self._rng.normal()), 2)
        arrival = np.where(uniform < self._miss_probability, np.inf, lateness * self._jitter_steps)
        held_fraction = np.clip(1 + arrival - self._step_ends, 0, 1)
        commands: Array = command + held_fraction * (self._held - command)
        self._held = np.where(arrival < len(self._step_ends), command, self._held)
        return commands


class Pushes:
    """External forces that come at random times, each in a random horizontal direction."""

    def __init__(self, robots: int) -> None:
        self._rng = EpisodeRng(robots, 3, "pushes")
        self._force, self._probability, self._duration, self._remaining = np.zeros((4, robots, 1))
        self._direction = np.zeros((robots, 3))

    def reset(self, robots: Indices, physics: Physics, seeds: Seeds) -> None:
        self._rng.reset(robots, seeds)
        period = physics[catalogue.PERIOD]
        self._force[robots] = physics[catalogue.PUSH]
        self._probability[robots] = period / physics[catalogue.PUSH_INTERVAL]
        self._duration[robots] = physics[catalogue.PUSH_DURATION] / period
        self._remaining[robots] = 0

    def force(self) -> Array:
        """Return the mean force over the coming control period, shaped (robots, 3)."""
        draws = self._rng.normal()
        begins = ndtr(draws[:, 0]) < self._probability[:, 0]
        if begins.any():
            heading = draws[begins, 1:]
            self._direction[begins, :2] = heading / np.maximum(np.hypot(*heading.T), 1e-30)[:, None]
            self._remaining[begins] = self._duration[begins]
        fraction = np.minimum(self._remaining, 1)
        self._remaining -= fraction
        return fraction * self._force * self._direction
