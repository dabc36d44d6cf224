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
_MAX_SHRINKS = 50  # Down to 1/200: at resonance, a frictionless joint needs very little torque.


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

    def violation(self, motion: Trajectories) -> str:
        """Name a limit that any robot passes, if one does."""
        inside = {
            "position": (self.low <= motion.position) & (motion.position <= self.high),
            "speed": np.abs(motion.velocity) <= self.speed,
            "torque": np.abs(motion.torque) <= self.torque * (1 + 1e-9),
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
    command: Array  # The commands of that past, shaped (lead, joints).

    @classmethod
    def at_start(cls, simulator: Simulator, values: Array, limits: SafetyLimits) -> "Ensemble":
        position = np.tile(limits.start, (len(values), simulator.lead_steps + 1, 1))
        command = np.tile(limits.idle, (simulator.lead_steps, 1))
        return cls(simulator, values, position, 0 * position, command)

    def window(self, robot: int, steps: Array) -> Window:
        """Return one robot's next window. `steps` has a command for each physics step."""
        command = np.vstack([self.command, steps])
        return Window(self.position[robot], self.velocity[robot], command, np.ones_like(command))

    def run(self, steps: Array, max_robots: int | None = None) -> Trajectories:
        values = self.values[:max_robots]
        windows = [self.window(robot, steps) for robot in range(len(values))]
        return self.simulator.simulate(windows, values)

    def advance(self, steps: Array, motion: Trajectories) -> "Ensemble":
        """Move on by these steps, with which `motion` began."""
        count = len(steps)
        return replace(
            self,
            position=np.hstack([self.position, motion.position[:, 1 : count + 1]])[:, count:],
            velocity=np.hstack([self.velocity, motion.velocity[:, 1 : count + 1]])[:, count:],
            command=np.vstack([self.command, steps])[count:],
        )


def to_physics_steps(commands: Array, period: float, time_step: float) -> Array:
    middles = (np.arange(round(len(commands) * period / time_step)) + 0.5) * time_step
    return np.take(commands, (middles / period).astype(int), axis=0, mode="clip")


def scale_to_limits(
    commands: Array, period: float, ensemble: Ensemble, limits: SafetyLimits
) -> Array:
    """Scale commands down until every robot stays within the limits."""
    for _ in range(_MAX_SHRINKS):
        motion = ensemble.run(to_physics_steps(commands, period, ensemble.simulator.time_step))
        if not (violation := limits.violation(motion)):
            return commands
        commands = limits.idle + _SHRINK_FACTOR * (commands - limits.idle)
    raise InputError(
        f"{violation} even with next to no command. Start where the robot rests (--start), "
        "allow more, or narrow the parameters' limits."
    )
