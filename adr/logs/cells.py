"""Parses the cells of a column into numbers, times or labels."""

import contextlib
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.logs.columns import Column
from adr.logs.table import Table

_EMPTY = ("", "nan", "na", "n/a", "#n/a", "null", "none")  # These become NaN.
_WORDS = {
    **dict.fromkeys(_EMPTY, math.nan),
    **dict.fromkeys(("true", "yes", "on"), 1.0),
    **dict.fromkeys(("false", "no", "off"), 0.0),
}
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3})")  # noqa: RUF001
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ".,"}
_CLOCK = re.compile(r"(.*?)[T ]?(\d{1,2}):(\d\d)(?::(\d\d))?([.,]\d+)?\s*([AP]M)?", re.IGNORECASE)
_DURATION = re.compile(r"P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+\.?\d*)S)?")  # ISO 8601
_YEAR_2001, _YEAR_2103 = 1e9, 4.2e9  # In seconds since the epoch.
_DAY = 86_400
_MAX_TIME = 1e30


def parse_numbers(table: Table, column: Column) -> Array:
    """Parse numbers, also with decimal commas or grouped thousands, and words such as `true`."""
    cells = column.field.cells()
    values = None
    if table.decimal_mark != ",":
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            values = np.array(cells, dtype=float)
    if values is None:
        texts = [_THOUSANDS_SPACE.sub("", _text(cell)) for cell in cells]
        thousands = _thousands_mark(texts, table.decimal_mark)
        values = np.array([_number(text, thousands) for text in texts])
    if len(invalid := np.flatnonzero(np.isinf(values))):
        row = invalid[0]
        raise _cell_error(table, column, row, str(cells[row]).strip(), "a finite number")
    return values


def parse_times(table: Table, column: Column) -> Array:
    """Return seconds. Without a unit or a factor, numbers are seconds or count from the epoch."""
    first_cells = map(_text, column.field.cells()[:10])
    if any(":" in text or _DURATION.fullmatch(text) for text in first_cells):
        return _parse_dates(table, column) + column.target.offset
    values, scale = parse_numbers(table, column), column.scale()
    if len(invalid := np.flatnonzero(np.abs(values) > _MAX_TIME)):
        raise _cell_error(table, column, invalid[0], f"{values[invalid[0]]:g}", "a time")
    if scale is None:
        first = next((value for value in values if not math.isnan(value)), 0)
        scales = [unit for unit in (1e-3, 1e-6, 1e-9) if _YEAR_2001 < first * unit < _YEAR_2103]
        scale = scales[0] if scales else 1
    return values * scale + column.target.offset


def parse_labels(column: Column) -> list[str]:
    """Return each cell as text. An empty one repeats the cell above, and 3.0 is 3."""
    labels = [""]
    for text in map(_text, column.field.cells()):
        labels.append(labels[-1] if text.casefold() in _EMPTY else text.removesuffix(".0"))
    return labels[1:]


def _cell_error(table: Table, column: Column, row: int, text: str, expected: str) -> InputError:
    place = f"{table.locate(row)}: {column.target.channel}"
    return InputError(f'{place} is "{text[:40]}", not {expected}.')


def _text(cell: Any) -> str:
    return str(cell).strip().replace("−", "-").removeprefix("'")


def _thousands_mark(texts: Sequence[str], table_mark: str) -> str:
    """Return the mark that groups thousands, if the column or its table shows that one does."""
    for mark, decimal_mark in ((",", "."), (".", ",")):
        marked = [text for text in texts if mark in text]
        if not marked or not all(_GROUPED[mark].fullmatch(text) for text in marked):
            continue
        if table_mark == decimal_mark:
            return mark
        # A column of decimals would have the mark in nearly every cell, also below 1.
        has_integers = any(re.fullmatch(r"[-+]?0*[1-9]\d{2,}", text) for text in texts)
        if has_integers or any(decimal_mark in text or text.count(mark) > 1 for text in texts):
            return mark
    return ""


def _number(text: str, thousands: str = "") -> float:
    """Parse one cell. What is no number becomes infinite, which the caller refuses."""
    try:
        return float(text.replace(thousands, "").replace(",", "."))
    except ValueError:
        return _WORDS.get(text.casefold(), math.inf)


def _parse_dates(table: Table, column: Column) -> Array:
    """Parse ISO 8601, or a time of day after a date in any form, of which only a change counts."""
    cells = column.field.cells()
    seconds = np.full(len(cells), math.nan)
    days = 0
    last_date, last_clock = None, 0.0
    for row, text in enumerate(map(_text, cells)):
        if text.casefold() in _EMPTY:
            continue
        if duration := _DURATION.fullmatch(text):
            seconds[row] = np.array(duration.groups("0"), float) @ (_DAY, 3600, 60, 1)
            continue
        if text[4:5] == "-":
            with contextlib.suppress(ValueError):
                moment = datetime.fromisoformat(text.removesuffix(" UTC"))
                seconds[row] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
                continue
        if (match := _CLOCK.fullmatch(text)) is None:
            raise _cell_error(table, column, row, text, "a time as in 14:30:05.125")
        date, clock = match[1], _seconds_of_day(match)
        if last_date not in (None, date) or clock < last_clock - _DAY / 2:
            days += 1
        last_date, last_clock = date, clock
        seconds[row] = clock + _DAY * days
    return seconds


def _seconds_of_day(clock: re.Match[str]) -> float:
    _, first, second, third, fraction, am_pm = clock.groups()
    hours, minutes, seconds = map(int, (first, second, third) if third else (0, first, second))
    if am_pm:
        hours = hours % 12 + (12 if am_pm.upper() == "PM" else 0)
    return 3600 * hours + 60 * minutes + seconds + _number(fraction or "0")
