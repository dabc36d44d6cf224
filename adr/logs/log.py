"""A recording of a real robot as it is read, in SI units, whatever format it was saved in."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import join_names
from adr.logs.mapping import ATTITUDE, BASE_POSITION, Source, Target

MIN_GAP_SECONDS = 0.06  # No replay spans a longer time without samples, unless they are that rare.
_MAX_NOTES = 12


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
    mimic: tuple[str, float, float] | None = None  # Its leader, factor and offset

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
    a log without commands, which can only be of a robot at rest. A recording with gaps gives a log
    for each segment between them, and those logs share its name and signals.
    """

    name: str
    signals: Mapping[str, Signal] = field(default_factory=dict)  # By channel, on the file's clock.
    files: Sequence[str] = ()  # The digests of those that hold its positions
    episode: str = ""  # What tells it from the other recordings in them
    mapping_keys: frozenset[str] = frozenset()  # The mapping's entries that matched a header.

    # For messages
    headers: Sequence[str] = ()
    sources: Mapping[str, Source] = field(default_factory=dict)  # By channel
    empty: Mapping[str, str] = field(default_factory=dict)  # Headers without values, by channel
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # By channel and cause
    notes: Sequence[str] = ()

    segment: int = 0  # Which part of the recording this is, counted from 0.
    origin: float = 0.0  # What the file's clock shows when `time` and `command_time` are 0.
    time: Array = field(default_factory=no_samples)
    position: Array = field(default_factory=no_samples)  # By `time`. Angles are unwrapped.
    command_time: Array = field(default_factory=no_samples)
    command: Array = field(default_factory=no_samples)  # By `command_time`, held until the next.
    powered: Array = field(default_factory=no_samples)  # Beside each command: 1 is on, 0 is off.
    servo_terms: Array | None = None  # Beside each command: all joints' `SERVO_TERMS` in turn
    settings: Mapping[str, float] = field(default_factory=dict)
    """Parameter values that the log itself gives, such as the gain that a servo was set to."""

    @property
    def aligned(self) -> bool:
        """Whether the log has positions and commands on one clock, and so can be replayed."""
        return len(self.time) > 0

    @property
    def base_channels(self) -> list[str]:
        """The channels of a floating base's pose that it needs, given those that it has."""
        if any(channel in self.signals for channel in BASE_POSITION):
            return ATTITUDE + BASE_POSITION
        return ATTITUDE if self._varies(ATTITUDE) else []

    def has_vector(self, channels: Sequence[str]) -> bool:
        return all(channel in self.signals for channel in channels) and self._varies(channels)

    def has(self, quantity: str) -> bool:
        """Tell whether any joint has a channel for a quantity, such as `position`."""
        return any(channel.endswith(f".{quantity}") for channel in self.signals)

    def channel_at(self, channel: str, time: Array) -> Array | None:
        """Interpolate a channel at times on the clock of `time`. None if it was not logged."""
        signal = self.signals.get(channel)
        if signal is None or len(signal.time) < 2:
            return None
        return np.asarray(np.interp(time + self.origin, signal.time, signal.values))

    def source(self, channel: str) -> Source:
        return self.sources.get(channel) or Source(channel, Target(channel))

    def _varies(self, channels: Sequence[str]) -> bool:
        """A driver leaves what it does not measure at one value."""
        signals = (self.signals[channel] for channel in channels if channel in self.signals)
        return any(np.diff(signal.values).any() for signal in signals)

    def crop(self, rows: slice | Indices) -> "Log":
        return replace(self, time=self.time[rows], position=self.position[rows])


def longest_of_each_file(logs: Sequence[Log]) -> list[Log]:
    return [*{log.name: log for log in sorted(logs, key=lambda log: len(log.time))}.values()]


def notes_of(logs: Sequence[Log]) -> list[str]:
    """Return what a user should know about how these logs were read."""
    notes: dict[str, None] = {}
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for log in (log for log in logs if log.segment == 0):
        notes |= dict.fromkeys(f"{log.name}: {note}" for note in log.notes)
        for (channel, cause), count in log.left_out.items():
            counts[log.name, cause][channel] += count
    left_out = [
        f"{name}: left out {each.total():,} of the samples of {join_names(list(each), 3)}: {cause}."
        for (name, cause), each in counts.items()
    ]
    lines = [*left_out, *notes]
    more = [f"and {len(lines) - _MAX_NOTES} more notes."] if len(lines) > _MAX_NOTES else []
    return lines[:_MAX_NOTES] + more
