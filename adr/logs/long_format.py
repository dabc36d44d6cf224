"""Gives each joint its own columns, in a table that has a row for each joint and time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from adr.core.arrays import Indices
from adr.logs.columns import ColumnMatcher
from adr.logs.table import Cells, Field, Table, check_size, vectors_of

JOINT_LABEL = re.compile(r"\s*((joint|motor|dof)([_ ]?(name|id|index))?|name)\s*", re.IGNORECASE)
"""The header of a column that says which joint each row is of."""


def widened(table: Table, matcher: ColumnMatcher) -> Table:
    """Split `position` into `hip.position` and so on, or by numbers into `position.1` and so on."""
    joints = matcher.channels.joints
    key = next((field for field in table.fields if JOINT_LABEL.fullmatch(field.header)), None)
    if key is None or _is_wide(table.fields, joints):
        return table
    texts = [str(cell).strip().removesuffix(".0") for cell in key.cells()]
    labels, label_of_row = np.unique(texts, return_inverse=True)
    are_numbers = all(label.isdigit() for label in labels) and len(labels) > 1
    if not are_numbers and set(labels).isdisjoint(joints):
        return table
    check_size(columns=len(labels) * len(table.fields))
    fields = [field for field in table.fields if matcher.tells_rows_apart(field)]
    for field in [each for each in table.fields if each not in (key, *fields)]:
        cells, header = cache(field.cells), field.header.strip()
        for index, label in enumerate(labels):
            name = f"{header}.{label}" if are_numbers else f"{label}.{header}"
            fields.append(Field(name, partial(_only, cells, label_of_row, index), unit=field.unit))
    return replace(table, fields=fields)


def _is_wide(fields: Sequence[Field], joints: Sequence[str]) -> bool:
    has_vector = any(len(elements) > 1 for elements in vectors_of(fields).values())
    return has_vector or any(joint in field.header for field in fields for joint in joints)


def _only(cells: Callable[[], Cells], label_of_row: Indices, label: int) -> Cells:
    return np.where(label_of_row == label, np.array(cells(), object), np.nan)
