"""A recording of a robot, whatever it was saved as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from adr.logs.recordings import Signal


@dataclass(frozen=True)
class Log:
    name: str
    signals: Mapping[str, Signal]
    """By channel, in SI units."""
    headers: Sequence[str]
    """All that the file has, for messages."""
    keys: frozenset[str]
    """The entries of the mapping that it had headers for."""

    def has(self, signal: str) -> bool:
        """Tell whether any joint has a `position`, say."""
        return any(channel.endswith(f".{signal}") for channel in self.signals)
