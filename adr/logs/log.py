"""A recording of a real robot as it is read, in SI units, whatever format it was saved in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adr.core.arrays import Array, Indices


def no_samples() -> Array:
    return np.empty(0)


@dataclass(frozen=True)
class Signal:
    """The samples of one channel. Times are in seconds, and strictly increasing."""

    time: Array
    values: Array

    def held_at(self, time: Array) -> Array:
        """Return the value in force at each time. The first value also holds before its time."""
        return self.values[np.maximum(np.searchsorted(self.time, time, side="right") - 1, 0)]


@dataclass(frozen=True)
class LoggedJoint:
    """A joint that a log has channels for. A passive one has no motor, and so no command."""

    name: str
    revolute: bool
    passive: bool = False

    @property
    def unit(self) -> str:
        return "rad" if self.revolute else "m"

    @property
    def torque_unit(self) -> str:
        return "N m" if self.revolute else "N"


@dataclass(frozen=True, eq=False)
class Log:
    """A recording: all its channels, and its joints' positions and commands on one clock.

    The arrays have a column for each joint, and `alignment.align` fills them. They stay empty in
    a log without commands, which can only be of a robot at rest. A file with gaps gives a log for
    each segment between them, and those logs share the file's name and signals.
    """

    name: str
    signals: Mapping[str, Signal] = field(default_factory=dict)  # By channel, on the file's clock.
    headers: Sequence[str] = ()  # Every header of the file, for messages.
    mapping_keys: frozenset[str] = frozenset()  # The mapping's entries that matched a header.

    segment: int = 0  # Which of the file's logs this is, counted from 0.
    origin: float = 0.0  # What the file's clock shows when `time` and `command_time` are 0.
    time: Array = field(default_factory=no_samples)
    position: Array = field(default_factory=no_samples)  # By `time`. Angles are unwrapped.
    command_time: Array = field(default_factory=no_samples)
    command: Array = field(default_factory=no_samples)  # By `command_time`, held until the next.
    powered: Array = field(default_factory=no_samples)  # Beside each command: 1 is on, 0 is off.
    settings: Mapping[str, float] = field(default_factory=dict)
    """Parameter values that the log itself gives, such as the gain that a servo was set to."""

    @property
    def aligned(self) -> bool:
        """Whether the log has positions and commands on one clock, and so can be replayed."""
        return len(self.time) > 0

    def has(self, quantity: str) -> bool:
        """Tell whether any joint has a channel for a quantity, such as `position`."""
        return any(channel.endswith(f".{quantity}") for channel in self.signals)

    def channel_at(self, channel: str, time: Array) -> Array | None:
        """Interpolate a channel at times on the clock of `time`. None if it was not logged."""
        signal = self.signals.get(channel)
        if signal is None or len(signal.time) < 2:
            return None
        return np.asarray(np.interp(time + self.origin, signal.time, signal.values))

    def crop(self, rows: slice | Indices) -> "Log":
        return replace(self, time=self.time[rows], position=self.position[rows])
