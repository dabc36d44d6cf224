"""The usual mistakes in mapping a log's columns: wrong units, flipped signs and swapped joints."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.logs.log import Log, LoggedJoint

_DOMINANT_TRAVEL_RATIO = 10


@dataclass(frozen=True, eq=False)
class MappingError:
    """A mistake that a log may hold, with the matrices that undo it, shaped (joints, joints)."""

    message: str
    position: Array
    command: Array

    def undo(self, log: Log) -> Log:
        position = log.position @ self.position
        return replace(log, position=position, command=log.command @ self.command)


def candidate_errors(
    log: Log, joints: Sequence[LoggedJoint], control: str
) -> Iterator[MappingError]:
    names = [joint.name for joint in joints]
    same = np.eye(len(joints))
    factors = np.array([math.radians(1) if joint.revolute else 1e-3 for joint in joints])
    for columns in _columns_to_rescale(log):
        wrong = [joints[column] for column in columns]
        to_si = same.copy()
        to_si[columns, columns] = factors[columns]
        symbol, unit = ("deg", "degrees") if wrong[0].revolute else ("mm", "millimeters")
        message = (
            f"the positions of {join_names([joint.name for joint in wrong])} seem to be in {unit}. "
            "Say so in the header, or with "
            f'--column "HEADER={wrong[0].name}.position [{symbol}]".'
        )
        yield MappingError(message, to_si, same)
        if control != "torque":
            yield MappingError(message.replace("positions", "positions and commands"), to_si, to_si)

    for column, name in enumerate(names):
        flip = same.copy()
        flip[column, column] = -1
        fix = f'If so, pass --column "HEADER={name}.position * -1", or turn the sign of its factor.'
        yield MappingError(f"the sign of {name}.position seems flipped. {fix}", flip, same)
        if len(joints) > 1:
            yield MappingError(f"the sign of {name}.command seems flipped.", same, flip)
            message = f"the signs of {name}'s command and position seem flipped."
            yield MappingError(message, flip, flip)

    for first, second in itertools.combinations(range(len(joints)), 2):
        swap = same.copy()
        swap[[first, second]] = same[[second, first]]
        swapped = f"{names[first]} and {names[second]} seem swapped. Check the columns."
        yield MappingError(f"the joints {swapped}", swap, swap)
        yield MappingError(f"the positions of {swapped}", swap, same)
        yield MappingError(f"the commands of {swapped}", same, swap)


def _columns_to_rescale(log: Log) -> Iterator[list[int]]:
    """Yield the sets of joints that travel so far that they may be in degrees or millimeters."""
    travel = np.ptp(log.position, axis=0)
    if travel.max() > 1:
        yield list(range(len(travel)))
        # Shrinking one joint hides what the model gets wrong in it, so it must dwarf the others.
        if len(travel) > 1 and travel.max() > _DOMINANT_TRAVEL_RATIO * np.sort(travel)[-2]:
            yield [int(np.argmax(travel))]
