"""Reads a file of any format into a log, and joins logs whose commands are in a second file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, suggest
from adr.core.files import decode_text
from adr.core.measurements import LogFile
from adr.logs.columns import TIME, Channels, Column, ColumnMatcher, check_mapping
from adr.logs.formats.bags import bag_suffix, read_bag
from adr.logs.formats.csv_table import read_csv
from adr.logs.formats.json_table import read_json
from adr.logs.log import Log, Signal
from adr.logs.table import Table, parse_numbers, parse_times

_COMMENTS_BEFORE_JSON = re.compile(r"(?:\s*+(?:#|//).*\n)*+(?=\s*(?:\{|\[\s*[{\[\]]))")
_MAX_COMMENT_LENGTH = 4096
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")  # How gzip, zip and zstd begin.


def read_log(file: LogFile, channels: Channels, mapping: Mapping[str, str], control: str) -> Log:
    """Read whichever of the channels the file holds. `mapping` takes other headers to them."""
    signals: dict[str, Signal] = {}
    sources: dict[str, Column] = {}
    try:
        check_mapping(mapping, channels)
        matcher = ColumnMatcher(file.name, channels, mapping)
        tables = _read_tables(file.content, matcher, control)
        for table in tables:
            for column, signal in _parse_signals(table, matcher):
                channel = column.target.channel
                if channel in sources:
                    raise _duplicate_error(sources[channel], column)
                sources[channel] = column
                signals[channel] = signal
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    headers = dict.fromkeys(header.strip()[:80] for table in tables for header in table.headers)
    keys = (column.mapping_key for table in tables for column in table.cells)
    return Log(file.name, signals, list(filter(None, headers)), frozenset(filter(None, keys)))


def join_commands(logs: Sequence[Log]) -> list[Log]:
    """Give each file of commands alone to the file of positions alone that is named most alike."""
    command_logs = [log for log in logs if log.has("command") and not log.has("position")]
    pairs: dict[Log, Log] = {}
    for log in logs:
        if command_logs and log.has("position") and not log.has("command"):
            similarity = [
                SequenceMatcher(None, log.name, other.name).ratio() for other in command_logs
            ]
            pairs[log] = command_logs.pop(int(np.argmax(similarity)))
    unpaired = [log for log in logs if log not in pairs and log not in pairs.values()]
    return [_join(*pair) for pair in pairs.items()] + unpaired


def _join(positions: Log, commands: Log) -> Log:
    first_channel = next(name for name in positions.signals if name.endswith(".position"))
    clock = positions.signals[first_channel].time
    signals = {
        channel: Signal(clock, signal.values) if _is_schedule(signal.time, clock) else signal
        for channel, signal in commands.signals.items()
    }
    return Log(
        f"{positions.name} with {commands.name}",
        signals | dict(positions.signals),
        [*positions.headers, *commands.headers],
        positions.mapping_keys | commands.mapping_keys,
    )


def _is_schedule(time: Array, clock: Array) -> bool:
    """Tell whether commands are stamped with their even schedule, not with when they were sent."""
    periods = np.diff(time)
    return bool(
        len(time) == len(clock) > 1
        and time[0] == clock[0]
        and np.ptp(periods) < 1e-6 * periods[0]
        and abs(time[-1] - clock[-1]) < 0.1 * np.ptp(clock)
    )


def _read_tables(content: bytes, matcher: ColumnMatcher, control: str) -> list[Table]:
    """Choose the format's reader by the content, since a file's name may be anything."""
    if bag_suffix(content):
        return read_bag(content, matcher, control)
    if content.startswith(_COMPRESSED):
        raise InputError("this file is compressed, or a workbook. Unpack it, or save it as CSV.")
    text = decode_text(content).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError("this is a binary file, and no bag or MCAP. Export it as CSV.")
    if comments := _COMMENTS_BEFORE_JSON.match(text[:_MAX_COMMENT_LENGTH]):
        # The comments' lines stay, for the line numbers in messages.
        return read_json("\n" * comments[0].count("\n") + text[comments.end() :], matcher)
    return read_csv(text, matcher)


def _parse_signals(table: Table, matcher: ColumnMatcher) -> Iterator[tuple[Column, Signal]]:
    """Yield a signal in SI units for each column that has values."""
    clocks = [column for column in table.cells if column.target.channel == TIME]
    columns = [column for column in table.cells if column not in clocks]
    if len(clocks) > 1:
        raise _duplicate_error(clocks[0], clocks[1])
    if not columns:
        return
    if not clocks:
        hint = suggest(TIME, filter(None, map(str.strip, table.headers)), "Columns")
        raise InputError(f"no column for time. {hint} Name it with --column HEADER=time.")
    [clock] = clocks
    time = parse_times(table, clock, matcher.scale(clock, table.units))
    for column in columns:
        values = parse_numbers(table, column) * (matcher.scale(column, table.units) or 1)
        rows = np.flatnonzero(~np.isnan(values))
        _check_times(table, column, time, rows)
        # Among samples with one timestamp, the last holds the command that stayed in force.
        rows = rows[np.diff(time[rows], append=np.inf) > 0]
        if len(rows) or not len(time):  # A table without rows is refused later, as too short.
            yield column, Signal(time[rows], values[rows])


def _check_times(table: Table, column: Column, time: Array, rows: Indices) -> None:
    """Refuse the rows that hold a column's values, if their times are missing or go back."""
    if len(untimed := rows[np.isnan(time[rows])]):
        place = table.locate(untimed[0])
        raise InputError(f"{place}: has a value for {column.header}, and no time.")
    if len(backward := np.flatnonzero(np.diff(time[rows]) < 0)):
        previous, row = rows[backward[0]], rows[backward[0] + 1]
        raise InputError(
            f"{table.locate(row)}: time goes back from {time[previous]:.13g} to "
            f"{time[row]:.13g}. Sort the rows, or save each recording in a file of its own."
        )


def _duplicate_error(one: Column, other: Column) -> InputError:
    return InputError(
        f'columns {one.index + 1} ("{one.header}") and {other.index + 1} ("{other.header}") both '
        f"hold {one.target.channel}. Name the right one with --column, or remove the other."
    )
