"""From cells as they were saved to numbers and times. An empty cell becomes NaN."""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError

_WORDS = {
    **dict.fromkeys(("", "nan", "na", "n/a", "#n/a", "null", "none"), math.nan),
    **dict.fromkeys(("true", "yes", "on"), 1.0),
    **dict.fromkeys(("false", "no", "off"), 0.0),
}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ".,"}
_CLOCK = re.compile(r"(.*?)[T ]?(\d{1,2}):(\d\d)(?::(\d\d))?([.,]\d+)?\s*([AP]M)?", re.IGNORECASE)
_EPOCH = (1e9, 4.2e9)
"""In seconds: from 2001 to 2103."""
_DAY = 86_400

Place = Callable[[int], str]
"""Says where a row's cell is, for a message."""


def numbers(cells: Sequence[Any], place: Place) -> Array:
    try:
        values = np.array(cells, dtype=float)
    except (ValueError, TypeError, OverflowError):
        texts = [re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", _text(cell)) for cell in cells]  # noqa: RUF001
        thousands = _thousands_mark(texts)
        values = np.array([_number(text, thousands) for text in texts])
    for row in np.flatnonzero(np.abs(values) > 1e30)[:1]:
        raise InputError(f'{place(row)} is "{str(cells[row]).strip()[:40]}", not a finite number.')
    return values


def times(cells: Sequence[Any], scale: float | None, place: Place) -> Array:
    """Return seconds. Without a `scale`, numbers are seconds, or a count since the epoch."""
    if any(":" in str(cell) for cell in cells[:10]):
        return _dates([_text(cell) for cell in cells], place)
    values = numbers(cells, place)
    if scale is None:
        first = next((value for value in values if not math.isnan(value)), 0)
        scale = next((s for s in (1e-3, 1e-6, 1e-9) if _EPOCH[0] < first * s < _EPOCH[1]), 1)
    return values * scale


def _text(cell: Any) -> str:
    return str(cell).strip().replace("−", "-").removeprefix("'")


def _thousands_mark(texts: Sequence[str]) -> str:
    """Return the mark that groups thousands, if the column shows that one does."""
    for mark, other in (",.", ".,"):
        marked = [text for text in texts if mark in text]
        grouped = all(_GROUPED[mark].fullmatch(text) for text in marked)
        # A column of decimals would have the mark in nearly every cell, also below 1.
        whole = any(re.fullmatch(r"[-+]?0*[1-9]\d{2,}", text) for text in texts)
        if grouped and marked and (whole or any(other in t or t.count(mark) > 1 for t in texts)):
            return mark
    return ""


def _number(text: str, thousands: str) -> float:
    try:
        return float(text.replace(thousands, "").replace(",", "."))
    except ValueError:
        return _WORDS.get(text.casefold(), math.inf)


def _dates(texts: Sequence[str], place: Place) -> Array:
    """Read ISO 8601, or a time of day after a date in any form, of which only a change counts."""
    seconds, days, last_date, last_clock = [], 0, None, 0.0
    for row, text in enumerate(texts):
        if math.isnan(_WORDS.get(text.casefold(), 0)):
            seconds.append(math.nan)
            continue
        if text[4:5] == "-":
            with contextlib.suppress(ValueError):
                moment = datetime.fromisoformat(text.removesuffix(" UTC"))
                seconds.append(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
                continue
        if (match := _CLOCK.fullmatch(text)) is None:
            raise InputError(f'{place(row)} is "{text[:40]}", not a time as in 14:30:05.125.')
        date, first, second, third, fraction, half = match.groups()
        hours, minutes, whole = (first, second, third) if third else (0, first, second)
        hours = int(hours) % 12 + 12 * (half.upper() == "PM") if half else int(hours)
        clock = 3600 * hours + 60 * int(minutes) + int(whole) + _number(fraction or "0", "")
        days += last_date not in (None, date) or clock < last_clock - _DAY / 2
        last_date, last_clock = date, clock
        seconds.append(clock + _DAY * days)
    return np.array(seconds)
