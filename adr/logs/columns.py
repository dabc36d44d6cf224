"""Which column of a log holds which channel, and in which unit."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from adr.core.errors import InputError, join_names, suggest

TIME = "time"
_TIME_HEADERS = ("timestamp", "time stamp", "stamp", "t", "datetime", "%time", "__time")
_TARGET = re.compile(r"(?P<channel>.+?)\s*(\[(?P<unit>[^]]+)\])?\s*(\*\s*(?P<factor>[-+.\d]\S*))?")

_DEGREE = math.pi / 180
_TURN = 2 * math.pi
_GRAVITY = 9.80665
_SPELLINGS = {
    "s": {
        "s sec secs second seconds": 1,
        "ms msec millis milliseconds": 1e-3,
        "us usec micros microseconds": 1e-6,
        "ns nsec nanos nanoseconds": 1e-9,
        "min minutes": 60,
    },
    "rad": {
        "rad radian radians": 1,
        "mrad": 1e-3,
        "deg ° degree degrees": _DEGREE,
        "rev revs turn turns revolutions": _TURN,
    },
    "rad/s": {
        "rad/s radps rads": 1,
        "deg/s °/s dps degps degs": _DEGREE,
        "rpm rev/min 1/min": _TURN / 60,
        "rev/s turns/s rps": _TURN,
    },
    "m": {"m meter meters metre metres": 1, "cm": 1e-2, "mm": 1e-3, "in inch": 0.0254},
    "m/s": {"m/s mps": 1, "cm/s": 1e-2, "mm/s": 1e-3},
    "m/s²": {"m/s2 m/s/s mps2": 1, "g": _GRAVITY, "mg": _GRAVITY / 1000},
    "N m": {"nm": 1, "mnm nmm": 1e-3, "ncm": 1e-2, "kgcm kgfcm": _GRAVITY / 100},
    "N": {"n": 1, "kn": 1e3},
}
_FACTORS = {
    unit: {name: factor for names, factor in spellings.items() for name in names.split()}
    for unit, spellings in _SPELLINGS.items()
}
_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*[^()\[\]\d][^()\[\]]*)[)\]]")
_SEPARATOR = re.compile(r"\s+in\s+|\s*[_/,]\s*|\s+")
_SYMBOLS = str.maketrans({"µ": "u", "μ": "u", "²": "2", "º": "°", "_": "/"})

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
class Column:
    """A column that holds a channel."""

    index: int
    header: str
    target: Target
    mapping_key: str | None = None  # The mapping's entry for it, unless the header is enough.


class ColumnMatcher:
    """The channels that one file may hold, and the user's mapping of its headers to them."""

    def __init__(self, file: str, channels: Channels, mapping: Mapping[str, str]) -> None:
        self._units = {TIME: "s", **channels}
        self._channels = {_normalize_header(channel): channel for channel in self._units}
        self._mapped: dict[str, tuple[Target, str]] = {}
        path = f"/{file}".casefold()
        # Entries for this file alone, as in `FILE:HEADER`, come last, and so win.
        for key in sorted(mapping, key=lambda key: ":" in key):
            pattern, colon, header = key.partition(":")
            for_this_file = colon and fnmatchcase(path, f"*/{pattern.strip()}".casefold())
            name = _normalize_header(header if for_this_file else key)
            self._mapped[name] = Target.parse(mapping[key]), key

    def match(self, headers: Sequence[str], defaults: Mapping[str, str] = {}) -> list[Column]:
        """Return the columns that hold channels, whatever the letter case of their headers.

        `defaults` has the channels that a format's own headers mean. A mapped header wins over
        one that bears the channel's name, and that over a default.
        """
        candidates = [self._rank(*entry, defaults) for entry in enumerate(map(str.strip, headers))]
        ranked = list(filter(None, candidates))
        best: dict[str, int] = {}
        for rank, column in ranked:
            best[column.target.channel] = min(rank, best.get(column.target.channel, rank))
        return [column for rank, column in ranked if rank == best[column.target.channel]]

    def scale(self, column: Column, unit_row: Mapping[int, str]) -> float | None:
        """Return the factor to SI, or None if nothing gives one. `unit_row` is `Table.units`."""
        target = column.target
        si_unit = self._units[target.channel]
        # The end of a channel's own name may look like a unit.
        is_channel_name = _normalize_header(column.header) == _normalize_header(target.channel)
        header_unit = None if is_channel_name else _split_unit(column.header)[1]
        unit = target.unit or header_unit or unit_row.get(column.index)
        if si_unit is None or unit is None:
            return target.factor
        try:
            return _factor_to(si_unit, unit) * (target.factor or 1)
        except InputError as error:
            if target.factor is not None and target.unit is None:
                return target.factor
            raise InputError(
                f'column "{column.header}": {error} Give a factor to {si_unit} yourself, with '
                f'--column "{column.header}={target.channel} * FACTOR".'
            ) from None

    def _rank(
        self, index: int, header: str, defaults: Mapping[str, str]
    ) -> tuple[int, Column] | None:
        """Match one header, if it means a channel. The lower the rank, the surer the match."""
        whole = _normalize_header(header)
        without_unit = _normalize_header(_split_unit(header)[0])
        if entry := self._mapped.get(whole) or self._mapped.get(without_unit):
            return 0, Column(index, header, *entry)
        if channel := self._channels.get(whole) or self._channels.get(without_unit):
            return 1, Column(index, header, Target(channel))
        if defaults.get(header) in self._units:
            return 2, Column(index, header, Target(defaults[header]))
        if without_unit in _TIME_HEADERS:
            return 3 + _TIME_HEADERS.index(without_unit), Column(index, header, Target(TIME))
        return None


def check_mapping(mapping: Mapping[str, str], channels: Channels) -> None:
    """Refuse a mapping to channels that this robot lacks, or from units that do not fit."""
    units = {TIME: "s", **channels}
    for header, text in mapping.items():
        target = Target.parse(text)
        if target.channel not in units:
            raise InputError(
                f'"{header}" is mapped to "{target.channel}", which is no channel of this robot. '
                + suggest(target.channel, units, "Channels")
            )
        if target.unit is not None:
            if (si_unit := units[target.channel]) is None:
                raise InputError(f'"{header}": {target.channel} takes a factor, and no unit.')
            _factor_to(si_unit, target.unit)


def _normalize_header(header: str) -> str:
    return " ".join(header.strip().removeprefix("#").casefold().split())


def _split_unit(header: str) -> tuple[str, str | None]:
    """Split `speed (deg/s)`, `time_ms` or `angle / rad` into name and unit. `q[0]` has none."""
    if match := _BRACKETED.fullmatch(header):
        return match[1], match[2].strip()
    for separator in _SEPARATOR.finditer(header, 1):
        if is_unit(header[separator.end() :]):
            return header[: separator.start()], header[separator.end() :]
    return header, None


def is_unit(text: str) -> bool:
    return any(_normalize_unit(text) in factors for factors in _FACTORS.values())


def _factor_to(si_unit: str, unit: str) -> float:
    if (factor := _FACTORS[si_unit].get(_normalize_unit(unit))) is None:
        known = join_names([names.split()[0] for names in _SPELLINGS[si_unit]])
        raise InputError(f'"{unit}" is no unit that converts to {si_unit}, as these do: {known}.')
    return factor


@lru_cache(maxsize=1024)
def _normalize_unit(unit: str) -> str:
    plain = unit.casefold().translate(_SYMBOLS).replace("/sec", "/s")
    return re.sub(r"[\s.*·⋅^()\[\]-]", "", plain).replace("/per/", "/")
