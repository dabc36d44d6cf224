"""What every format of log is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from adr.core.errors import InputError
from adr.logs.columns import Claim

MAX_ROWS = 2_000_000


@dataclass(frozen=True)
class Table:
    """Rows that share a clock, with the cells of the claimed columns alone, as they were saved."""

    headers: Sequence[str]
    cells: Mapping[Claim, Sequence[Any]]
    noun: str
    """What a message calls a row, such as `line`."""
    numbers: Sequence[int]
    """Each row's, for messages."""
    units: Mapping[int, str] = field(default_factory=dict)
    """By column, if they stand apart from the headers."""

    def place(self, row: int) -> str:
        return f"{self.noun} {self.numbers[row]}"


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"a log may have {MAX_ROWS:,} rows, and this has more. "
            "Cut it to the parts that matter, or keep every second row."
        )
