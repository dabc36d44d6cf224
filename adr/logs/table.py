"""The table that every file format is read into, and the limits on its size."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from adr.core.errors import InputError

MAX_COLUMNS = 10_000
MAX_HEADER_LENGTH = 200
_MAX_ROWS = 2_000_000
_MAX_VALUES = 32_000_000
_ELEMENT = re.compile(r"(.*?)[._\[]?(\d+)\]?")
NAMES = re.compile(r"(?P<scope>(.*[._/])?)(?P<kind>joint_?|motor_?|dof_?)?names?", re.IGNORECASE)
"""The header of a vector that lists names, as `name` does in a `JointState`."""

Cells = Any  # A sequence or an array of anything, with None or NaN for a missing sample


@dataclass(frozen=True, eq=False)
class Field:
    """A column as its file has it. Each element of a vector is one, with a header such as `q.0`."""

    header: str
    cells: Callable[[], Cells]  # Called only for a column that is used.
    number: int | None = None  # Its place in a table of text, counted from 1
    unit: str | None = None  # From a row of units
    joint: str = ""  # The name that the file gives to this element of a vector
    is_constant: bool = False  # A single value beside the rows, which goes in each


@dataclass(frozen=True)
class Table:
    """Rows that share a clock."""

    fields: Sequence[Field]
    row_word: str
    row_numbers: Sequence[int]  # What a message calls each row, as in `line 12`.
    defaults: Mapping[str, str] = field(default_factory=dict)  # The format's own mapping
    restarts: Sequence[int] = ()  # The rows before which the header is given again
    decimal_mark: str = ""  # Of a table of text, if its first rows show one
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_size(len(self.row_numbers), len(self.fields))

    def locate(self, row: int) -> str:
        return f"{self.row_word} {self.row_numbers[row]}"


def check_size(rows: int = 0, columns: int = 0, values: int = 0) -> None:
    """Refuse a table that is too large. `values` counts the cells that are to be read."""
    if rows > _MAX_ROWS:
        raise InputError(
            f"a log may have {_MAX_ROWS:,} rows, and this has more. "
            "Cut it to the parts that matter, or keep every second row."
        )
    if columns > MAX_COLUMNS:
        raise InputError(
            f"a log may have {MAX_COLUMNS:,} columns, and this has more. "
            "Give each sample a row of its own, and keep the columns that matter."
        )
    if values > _MAX_VALUES:
        raise InputError(
            f"a log may have {_MAX_VALUES:,} values in the columns that are read, and this has "
            "more. Cut it to the parts that matter."
        )


def vectors_of(fields: Sequence[Field]) -> dict[str, list[Field]]:
    """Group the fields whose headers end in an index, by what comes before that."""
    vectors: dict[str, list[Field]] = {}
    for candidate in fields:
        if match := _ELEMENT.fullmatch(candidate.header):
            vectors.setdefault(match[1], []).append(candidate)
    return vectors


def with_joint_names(fields: Sequence[Field], names: Mapping[str, Sequence[str]]) -> list[Field]:
    """Name the elements of each vector, by the list of names whose header says it is meant."""
    named: dict[Field, str] = {}
    for key, elements in vectors_of(fields).items() if names else ():
        fitting = [header for header in names if len(names[header]) == len(elements)]
        if (best := max(fitting, key=partial(_relevance, key), default="")) and _relevance(
            key, best
        ):
            named.update(zip(elements, names[best], strict=True))
    return [replace(each, joint=named.get(each, each.joint)) for each in fields]


def with_own_joint_names(fields: Sequence[Field]) -> list[Field]:
    """Name the elements of vectors, if the table itself has vectors of names."""
    names = {}
    for key, elements in vectors_of(fields).items():
        if NAMES.fullmatch(key):
            seen = [set(map(str, filter(None, element.cells()))) for element in elements]
            if any(len(texts) > 1 for texts in seen):
                raise InputError(
                    f'the names in "{key}" differ between rows, so no column is of one joint. '
                    "Keep the rows of one publisher, or send the bag itself."
                )
            names[key] = ["".join(texts).strip() for texts in seen]
    return with_joint_names(fields, names)


def _relevance(vector: str, header: str) -> int:
    """`cmd.name` is for `cmd.q`, `joint_names` for any vector, and `body_names` for no joints."""
    match = NAMES.fullmatch(re.sub(r"(joint|motor|dof)_(?=names?$)", r"\1", header, flags=re.I))
    if match is None:
        return 0
    scope = match["scope"][:-1]
    if scope and vector.startswith(scope):
        return 2 + len(scope)
    is_general = not match["scope"].endswith("_") or match["kind"]
    return 1 + bool(match["kind"]) if is_general else 0
