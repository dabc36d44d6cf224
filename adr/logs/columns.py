"""Which column of a log holds which channel, and in which unit."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from adr.core.errors import InputError, suggest
from adr.logs.units import factor_to, split_unit

TIME = "time"
_TIME_HEADERS = ("timestamp", "time stamp", "stamp", "t", "datetime", "%time", "__time")
_TARGET = re.compile(r"(?P<channel>.+?)\s*(\[(?P<unit>[^]]+)\])?\s*(\*\s*(?P<factor>[-+.\d]\S*))?")

Channels = Mapping[str, str | None]
"""What a log of some robot may hold, with the SI unit of each, or None for a plain number."""


@dataclass(frozen=True)
class Target:
    """The right side of a mapping: `hinge.position`, `hinge.position [deg]` or `... * -1`."""

    channel: str
    unit: str | None = None
    factor: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Target":
        match = _TARGET.fullmatch(text.strip())
        try:
            factor = float(match["factor"]) if match and match["factor"] else None
        except ValueError:
            factor = math.nan
        if match is None or (factor is not None and not 0 < abs(factor) < math.inf):
            raise InputError(f'"{text}" must be CHANNEL, CHANNEL [UNIT] or CHANNEL * FACTOR.')
        return cls(match["channel"], match["unit"], factor)


@dataclass(frozen=True)
class Claim:
    """A column that holds a channel."""

    column: int
    header: str
    target: Target
    key: str | None
    """The entry of the mapping that says so, unless the header itself does."""


class Columns:
    """The channels that one file may hold, and the user's mapping to them."""

    def __init__(self, file: str, channels: Channels, mapping: Mapping[str, str]) -> None:
        self._channels = {TIME: "s", **channels}
        self._own_names = {_plain(channel): channel for channel in self._channels}
        self._mapped: dict[str, tuple[str, Target]] = {}
        # Entries for this file alone come last, and so win.
        for key, text in sorted(mapping.items(), key=lambda entry: ":" in entry[0]):
            pattern, colon, header = key.partition(":")
            mine = colon and fnmatchcase(f"/{file}".casefold(), f"*/{pattern.strip()}".casefold())
            self._mapped[_plain(header if mine else key)] = key, Target.parse(text)

    def claims(self, headers: Sequence[str], usual: Mapping[str, str] = {}) -> list[Claim]:
        """Match headers, whatever their letter case. `usual` is what a format's own ones mean.

        A mapped header wins over one that bears the channel's name, and that over a usual one.
        """
        ranked = [
            found
            for column, header in enumerate(headers)
            if (found := self._claim(column, header.strip(), usual)) is not None
        ]
        best = {claim.target.channel: rank for rank, claim in sorted(ranked, key=lambda x: -x[0])}
        return [claim for rank, claim in ranked if rank == best[claim.target.channel]]

    def scale(self, claim: Claim, unit_below: str | None = None) -> float | None:
        """Return what makes the column SI, or None if nothing names its unit."""
        target, wanted = claim.target, self._channels[claim.target.channel]
        named = _plain(claim.header) != _plain(target.channel)
        unit = target.unit or (split_unit(claim.header)[1] if named else None) or unit_below
        if wanted is None or unit is None:
            return target.factor
        try:
            return factor_to(wanted, unit) * (target.factor or 1)
        except InputError as error:
            if target.factor is not None and target.unit is None:
                return target.factor
            raise InputError(
                f'column "{claim.header}": {error} Give a factor to {wanted} yourself, with '
                f'--column "{claim.header}={target.channel} * FACTOR".'
            ) from None

    def _claim(
        self, column: int, header: str, usual: Mapping[str, str]
    ) -> tuple[int, Claim] | None:
        names = (_plain(header), _plain(split_unit(header)[0]))
        for key, target in (self._mapped[name] for name in names if name in self._mapped):
            return 0, Claim(column, header, target, key)
        guesses = (
            *(self._own_names.get(name) for name in names),
            usual.get(header),
            *(TIME if names[1] == each else None for each in _TIME_HEADERS),
        )
        for rank, channel in enumerate(guesses):
            if channel is not None and channel in self._channels:
                return max(rank, 1), Claim(column, header, Target(channel), None)
        return None


def check_mapping(mapping: Mapping[str, str], channels: Channels) -> None:
    """Refuse a mapping to channels that this robot lacks, or from units that do not fit."""
    known = {TIME: "s", **channels}
    for header, text in mapping.items():
        target = Target.parse(text)
        if target.channel not in known:
            raise InputError(
                f'"{header}" is mapped to "{target.channel}", which is no channel of this robot. '
                + suggest(target.channel, known, "Channels")
            )
        if target.unit is not None:
            if (wanted := known[target.channel]) is None:
                raise InputError(f'"{header}": {target.channel} takes a factor, and no unit.')
            factor_to(wanted, target.unit)


def _plain(header: str) -> str:
    words = header.strip().removeprefix("#").casefold().split()
    return " ".join(words)
