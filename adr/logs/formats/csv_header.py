"""Splits the text of a CSV file into rows, and finds its separator and its header."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from adr.core.errors import InputError
from adr.logs.columns import ColumnMatcher
from adr.logs.table import MAX_COLUMNS, MAX_HEADER_LENGTH, check_size

_SEPARATORS = ",;\t| "
_MAX_TITLE_LINES, _MAX_TITLE_LENGTH = 100, 2**17
_MAX_LINE_LENGTH = 100 * MAX_COLUMNS
_BARE_LIST = re.compile(r"(?<![^,;\t|])( *+\[[-+. ]*+\d[-+.,\w ]*+\])(?![^,;\t|])")
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_DATE = re.compile(r"[-\d./]*[T ]?\d\d?:\d\d[\d:.,+Z]*")
LIST_CELL = re.compile(r"\s*(?:array\(\s*(?:'\w',\s*)?|tensor\()?[\[({]([^\])}]*)[\])}]\)?\s*")


@dataclass(frozen=True)
class Layout:
    """How a file's rows are split, and what their cells are called."""

    separator: str
    header: list[str] | None
    header_line: int  # Without a header, the line before the first row
    width: int


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold anything, each with its line number."""
    reader = csv.reader(map(_tidy, io.StringIO(text)), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).replace("-", "").strip():
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: not CSV text: {error}.") from None


def find_layout(text: str, matcher: ColumnMatcher) -> Layout:
    """Take the row and the separator that name the most channels, or else go by the data."""
    end = text.find("\n", _MAX_TITLE_LENGTH)
    start = text[: min(len(text) if end < 0 else end, _MAX_LINE_LENGTH + 1)]
    check_size(columns=max(map(len, start.split("\n"))) * MAX_COLUMNS // (_MAX_LINE_LENGTH - 1))
    samples = {
        separator: list(itertools.islice(rows_of(start, separator), _MAX_TITLE_LINES))
        for separator in _SEPARATORS
        if separator in start or separator == ","
    }
    if not samples[","]:
        raise InputError("the file is empty.")
    check_size(columns=max(len(cells) for rows in samples.values() for _, cells in rows))
    candidates = [
        (_known_headers(cells, matcher), Layout(separator, cells, line, len(cells)))
        for separator, rows in samples.items()
        for line, cells in rows
    ]
    known, layout = max(candidates, key=lambda candidate: candidate[0])
    if known:
        return layout

    separator = max(samples, key=lambda separator: _data_score(samples[separator]))
    rows = samples[separator]
    width = len(rows[len(rows) // 2][1])
    table = [(line, cells) for line, cells in rows if len(cells) == width]
    line, cells = table[0]
    if _is_header(cells):
        return Layout(separator, cells, line, width)
    return Layout(separator, None, line - 1, width)


def _tidy(line: str) -> str:
    # NumPy starts a header with "# ", which must not become a cell of its own.
    line = "#" + line[1:].strip(" \n") if line.startswith("# ") else line.strip(" \n")
    if "[" in line and '"' not in line:
        line = _BARE_LIST.sub(r'"\1"', line)
    return line + "\n"


def _is_data(cell: str) -> bool:
    cell = cell.strip()
    return bool(_NUMBER.fullmatch(cell) or _DATE.fullmatch(cell) or LIST_CELL.fullmatch(cell))


def _is_header(cells: list[str]) -> bool:
    """Tell a header from a row of data. That of a data frame without names counts from 0."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    counts = len(filled) > 2 and filled == list(map(str, range(len(filled))))
    return counts or not any(map(_is_data, filled))


def _known_headers(cells: list[str], matcher: ColumnMatcher) -> int:
    """Count the cells that are known as headers. Numbers are not, since any row may have them."""
    texts = {cell for cell in cells if len(cell) <= MAX_HEADER_LENGTH and not _is_data(cell)}
    return sum(map(matcher.recognizes, texts))


def _data_score(rows: list[tuple[int, list[str]]]) -> int:
    _, cells = rows[len(rows) // 2] if rows else (0, [])
    # Cells that a wrong separator has cut apart are no numbers.
    return sum(1 if _is_data(cell) else -(cell != "" and not cell[0].isalpha()) for cell in cells)
