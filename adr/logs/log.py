"""A recording of a robot's motion."""

from collections.abc import Mapping
from dataclasses import dataclass

from adr.arrays import Array


@dataclass(frozen=True)
class Log:
    name: str
    columns: Mapping[str, str]
    """The part of the mapping from headers to channels that this log had headers for."""
    time: Array
    """Seconds since the first sample, strictly increasing."""
    command: Array
    """Shaped (samples, joints). Each command holds until the next sample."""
    position: Array
    """Shaped (samples, joints), in rad or m. Angles are unwrapped."""
