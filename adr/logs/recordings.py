"""What logs hold once they are read, in SI units."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from adr.core.arrays import Array


@dataclass(frozen=True)
class Signal:
    time: Array
    """In seconds, strictly increasing."""
    values: Array

    def held_at(self, time: Array) -> Array:
        """Return the value in force at each time. The first one also holds before its own."""
        return self.values[np.maximum(np.searchsorted(self.time, time, side="right") - 1, 0)]


@dataclass(frozen=True)
class LoggedJoint:
    name: str
    revolute: bool
    passive: bool = False

    @property
    def unit(self) -> str:
        return "rad" if self.revolute else "m"

    @property
    def torque_unit(self) -> str:
        return "N m" if self.revolute else "N"


@dataclass(frozen=True)
class Motion:
    """A stretch of a log without gaps. Arrays have a column for each joint."""

    name: str
    time: Array
    """Of the positions, in seconds since the log's first."""
    position: Array
    """Angles are unwrapped."""
    command_time: Array
    command: Array
    """Each holds until the next."""
    powered: Array
    """Beside each command: 1 where the motor is on, and 0 where it is off."""
    settings: Mapping[str, float] = field(default_factory=dict)
    """Values that the log itself gives, such as the gain that a servo was set to."""
    origin: float = 0.0
    """What the log's own clock shows at time 0."""


@dataclass(frozen=True)
class Excerpt:
    """A piece of motion to simulate: a lead that has been, and the steps that follow from it."""

    position: Array
    velocity: Array
    """Along the lead, shaped (lead + 1, joints). The last row is the state to start from."""
    command: Array
    powered: Array
    """The mean in each physics step, shaped (lead + steps, joints)."""
    settings: Mapping[str, float] = field(default_factory=dict)
    guide: Array | None = None
    """The velocity that each joint is made to have after each step, or NaN where it is free."""
    extra: Array | None = None
    """A torque that adds to the motors' in each step."""


@dataclass(frozen=True)
class Trajectories:
    """Simulated excerpts. Arrays are (runs, steps + 1, joints), the start included."""

    position: Array
    velocity: Array
    torque: Array
    """Of the motors, in the step that led there."""
    force: Array
    """With which each link that can touch the ground presses on it, in place of the joints."""
