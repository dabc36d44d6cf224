"""The table that every file format is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from adr.core.errors import InputError
from adr.logs.columns import Column

_MAX_ROWS = 2_000_000


@dataclass(frozen=True)
class Table:
    """Rows that share a clock, with the unparsed cells of the columns that hold channels."""

    headers: Sequence[str]
    cells: Mapping[Column, Sequence[Any]]
    row_word: str
    row_numbers: Sequence[int]
    """What a message calls each row, as in `line 12`."""
    units: Mapping[int, str] = field(default_factory=dict)
    """By column index, if the units have a row of their own."""

    def locate(self, row: int) -> str:
        return f"{self.row_word} {self.row_numbers[row]}"


def check_row_count(count: int) -> None:
    if count > _MAX_ROWS:
        raise InputError(
            f"a log may have {_MAX_ROWS:,} rows, and this has more. "
            "Cut it to the parts that matter, or keep every second row."
        )
