"""Reads CSV, as loggers, people and spreadsheets save it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from adr.core.errors import InputError
from adr.logs.columns import ColumnMatcher
from adr.logs.formats.csv_header import LIST_CELL, Layout, find_layout, rows_of
from adr.logs.formats.ros_echo import as_joint_states
from adr.logs.long_format import JOINT_LABEL
from adr.logs.table import NAMES, Field, Table, check_size, with_own_joint_names
from adr.logs.units import is_unit

_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's error, as in #DIV/0!
_ELEMENT = re.compile(r"[^\s,;'\"]+")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^)]*)\)")
_INDEX_AT_END = re.compile(r"[._\[]?\d+\]?$")
_DECIMAL = re.compile(r"-?(?:0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))")
_SPARE_DIGITS = 1
_SAMPLE_ROWS = 16  # These tell which cells hold lists.


def read_csv(name: str, text: str, matcher: ColumnMatcher) -> Table:
    """Read the rows below the header, without comments. Only the columns in use are kept whole."""
    complete_lines = text.count("\n")
    check_size(rows=complete_lines)
    layout = find_layout(text, matcher)
    headers = layout.header or [str(number) for number in range(1, layout.width + 1)]
    may_be_long = any(map(JOINT_LABEL.fullmatch, headers))
    used = [
        index
        for index, header in enumerate(headers)
        if may_be_long or _may_be_used(index, header, layout, matcher)
    ]
    check_size(values=complete_lines * len(used))
    cells: list[list[str]] = [[] for _ in headers]
    every_column, used_columns = list(enumerate(cells)), [(index, cells[index]) for index in used]
    lines: list[int] = []
    restarts: list[int] = []
    units: dict[int, str] = {}
    for line, row in rows_of(text, layout.separator):
        if line <= layout.header_line:
            continue
        if row == layout.header:
            restarts.append(len(lines))
            continue
        is_comment = _COMMENT.match(row[0])
        may_be_units = not lines and not units and (not is_comment or len(row) == layout.width)
        if (may_be_units and (units := _units(row))) or is_comment:
            continue
        if line > complete_lines and _is_cut(row, cells[-1][-_SAMPLE_ROWS:], layout.width, lines):
            break
        if len(row) != layout.width:
            row = _fitted(row, line, layout, used)
        lines.append(line)
        for index, kept in used_columns if len(lines) > _SAMPLE_ROWS else every_column:
            kept.append(row[index])

    columns = [
        Field(header, cells[index].copy, index + 1, units.get(index))
        for index, header in enumerate(headers)
    ]
    fields = [field for column in columns for field in _with_lists_split(column, lines)]
    mark = _decimal_mark([cells[index] for index in used])
    table = Table(with_own_joint_names(fields), "line", lines, restarts=restarts, decimal_mark=mark)
    return table if layout.header else as_joint_states(name, table, matcher.channels)


def _may_be_used(index: int, header: str, layout: Layout, matcher: ColumnMatcher) -> bool:
    if layout.header is None or NAMES.fullmatch(_INDEX_AT_END.sub("", header.strip())):
        return True
    names = header, str(index + 1)
    return any(matcher.recognizes(name) or matcher.mentions(f"{name}.") for name in names)


def _is_cut(row: list[str], cells_above: list[str], width: int, lines: Sequence[int]) -> bool:
    """Tell whether the logger was stopped in the middle of this, its last line."""
    decimals = [len(cell.partition(".")[2]) for cell in cells_above]
    lacks_digits = len(row[-1].partition(".")[2]) < min(decimals, default=0) - _SPARE_DIGITS
    return bool(lines) and (len(row) < width or lacks_digits)


def _decimal_mark(columns: Sequence[Sequence[str]]) -> str:
    """Return the mark of the numbers that cannot have it between thousands, if they agree."""
    cells = (cell.strip() for column in columns for cell in column[:_SAMPLE_ROWS])
    marks = {match[1] or match[2] for cell in cells if (match := _DECIMAL.fullmatch(cell))}
    return marks.pop() if len(marks) == 1 else ""


def _fitted(row: list[str], line: int, layout: Layout, used: Sequence[int]) -> list[str]:
    """Pad a row that lacks only cells that are not used, and allow empty ones at its end."""
    if len(row) <= max(used, default=-1) or "".join(row[layout.width :]).strip():
        first = "the header" if layout.header else "the first row"
        raise InputError(f"line {line}: {len(row)} cells, where {first} has {layout.width}.")
    return row + [""] * (layout.width - len(row))


def _with_lists_split(column: Field, lines: Sequence[int]) -> Iterator[Field]:
    """Yield a field for each element if the cells hold lists, and otherwise the column itself."""
    sample = filter(None, map(_elements, column.cells()[:_SAMPLE_ROWS]))
    if not (length := len(next(sample, ()))):
        yield column
        return
    check_size(columns=length)

    @cache
    def lists() -> list[list[str]]:
        check_size(values=length * len(lines))
        rows = []
        for line, cell in zip(lines, column.cells(), strict=False):
            rows.append(_elements(cell) or [cell.strip(" []")] * length)
            if len(rows[-1]) != length:
                raise InputError(
                    f'line {line}: "{column.header}" has {len(rows[-1])} values, not {length}.'
                )
        return rows

    def element(index: int) -> list[str]:
        return [row[index] for row in lists()]

    for index in range(length):
        header = f"{column.header.strip()}.{index}"
        yield replace(column, header=header, cells=partial(element, index), number=None)


def _elements(cell: str) -> list[str]:
    match = LIST_CELL.fullmatch(_NUMPY_SCALAR.sub(r"\1", cell) if "np." in cell else cell)
    return _ELEMENT.findall(match[1]) if match else []


def _units(row: list[str]) -> dict[int, str]:
    """Return the units by column index, if that is what a row holds."""
    units = {index: cell.strip(" #()[]") for index, cell in enumerate(row) if cell.strip(" -")}
    has_numbers = any(re.match(r"[-+.]?\d", cell) for cell in row)
    return units if any(map(is_unit, units.values())) and not has_numbers else {}
