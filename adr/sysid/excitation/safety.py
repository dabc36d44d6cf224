"""Runs commands on many plausible robots at once, and tells whether all stay within limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.logs.log import LoggedJoint
from adr.sysid.replay import Simulator, Trajectories
from adr.sysid.windows import Window

_SHRINK, _MAX_SHRINKS = 0.9, 50
"""Down to a 200th: a joint without friction gathers speed from very little, at its resonance."""


@dataclass(frozen=True)
class SafetyLimits:
    """What an experiment may do. Arrays have an entry for each joint, in SI units."""

    joints: Sequence[LoggedJoint]
    control: str
    start: Array
    low: Array
    high: Array
    speed: Array
    torque: Array

    @property
    def idle(self) -> Array:
        return self.start * (self.control == "position")

    def tightened(self, share: float) -> "SafetyLimits":
        """Keep this share of the room about the start."""
        low, high = (self.start + share * (end - self.start) for end in (self.low, self.high))
        return replace(self, low=low, high=high, speed=share * self.speed)

    def breach(self, paths: Trajectories) -> str:
        """Name a limit that any of the paths passes, if one does."""
        inside = {
            "position": (self.low <= paths.position) & (paths.position <= self.high),
            "speed": np.abs(paths.velocity) <= self.speed,
            "torque": np.abs(paths.torque) <= self.torque * (1 + 1e-9),
        }
        for limit, holds in inside.items():
            for column in np.flatnonzero(~holds.all(axis=(0, 1))).tolist():
                return f"{self.joints[column].name} passes its {limit} limit"
        return ""


@dataclass(frozen=True)
class Ensemble:
    """Robots with different values, at one moment of the same experiment."""

    simulator: Simulator
    values: Array
    position: Array
    velocity: Array
    """Shaped (robots, lead + 1, joints): the past that the motors remember, and the present."""
    command: Array
    """Of that past, shaped (lead, joints)."""

    @classmethod
    def at_start(cls, simulator: Simulator, values: Array, envelope: SafetyLimits) -> "Ensemble":
        position = np.tile(envelope.start, (len(values), simulator.lead_steps + 1, 1))
        command = np.tile(envelope.idle, (simulator.lead_steps, 1))
        return cls(simulator, values, position, 0 * position, command)

    def window(self, robot: int, steps: Array) -> Window:
        """`steps` has a command for each physics step to come."""
        command = np.vstack([self.command, steps])
        return Window(self.position[robot], self.velocity[robot], command, np.ones_like(command))

    def run(self, steps: Array, first: int | None = None) -> Trajectories:
        """Run so many of the robots, or all."""
        values = self.values[:first]
        windows = [self.window(robot, steps) for robot in range(len(values))]
        return self.simulator.simulate(windows, values)

    def after(self, steps: Array, paths: Trajectories) -> "Ensemble":
        """Move on by these steps, with which `paths` began."""
        count = len(steps)
        return replace(
            self,
            position=np.hstack([self.position, paths.position[:, 1 : count + 1]])[:, count:],
            velocity=np.hstack([self.velocity, paths.velocity[:, 1 : count + 1]])[:, count:],
            command=np.vstack([self.command, steps])[count:],
        )


def in_steps(commands: Array, period: float, time_step: float) -> Array:
    """Return the command in force in each physics step."""
    middles = (np.arange(round(len(commands) * period / time_step)) + 0.5) * time_step
    return np.take(commands, (middles / period).astype(int), axis=0, mode="clip")


def made_safe(commands: Array, period: float, ensemble: Ensemble, envelope: SafetyLimits) -> Array:
    """Scale commands down until every robot stays within the limits."""
    for _ in range(_MAX_SHRINKS):
        paths = ensemble.run(in_steps(commands, period, ensemble.simulator.time_step))
        if not (breach := envelope.breach(paths)):
            return commands
        commands = envelope.idle + _SHRINK * (commands - envelope.idle)
    raise InputError(
        f"{breach} even with next to no command. Start where the robot rests (--start), "
        "allow more, or narrow the parameters' limits."
    )
