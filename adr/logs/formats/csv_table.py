"""CSV, as loggers, people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from adr.core.errors import InputError
from adr.logs.columns import Claim, Columns
from adr.logs.table import Table, check_rows
from adr.logs.units import is_unit

_SEPARATORS = ",;\t| "
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's error, as in #DIV/0!
_MAX_TITLE_LINES = 100


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]
    claims: list[Claim]


def read_delimited(text: str, columns: Columns) -> list[Table]:
    check_rows(lines := text.count("\n"))
    header = _find_header(text[: 2**17], columns)
    width, needed = len(header.cells), max((claim.column for claim in header.claims), default=0)
    cells: dict[Claim, list[str]] = {claim: [] for claim in header.claims}
    keep = [(claim.column, column.append) for claim, column in cells.items()]
    numbers: list[int] = []
    units: dict[int, str] = {}
    for line, row in _rows(text, header.separator) if header.claims else ():
        if line <= header.line or row == header.cells or _COMMENT.match(row[0]):
            continue
        if not numbers and not units and (units := _units(row)):
            continue
        if len(row) < width and line > lines and numbers:
            break  # The logger was stopped in the middle of its last line.
        if len(row) <= needed or (len(row) > width and "".join(row[width:]).strip()):
            raise InputError(f"line {line}: {len(row)} cells, where the header has {width}.")
        numbers.append(line)
        for column, append in keep:
            append(row[column])
    return [Table(header.cells, cells, "line", numbers, units)]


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


def _find_header(opening: str, columns: Columns) -> _Header:
    """Return the row, and the separator, that name the most channels."""
    candidates = [
        _Header(line, separator, cells, columns.claims(cells))
        for separator in _SEPARATORS
        for line, cells in itertools.islice(_rows(opening, separator), _MAX_TITLE_LINES)
    ]
    if not candidates:
        raise InputError("the file is empty.")
    return max(candidates, key=lambda each: len({claim.target.channel for claim in each.claims}))


def _units(row: list[str]) -> dict[int, str]:
    """Return the units by column, if that is what a row holds."""
    cells = {column: cell.strip(" ()[]") for column, cell in enumerate(row) if cell.strip(" -")}
    if any(map(is_unit, cells.values())) and not any(re.match(r"[-+.]?\d", c) for c in row):
        return cells
    return {}
