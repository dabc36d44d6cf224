"""Decides which column of a log holds which channel."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from adr.core.errors import InputError
from adr.logs.mapping import EPISODE, TIME, Channels, Source, Target
from adr.logs.table import Field, Table
from adr.logs.units import factor_to, split_unit
from adr.logs.vectors import find_elements, index_pattern, named_headers

_USUAL_HEADERS = {  # The earlier wins.
    **dict.fromkeys(("timestamp", "time stamp", "stamp", "t", "times", "timestamps"), TIME),
    **dict.fromkeys(("datetime", "%time", "__time"), TIME),
    **dict.fromkeys(("episode_index", "episode_id"), EPISODE),
}
# How sure a match is. The lowest rank wins.
_MAPPED_ALONE, _MAPPED_IN_VECTOR, _NAMED, _DEFAULT, _USUAL = range(5)
_JOINT_QUANTITIES = (".position", ".command", ".velocity", ".torque", ".enabled")
_MAX_COMPARED, _SIMILAR = 100, 0.85


@dataclass(frozen=True)
class Column:
    """A field that holds a channel."""

    field: Field
    target: Target
    si_unit: str | None
    rank: int
    key: str  # That of the entry which matched it, in the user's mapping or its format's

    @property
    def is_mapped(self) -> bool:
        return self.rank <= _MAPPED_IN_VECTOR

    def source(self) -> Source:
        if self.rank == _MAPPED_ALONE:
            return Source(self.key, self.target, "", self.scale() or 1)
        pattern, colon, _ = self.key.partition(":") if ":" in self.key else ("", "", "")
        key = f"{pattern}{colon}{self.field.header.strip().removeprefix('#')}"
        return Source(key, self.target, self.key if self.key != key else "", self.scale() or 1)

    def scale(self) -> float | None:
        """Return the factor to SI, or None if nothing gives one."""
        target, header = self.target, self.field.header
        # The end of a channel's own name may look like a unit.
        is_channel_name = _normalize(header) == _normalize(target.channel)
        whole_header = re.sub(r"\.\d+$", "", header.strip())
        header_unit = None if is_channel_name else split_unit(whole_header)[1]
        unit = target.unit or header_unit or self.field.unit
        if self.si_unit is None or unit is None:
            return target.factor
        try:
            return factor_to(self.si_unit, unit) * (target.factor or 1)
        except InputError as error:
            if target.factor is not None and target.unit is None:
                return target.factor
            raise InputError(
                f'column "{header}": {error} Give a factor to {self.si_unit} yourself, with '
                f'--column "{header}={target.channel} * FACTOR".'
            ) from None


class ColumnMatcher:
    """The channels that one file may hold, and the user's mapping of its headers to them."""

    def __init__(self, file: str, channels: Channels, mapping: Mapping[str, str]) -> None:
        self.channels = channels
        self._names = {_normalize(channel): channel for channel in channels.units}
        self._mapped: dict[str, tuple[Target, str]] = {}
        path = f"/{file}".casefold()
        # Entries for this file alone, as in `FILE:HEADER`, come last, and so win.
        for key in sorted(mapping, key=lambda key: ":" in key):
            pattern, colon, header = key.partition(":")
            for_this_file = colon and fnmatchcase(path, f"*/{pattern.strip()}".casefold())
            name = _normalize(header if for_this_file else key)
            self._mapped[name] = Target.parse(mapping[key]), key
        vectors = [name for name, (target, _) in self._mapped.items() if target.takes_vector]
        self._patterns = list(map(index_pattern, vectors))
        self._known = {*self._names, *self._mapped, *_USUAL_HEADERS}.union(
            *(named_headers(name, joint) for name in vectors for joint in channels.joints)
        )

    def recognizes(self, header: str) -> bool:
        """Tell whether a header may hold a channel, whatever its letter case."""
        return any(
            name in self._known or any(pattern.fullmatch(name) for pattern in self._patterns)
            for name in _spellings(header)
        )

    def tells_rows_apart(self, field: Field) -> bool:
        """Tell whether a field holds the time or the episode."""
        names = {*_spellings(field.header), str(field.number)}
        targets = (target for name, target, _, _ in self._entries({}) if name in names)
        return any(target.channel in (TIME, EPISODE) for target in targets)

    def maps(self, header: str) -> bool:
        return header in self._mapped

    def mentions(self, prefix: str) -> bool:
        """Tell whether the mapping has a header that begins so."""
        return any(name.startswith(_normalize(prefix)) for name in self._mapped)

    def match(self, table: Table) -> list[Column]:
        """Return the surest match of each field that has one, in the table's order."""
        fields: dict[str, list[Field]] = defaultdict(list)
        for field in table.fields:
            for name in _spellings(field.header):
                fields[name].append(field)
        for field in table.fields:
            if field.number is not None:
                fields.setdefault(str(field.number), [field])
        best: dict[Field, Column] = {}
        for name, target, key, rank in self._entries(table.defaults):
            for field, joint_target in self._fields_for(name, target, fields):
                unit = self.channels.units[joint_target.channel]
                column = Column(field, joint_target, unit, rank, key)
                if field not in best or rank < best[field].rank:
                    best[field] = column
        return [best[field] for field in table.fields if field in best]

    def lookalikes(self, unused: Sequence[str], missing: Sequence[str]) -> Iterator[str]:
        """Yield a note on each unused header that looks like a channel."""
        channels = {_normalize(name): name for name in missing[: 10 * _MAX_COMPARED]}
        for index, header in enumerate(unused):
            name = _spellings(header)[-1]
            candidates = channels if index < _MAX_COMPARED else {}
            if close := difflib.get_close_matches(name, candidates, 1, _SIMILAR):
                fix = f'--column "{header}={channels[close[0]]}"'
                yield f'the column "{header}" is not used. To use it, pass {fix}.'
            elif name.endswith(_JOINT_QUANTITIES) and "/" not in name:
                yield f'the column "{header}" is not used: the robot has no such joint.'

    def _entries(self, defaults: Mapping[str, str]) -> Iterator[tuple[str, Target, str, int]]:
        """Yield each header that means something, with its target, its key and its rank."""
        for name, (target, key) in self._mapped.items():
            yield name, target, key, _MAPPED_IN_VECTOR if target.takes_vector else _MAPPED_ALONE
        for name, channel in self._names.items():
            yield name, Target(channel), "", _NAMED
        taken = {
            channel
            for target, _ in self._mapped.values()
            for channel in self.channels.expand(target.channel)
        }
        for key, channel in defaults.items():
            if set(self.channels.expand(channel)) - (taken if channel.startswith("*.") else set()):
                yield _normalize(key), Target(channel), key, _DEFAULT
        for rank, (name, channel) in enumerate(_USUAL_HEADERS.items(), _USUAL):
            yield name, Target(channel), "", rank

    def _fields_for(
        self, name: str, target: Target, fields: Mapping[str, Sequence[Field]]
    ) -> list[tuple[Field, Target]]:
        if target.takes_vector:
            elements = find_elements(name, fields, self.channels, target.channel == "*.command")
            return [(field, target.for_joint(joint)) for joint, field in elements]
        # A vector of one element goes by its own name too.
        alone = () if f"{name}.1" in fields else fields.get(f"{name}.0", ())
        return [(field, target) for field in fields.get(name, alone)]


def surest(columns: Iterable[Column]) -> list[Column]:
    """Keep the columns of the best rank for their channel."""
    columns = list(columns)
    best: dict[str, int] = {}
    for column in columns:
        best[column.target.channel] = min(column.rank, best.get(column.target.channel, column.rank))
    return [column for column in columns if column.rank == best[column.target.channel]]


def _normalize(header: str) -> str:
    return " ".join(header.strip().removeprefix("#").casefold().split())


def _spellings(header: str) -> list[str]:
    """Return a header as it is compared: whole, and without its unit."""
    names = [_normalize(header), _normalize(split_unit(header.strip())[0])]
    # The elements of `q (deg)` are `q (deg).0` and so on.
    vector, _, index = header.rpartition(".")
    if index.isdigit():
        names.insert(1, f"{_normalize(split_unit(vector.strip())[0])}.{index}")
    return list(dict.fromkeys(names))
