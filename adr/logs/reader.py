"""Reads logs in any format, and joins those whose commands are in a second file. NumPy alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

import numpy as np

from adr.core.errors import InputError, suggest
from adr.core.files import decode_text
from adr.core.measurements import LogFile
from adr.logs import cells
from adr.logs.columns import TIME, Channels, Claim, Columns, check_mapping
from adr.logs.formats.bags import bag_suffix, read_bag
from adr.logs.formats.csv_table import read_delimited
from adr.logs.formats.json_table import read_records
from adr.logs.log import Log, Signal
from adr.logs.table import Table

_JSON_OPENING = re.compile(r"(?:\s*+(?:#|//).*\n)*+(?=\s*(?:\{|\[\s*[{\[\]]))")
"""Comment lines, if JSON follows them."""
_LONGEST_OPENING = 4096
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")


def read_log(file: LogFile, channels: Channels, mapping: Mapping[str, str], control: str) -> Log:
    """Read whichever of the channels the file holds. `mapping` takes other headers to them."""
    try:
        check_mapping(mapping, channels)
        columns = Columns(file.name, channels, mapping)
        tables = _tables(file.content, columns, control)
        signals: dict[str, Signal] = {}
        sources: dict[str, Claim] = {}
        for claim, signal in (each for table in tables for each in _signals(table, columns)):
            channel = claim.target.channel
            if sources.setdefault(channel, claim) is not claim:
                raise _held_twice(sources[channel], claim)
            signals[channel] = signal
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    headers = [header.strip()[:80] for table in tables for header in table.headers]
    keys = frozenset(claim.key for table in tables for claim in table.cells if claim.key)
    return Log(file.name, signals, list(dict.fromkeys(filter(None, headers))), keys)


def join_commands(logs: Sequence[Log]) -> list[Log]:
    """Give each file of commands alone to the file of positions alone that is named most alike."""
    commands = [log for log in logs if log.has("command") and not log.has("position")]
    joined = []
    for log in logs:
        if commands and log.has("position") and not log.has("command"):
            likeness = [SequenceMatcher(None, log.name, each.name).ratio() for each in commands]
            joined.append((log, commands.pop(int(np.argmax(likeness)))))
    paired = {id(log) for pair in joined for log in pair}
    return [_join(*pair) for pair in joined] + [log for log in logs if id(log) not in paired]


def _join(measured: Log, commands: Log) -> Log:
    clock = next(each for name, each in measured.signals.items() if name.endswith(".position")).time
    signals = {}
    for channel, signal in commands.signals.items():
        # Commands that were planned beforehand bear the times at which they were meant to be sent.
        periods = np.diff(signal.time)
        planned = (
            len(signal.time) == len(clock) > 1
            and signal.time[0] == clock[0]
            and np.ptp(periods) < 1e-6 * periods[0]
            and abs(signal.time[-1] - clock[-1]) < 0.1 * np.ptp(clock)
        )
        signals[channel] = Signal(clock, signal.values) if planned else signal
    return Log(
        f"{measured.name} with {commands.name}",
        signals | dict(measured.signals),
        [*measured.headers, *commands.headers],
        measured.mapping_keys | commands.mapping_keys,
    )


def _tables(content: bytes, columns: Columns, control: str) -> list[Table]:
    """Tell the format by the content, since a name may be anything."""
    if bag_suffix(content):
        return read_bag(content, columns, control)
    if content.startswith(_PACKED):
        raise InputError("this file is compressed, or a workbook. Unpack it, or save it as CSV.")
    if "\0" in (text := decode_text(content)):
        raise InputError("this is a binary file, and no bag or MCAP. Export it as CSV.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if opening := _JSON_OPENING.match(text[:_LONGEST_OPENING]):
        # The comments' lines stay, for the line numbers in messages.
        return read_records("\n" * opening[0].count("\n") + text[opening.end() :], columns)
    return read_delimited(text, columns)


def _signals(table: Table, columns: Columns) -> Iterator[tuple[Claim, Signal]]:
    def place(claim: Claim) -> cells.Place:
        return lambda row: f"{table.place(row)}: {claim.target.channel}"

    def scale(claim: Claim) -> float | None:
        return columns.scale(claim, table.units.get(claim.column))

    clocks = [claim for claim in table.cells if claim.target.channel == TIME]
    if len(clocks) > 1:
        raise _held_twice(*clocks[:2])
    if not (claims := [claim for claim in table.cells if claim not in clocks]):
        return
    if not clocks:
        found = suggest(TIME, filter(None, map(str.strip, table.headers)), "Columns")
        raise InputError(f"no column for time. {found} Name it with --column HEADER=time.")
    time = cells.times(table.cells[clocks[0]], scale(clocks[0]), place(clocks[0]))
    for claim in claims:
        values = cells.numbers(table.cells[claim], place(claim)) * (scale(claim) or 1)
        rows = np.flatnonzero(~np.isnan(values))
        for row in rows[np.isnan(time[rows])][:1]:
            raise InputError(f"{table.place(row)}: has a value for {claim.header}, and no time.")
        for index in np.flatnonzero(np.diff(time[rows]) < 0)[:1]:
            earlier, later = time[rows[index : index + 2]]
            raise InputError(
                f"{table.place(rows[index + 1])}: time goes back from {earlier:.13g} to "
                f"{later:.13g}. Sort the rows, or save each recording in a file of its own."
            )
        # Of samples with one timestamp, the last holds the command that stayed in force.
        if len(rows := rows[np.diff(time[rows], append=np.inf) > 0]) or not len(time):
            yield claim, Signal(time[rows], values[rows])


def _held_twice(one: Claim, other: Claim) -> InputError:
    return InputError(
        f'columns {one.column + 1} ("{one.header}") and {other.column + 1} ("{other.header}") both '
        f"hold {one.target.channel}. Name the right one with --column, or remove the other."
    )
