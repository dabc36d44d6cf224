"""Names the columns that `ros2 topic echo --csv` prints for a `JointState`.

A row has the stamp's seconds and nanoseconds, the frame, the names, and then the positions,
velocities and efforts. An array that is empty is one empty cell.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adr.core.errors import InputError
from adr.logs.formats.ros_messages import is_command_topic, joint_state_channel
from adr.logs.mapping import Channels
from adr.logs.table import Field, Table

_FIRST_NAME = 3
_ARRAYS = ("position", "velocity", "effort")


def as_joint_states(name: str, table: Table, channels: Channels) -> Table:
    """Return the table with headers such as `hinge.effort`, or as it is if it is not of these."""
    if not table.row_numbers or len(table.fields) <= _FIRST_NAME:
        return table
    first = [field.cells()[0].strip() for field in table.fields]
    joints = []
    for cell in first[_FIRST_NAME:]:
        if not cell[:1].isalpha() or cell == "nan":
            break
        joints.append(cell)
    if not (first[0].isdigit() and first[1].isdigit() and joints):
        return table
    start = _FIRST_NAME + len(joints)
    headers: dict[int, tuple[str, str]] = {}
    for array in _ARRAYS:
        filled = start < len(first) and first[start]
        headers |= {start + index: (joint, array) for index, joint in enumerate(joints) if filled}
        start += len(joints) if filled else 1
    if max(headers, default=len(first)) >= len(first):
        return table
    if any(len(set(field.cells())) > 1 for field in table.fields[_FIRST_NAME:][: len(joints)]):
        raise InputError("the joints' names differ between rows. Send a bag of this topic.")

    fields = [Field("time (s)", partial(_stamps, *table.fields[:2]), 1)]
    fields += [replace(table.fields[i], header=".".join(names)) for i, names in headers.items()]
    # The file does not say which topic it is of, but its name may, and a state has positions.
    is_command = is_command_topic(name) or all(array != "position" for _, array in headers.values())
    if is_command:  # Or its positions would be taken for measured ones, by their headers.
        fields[1:] = [replace(field, header=f"command/{field.header}") for field in fields[1:]]
    defaults = {
        field.header: joint_state_channel(joint, array, is_command, channels.control)
        for field, (joint, array) in zip(fields[1:], headers.values(), strict=True)
    }
    return replace(table, fields=fields, defaults=defaults)


def _stamps(seconds: Field, nanoseconds: Field) -> Any:
    try:
        stamps = np.array(seconds.cells(), float) + np.array(nanoseconds.cells(), float) / 1e9
    except ValueError as error:
        raise InputError(f"a stamp is not a number: {error}.") from None
    if not stamps.any():
        raise InputError(
            "all stamps are 0, and ros2 topic echo does not print when a message came. "
            "Record a bag, which keeps that time."
        )
    return stamps
