"""Reads a CSV log as loggers, people and spreadsheets save it."""

import csv
import io
import itertools
import math
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adr.arrays import Array
from adr.errors import InputError, suggest
from adr.files import decode_text
from adr.logs.columns import check_mapping, match_columns, present, required_channels
from adr.logs.log import Log
from adr.measurements import LogFile

_SEPARATORS = ",;\t| "
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's error, as in #DIV/0!
_MOST_TITLE_LINES = 50
_LEAST_SAMPLES = 10
_LONGEST_PERIOD = 0.2


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]
    columns: dict[str, list[int]]


def read_log(
    file: LogFile, joints: Sequence[str], revolute: Sequence[bool], mapping: Mapping[str, str]
) -> Log:
    """Read the channels of these joints. `mapping` takes other headers to channels."""
    try:
        check_mapping(mapping, joints)
        text = decode_text(file.content)
        header = _find_header(text, required_channels(joints), mapping)
        table = _read_table(text, header)
        # Of samples with one timestamp, the last holds the command that stayed in force.
        table = table[np.diff(table[:, 0], append=np.inf) > 0]
        _check_sampling(table[:, 0])
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    command, position = np.hsplit(table[:, 1:], 2)
    position = np.where(revolute, np.unwrap(position, axis=0), position)
    return Log(
        file.name, present(mapping, header.cells), table[:, 0] - table[0, 0], command, position
    )


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold anything, each with its line number."""
    # NumPy starts a header with "# ", which must not become a cell of its own.
    lines = (re.sub("^# +", "#", line.strip(" \n")) for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: not CSV text: {error}.") from None


def _find_header(text: str, channels: list[str], mapping: Mapping[str, str]) -> _Header:
    """Return the row, and the separator, that name the most channels."""
    if "\0" in text:
        raise InputError("this is a binary file, not CSV text. Export it as CSV.")
    opening = text[: 2**16]
    candidates = [
        _Header(line, separator, cells, match_columns(cells, channels, mapping))
        for separator in _SEPARATORS
        for line, cells in itertools.islice(_rows(opening, separator), _MOST_TITLE_LINES)
    ]
    if not candidates:
        raise InputError("the file is empty.")
    header = max(candidates, key=lambda each: sum(map(bool, each.columns.values())))
    if missing := [channel for channel, columns in header.columns.items() if not columns]:
        found = [cell.strip()[:60] for cell in header.cells if cell.strip()]
        raise InputError(
            f"no column for {', '.join(missing)}. {suggest(missing[0], found, 'Columns')} "
            f"To use another header, pass --column HEADER={missing[0]}."
        )
    for channel, columns in header.columns.items():
        if len(columns) > 1:
            places = " and ".join(str(column + 1) for column in columns)
            raise InputError(f"line {header.line}: columns {places} both hold {channel}.")
    return header


def _read_table(text: str, header: _Header) -> Array:
    """Return the samples, shaped (samples, channels), with time first."""
    columns = {channel: column for channel, [column] in header.columns.items()}
    width = len(header.cells)
    numbers = array("d")
    latest = -math.inf
    for line, cells in _rows(text, header.separator):
        if line <= header.line or cells == header.cells or _COMMENT.match(cells[0]):
            continue
        if len(cells) <= max(columns.values()) or "".join(cells[width:]).strip():
            raise InputError(f"line {line}: {len(cells)} cells, where the header has {width}.")
        sample = [_number(cells[column], channel, line) for channel, column in columns.items()]
        if sample[0] < latest:
            raise InputError(
                f"line {line}: time goes back from {latest:.12g} to {sample[0]:.12g}. "
                "Sort the rows, or save each recording in a file of its own."
            )
        latest = sample[0]
        numbers.extend(sample)
    return np.array(numbers).reshape(-1, len(columns))


def _number(cell: str, channel: str, line: int) -> float:
    try:
        # SI values have no thousands to group, so a comma in a cell is a decimal comma.
        number = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e30:
        raise InputError(f'line {line}: {channel} is "{cell.strip()[:40]}", not a finite number.')
    return number


def _check_sampling(time: Array) -> None:
    if len(time) < _LEAST_SAMPLES:
        raise InputError(f"{len(time)} samples are too few; a log needs {_LEAST_SAMPLES}.")
    period = float(np.median(np.diff(time)))
    if period > _LONGEST_PERIOD:
        raise InputError(
            f"samples are {period:g} apart. Time must be in seconds, "
            f"with at least {1 / _LONGEST_PERIOD:g} samples a second."
        )
