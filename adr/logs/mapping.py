"""The channels of a robot's logs, and the mapping that a user gives from headers to them."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from adr.core.errors import InputError, suggest
from adr.logs.units import factor_to

TIME, EPISODE = "time", "episode"
GYRO, ACCELEROMETER = ([f"{name}_{axis}" for axis in "xyz"] for name in ("gyro", "accelerometer"))
BASE_POSITION = [f"base.{axis}" for axis in "xyz"]
ATTITUDE = [f"base.q{axis}" for axis in "wxyz"]
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TARGET = re.compile(
    rf"(?P<channel>\*?[^*\[]+?) ?(\[(?P<unit>[^]]+)\])? ?"
    rf"((?P<operator>[*/]) ?(?P<factor>[-+]?{_NUMBER}))? ?"
    rf"((?P<sign>[-+]) ?(?P<offset>-?{_NUMBER}))?"
)
_MAX_LENGTH = 500


@dataclass(frozen=True)
class Channels:
    """What a log of some robot may hold."""

    units: Mapping[str, str | None]  # Each channel's SI unit, or None for a plain number
    joints: Sequence[str] = ()  # In the order of a vector's elements
    passive: Sequence[str] = ()
    control: str = "torque"
    optional: Sequence[Sequence[str]] = ()  # Groups of joints, each of which a vector may lack

    def layouts(self, is_command: bool) -> Iterator[list[str]]:
        """Yield the joints that a vector may have elements for, the whole robot's first."""
        groups = [*self.optional, *[self.passive] * is_command]
        for size in range(len(groups) + 1):
            for absent in itertools.combinations(groups, size):
                yield [joint for joint in self.joints if not any(joint in each for each in absent)]

    def expand(self, channel: str) -> list[str]:
        """Return the channels that one stands for: itself, or with `*` those of all joints."""
        names = [channel.replace("*", joint) for joint in self.joints if channel.startswith("*.")]
        return [name for name in names or [channel] if name in self.units]


@dataclass(frozen=True)
class Target:
    """The right side of a mapping, as in `hinge.position [deg] * -1 + 0.3`."""

    channel: str  # With `*` for the joint, it takes a vector.
    unit: str | None = None
    factor: float | None = None
    offset: float = 0.0  # In SI units, and added last

    @classmethod
    def parse(cls, text: str) -> "Target":
        words = " ".join(text.replace("−", "-").split())
        if len(words) < _MAX_LENGTH and (match := _TARGET.fullmatch(words)):
            factor = float(match["factor"] or 1)
            offset = float(match["offset"] or 0) * (-1 if match["sign"] == "-" else 1)
            if 1e-30 < abs(factor) < 1e30 and abs(offset) < math.inf:
                factor = 1 / factor if match["operator"] == "/" else factor
                given = factor if match["factor"] else None
                return cls(match["channel"], match["unit"], given, offset)
        raise InputError(
            f'"{text[:_MAX_LENGTH]}" must be CHANNEL [UNIT] * FACTOR + OFFSET, '
            "of which only the channel is required."
        )

    @property
    def takes_vector(self) -> bool:
        return self.channel.startswith("*.")

    def for_joint(self, joint: str) -> "Target":
        return replace(self, channel=self.channel.replace("*", joint))

    def corrected(self, factor: float, offset: float) -> "Target":
        """Return the target that gives `factor` times this one's values, plus `offset`."""
        factor_now = self.factor if factor == 1 else factor * (self.factor or 1)
        return replace(self, factor=factor_now, offset=factor * self.offset + offset)

    def __str__(self) -> str:
        unit = f" [{self.unit}]" if self.unit else ""
        factor = "" if self.factor is None else f" * {self.factor:.6g}"
        offset = f" {'-' if self.offset < 0 else '+'} {abs(self.offset):.6g}" if self.offset else ""
        return f"{self.channel}{unit}{factor}{offset}"


@dataclass(frozen=True)
class Source:
    """The entry of a mapping that would read a channel as it was read."""

    key: str
    target: Target
    vector_key: str = ""  # That of the entry for all joints, if it came from one
    scale: float = 1.0  # From the file's numbers to SI, with the unit and the factor

    def as_logged(self, values: Any) -> Any:
        return (values - self.target.offset) / self.scale + 0.0

    def option(self, factor: float = 1.0, offset: float = 0.0, whole_vector: bool = False) -> str:
        """Return the `--column` that corrects the channel, or the whole vector if there is one."""
        key, target = self.key, self.target.corrected(factor, offset)
        if whole_vector and self.vector_key:
            quantity = target.channel.rpartition(".")[2]
            key, target = self.vector_key, replace(target, channel=f"*.{quantity}")
        return f'--column "{key}={target}"'


def check_mapping(mapping: Mapping[str, str], channels: Channels) -> None:
    """Refuse a mapping to channels that this robot lacks, or from units that do not fit."""
    for header, text in mapping.items():
        target = Target.parse(text)
        if not (names := channels.expand(target.channel)):
            known = [*channels.units]
            if target.takes_vector and channels.joints:
                first = f"{channels.joints[0]}."
                known = [name.replace(first, "*.") for name in known if name.startswith(first)]
            raise InputError(
                f'"{header}" is mapped to "{target.channel}", which is no channel of this robot. '
                + suggest(target.channel, known, "Channels")
            )
        for name in names if target.unit is not None else ():
            if (si_unit := channels.units[name]) is None:
                raise InputError(f'"{header}": {name} takes a factor, and no unit.')
            factor_to(si_unit, target.unit or "")


def merge_mappings(
    general: Mapping[str, str], specific: Mapping[str, str], channels: Channels
) -> dict[str, str]:
    """Leave out the general entries whose channels the specific ones all take."""

    def channels_of(text: str) -> set[str]:
        return set(channels.expand(Target.parse(text).channel))

    taken = set().union(*map(channels_of, specific.values()))
    kept = {header: text for header, text in general.items() if channels_of(text) - taken}
    return kept | dict(specific)
