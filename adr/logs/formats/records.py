"""Gathers records into columns, for the formats in which each row names its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from adr.logs.table import MAX_HEADER_LENGTH, Field, check_size, with_own_joint_names


class Records:
    """Rows of headers with values. One that lacks a header has no sample of it."""

    def __init__(self) -> None:
        self.count = 0
        self._columns: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))

    def add(self, record: Iterable[tuple[str, Any]]) -> None:
        columns = self._columns
        for header, value in record:
            if header not in columns:
                check_size(columns=len(columns) + 1)
            rows, values = columns[header]
            rows.append(self.count)
            values.append(value)
        self.count += 1
        check_size(rows=self.count)

    def fields(self) -> list[Field]:
        fields = [Field(header, partial(self._cells, header)) for header in self._columns]
        return with_own_joint_names(fields)

    def _cells(self, header: str) -> list[Any]:
        rows, values = self._columns[header]
        if len(rows) == self.count:
            return values
        cells = [None] * self.count
        for row, value in zip(rows, values, strict=True):
            cells[row] = value
        return cells


def constant_fields(constants: Mapping[str, Any], rows: int, own: Sequence[Field]) -> list[Field]:
    """Return a field for each value that applies to all rows, unless the rows have their own."""
    taken = {field.header for field in own}
    return [
        Field(header, partial([value].__mul__, rows), is_constant=True)
        for header, value in constants.items()
        if header not in taken
    ]


def flatten(value: Any, key: str = "", lists: bool = True) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of a value, each with its dotted key. Without `lists`, lists are leaves."""
    parts: Iterable[tuple[Any, Any]]
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list) and lists:
        parts = enumerate(value)
    else:
        yield key, value
        return
    for name, part in parts:
        header = f"{key[:MAX_HEADER_LENGTH]}.{name}" if key else str(name)
        if isinstance(part, dict | list):
            yield from flatten(part, header, lists)
        else:
            yield header, part
