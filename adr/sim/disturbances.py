"""What happens to a robot by chance in each control period: late commands, and pushes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from adr.core.arrays import Array, Indices
from adr.core.episode_rng import EpisodeRng
from adr.sim.model import catalogue
from adr.sim.model.physics import Model, Physics


class Timing:
    """Until a command arrives the one before it holds, and one that is missed never arrives."""

    def __init__(self, model: Model, robots: int) -> None:
        self._ends = 1 + np.arange(model.substeps)[:, None, None]
        self._dice = EpisodeRng(robots, 2, "timing")
        self._jitter, self._missed = np.zeros((2, robots, 1))
        self._held = np.zeros((robots, len(model.rig.robot.movable_joints)))

    def reset(self, robots: Indices, physics: Physics, seeds: Sequence[int], idle: Array) -> None:
        self._dice.reset(robots, seeds)
        self._jitter[robots] = physics[catalogue.JITTER] / physics.time_step
        self._missed[robots] = physics[catalogue.MISSED]
        self._held[robots] = idle

    def commands(self, command: Array) -> Array:
        """Return the mean command in each physics step, shaped (substeps, robots, joints)."""
        lateness, chance = np.hsplit(ndtr(self._dice.normal()), 2)
        arrival = np.where(chance < self._missed, np.inf, lateness * self._jitter)
        commands: Array = command + np.clip(1 + arrival - self._ends, 0, 1) * (self._held - command)
        self._held = np.where(arrival < len(self._ends), command, self._held)
        return commands


class Pushes:
    """They come at random times, each in a random horizontal direction."""

    def __init__(self, robots: int) -> None:
        self._dice = EpisodeRng(robots, 3, "pushes")
        self._force, self._chance, self._duration, self._left = np.zeros((4, robots, 1))
        self._direction = np.zeros((robots, 3))

    def reset(self, robots: Indices, physics: Physics, seeds: Sequence[int]) -> None:
        self._dice.reset(robots, seeds)
        period = physics[catalogue.PERIOD]
        self._force[robots] = physics[catalogue.PUSH]
        self._chance[robots] = period / physics[catalogue.PUSH_INTERVAL]
        self._duration[robots] = physics[catalogue.PUSH_DURATION] / period
        self._left[robots] = 0

    def force(self) -> Array:
        """Return the mean force over the coming control period, shaped (robots, 3)."""
        rolls = self._dice.normal()
        if (begins := ndtr(rolls[:, 0]) < self._chance[:, 0]).any():
            heading = rolls[begins, 1:]
            self._direction[begins, :2] = heading / np.maximum(np.hypot(*heading.T), 1e-30)[:, None]
            self._left[begins] = self._duration[begins]
        share = np.minimum(self._left, 1)
        self._left -= share
        force: Array = share * self._force * self._direction
        return force
