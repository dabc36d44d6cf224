"""Runs commands on many plausible robots at once, and tells whether all stay within limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.logs.log import LoggedJoint
from adr.sysid.replay import Simulator, Trajectories
from adr.sysid.windows import Window

_SHRINK_FACTOR = 0.9
_MAX_SHRINKS = 50
"""Enough for a 200th: a joint without friction gathers speed from very little, at its resonance."""


@dataclass(frozen=True)
class SafetyLimits:
    """The limits of an experiment. Arrays have an entry for each joint, in SI units."""

    joints: Sequence[LoggedJoint]
    control: str
    start: Array
    low: Array
    high: Array
    speed: Array
    torque: Array

    @property
    def idle(self) -> Array:
        """The command that leaves the robot at its start."""
        return self.start * (self.control == "position")

    def tighten(self, share: float) -> "SafetyLimits":
        """Keep this share of the speed, and of the travel about the start."""
        low, high = (self.start + share * (end - self.start) for end in (self.low, self.high))
        return replace(self, low=low, high=high, speed=share * self.speed)

    def violation(self, paths: Trajectories) -> str:
        """Name a limit that any of the paths passes, if one does."""
        inside = {
            "position": (self.low <= paths.position) & (paths.position <= self.high),
            "speed": np.abs(paths.velocity) <= self.speed,
            "torque": np.abs(paths.torque) <= self.torque * (1 + 1e-9),
        }
        for limit, holds in inside.items():
            if not holds.all():
                joint = self.joints[int(np.argmin(holds.all(axis=(0, 1))))]
                return f"{joint.name} passes its {limit} limit"
        return ""


@dataclass(frozen=True)
class Ensemble:
    """A set of robots with different values, at one moment of the same experiment."""

    simulator: Simulator
    values: Array
    position: Array
    velocity: Array
    """The past that the motors remember, and the present, shaped (robots, lead + 1, joints)."""
    command: Array
    """The commands of that past, shaped (lead, joints)."""

    @classmethod
    def at_start(cls, simulator: Simulator, values: Array, limits: SafetyLimits) -> "Ensemble":
        position = np.tile(limits.start, (len(values), simulator.lead_steps + 1, 1))
        command = np.tile(limits.idle, (simulator.lead_steps, 1))
        return cls(simulator, values, position, 0 * position, command)

    def window(self, robot: int, steps: Array) -> Window:
        """Return one robot's next window. `steps` has a command for each physics step."""
        command = np.vstack([self.command, steps])
        return Window(self.position[robot], self.velocity[robot], command, np.ones_like(command))

    def run(self, steps: Array, count: int | None = None) -> Trajectories:
        """Simulate the first `count` robots, or all."""
        values = self.values[:count]
        windows = [self.window(robot, steps) for robot in range(len(values))]
        return self.simulator.simulate(windows, values)

    def advance(self, steps: Array, paths: Trajectories) -> "Ensemble":
        """Move on by these steps, with which `paths` began."""
        count = len(steps)
        return replace(
            self,
            position=np.hstack([self.position, paths.position[:, 1 : count + 1]])[:, count:],
            velocity=np.hstack([self.velocity, paths.velocity[:, 1 : count + 1]])[:, count:],
            command=np.vstack([self.command, steps])[count:],
        )


def to_physics_steps(commands: Array, period: float, time_step: float) -> Array:
    """Return the command in force in each physics step."""
    middles = (np.arange(round(len(commands) * period / time_step)) + 0.5) * time_step
    return np.take(commands, (middles / period).astype(int), axis=0, mode="clip")


def made_safe(commands: Array, period: float, ensemble: Ensemble, limits: SafetyLimits) -> Array:
    """Scale commands down until every robot stays within the limits."""
    for _ in range(_MAX_SHRINKS):
        paths = ensemble.run(to_physics_steps(commands, period, ensemble.simulator.time_step))
        if not (violation := limits.violation(paths)):
            return commands
        commands = limits.idle + _SHRINK_FACTOR * (commands - limits.idle)
    raise InputError(
        f"{violation} even with next to no command. Start where the robot rests (--start), "
        "allow more, or narrow the parameters' limits."
    )
