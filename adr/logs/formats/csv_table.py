"""Reads CSV, as loggers, people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from adr.core.errors import InputError
from adr.logs.columns import Column, ColumnMatcher, is_unit
from adr.logs.table import Table, check_row_count

_SEPARATORS = ",;\t| "
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's error, as in #DIV/0!
_MAX_TITLE_LINES = 100
_MAX_TITLE_LENGTH = 2**17


@dataclass(frozen=True)
class _Header:
    """A line that may be the header, as split by one separator."""

    line: int
    separator: str
    cells: list[str]
    columns: list[Column]


def read_csv(text: str, matcher: ColumnMatcher) -> list[Table]:
    """Read the rows below the header, without comments and repeats of the header."""
    complete_lines = text.count("\n")
    check_row_count(complete_lines)
    header = _find_header(text[:_MAX_TITLE_LENGTH], matcher)
    if not header.columns:
        return [Table(header.cells, {}, "line", [])]
    width = len(header.cells)
    min_width = 1 + max(column.index for column in header.columns)
    cells: dict[Column, list[str]] = {column: [] for column in header.columns}
    appenders = [(column.index, kept.append) for column, kept in cells.items()]
    lines: list[int] = []
    units: dict[int, str] = {}
    for line, row in _rows(text, header.separator):
        if line <= header.line or row == header.cells or _COMMENT.match(row[0]):
            continue
        if not lines and not units and (units := _units(row)):
            continue
        if len(row) < width and line > complete_lines and lines:
            break  # The logger was stopped in the middle of its last line.
        if len(row) < min_width or (len(row) > width and "".join(row[width:]).strip()):
            raise InputError(f"line {line}: {len(row)} cells, where the header has {width}.")
        lines.append(line)
        for index, append in appenders:
            append(row[index])
    return [Table(header.cells, cells, "line", lines, units)]


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold anything, each with its line number."""
    # NumPy starts a header with "# ", which must not become a cell of its own.
    lines = (
        "#" + line[1:].strip(" \n") if line.startswith("# ") else line.strip(" \n")
        for line in io.StringIO(text)
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).replace("-", "").strip():
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: not CSV text: {error}.") from None


def _find_header(text: str, matcher: ColumnMatcher) -> _Header:
    """Return the row, and the separator, that name the most channels."""
    headers = [
        _Header(line, separator, cells, matcher.match(cells))
        for separator in _SEPARATORS
        for line, cells in itertools.islice(_rows(text, separator), _MAX_TITLE_LINES)
    ]
    if not headers:
        raise InputError("the file is empty.")
    return max(headers, key=lambda row: len({column.target.channel for column in row.columns}))


def _units(row: list[str]) -> dict[int, str]:
    """Return the units by column index, if that is what a row holds."""
    units = {index: cell.strip(" ()[]") for index, cell in enumerate(row) if cell.strip(" -")}
    has_numbers = any(re.match(r"[-+.]?\d", cell) for cell in row)
    return units if any(map(is_unit, units.values())) and not has_numbers else {}
