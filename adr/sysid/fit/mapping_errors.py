"""The usual mistakes in a log: wrong units, gears, offsets, clocks, signs and swapped joints."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.logs.log import Log, LoggedJoint
from adr.logs.mapping import TIME
from adr.logs.units import factor_to
from adr.sysid.windows import WINDOW

Kind = Literal["scale", "offset", "clock", "sign", "swap"]
POSITION, COMMAND = "position", "command"

_DOMINANT_TRAVEL_RATIO = 10
_PLAUSIBLE_TRAVEL = 0.05, 60.0  # rad or m
_FACTORS = 1.7 ** np.arange(-26.0, 10)
_COMMAND_FACTORS = 1e-3, 1e-2, 0.03, 0.1, 1 / 3, 1 / 1.7, 1.7, 3, 10, 30, 100, 1e3
_CLOCK_FACTORS = 0.1, 0.2, 1 / 3, 0.5, 0.75, 1.3, 2, 3, 5, 10
_UNIT_NAMES = {
    "rad": {"deg": "degrees", "rev": "turns", "mrad": "milliradians"},
    "m": {"mm": "millimeters", "cm": "centimeters", "in": "inches"},
}
_NORMALIZED, _MIN_NORMALIZED_RATIO = 100.5, 12
_ALIKE = 1.12  # Joints whose factors are this near have the same one.
_MAX_WHOLE_RATIO, _NEAR_WHOLE = 12, 0.05
_MAX_OPTIONS = 4


@dataclass(frozen=True, eq=False)
class MappingError:
    """A mistake that a log may hold, and how to undo it."""

    kind: Kind
    quantities: tuple[str, ...]  # Positions, commands or both
    columns: tuple[int, ...]  # The joints
    sizes: Array = field(default_factory=lambda: np.ones(1))
    """What undoes it: a factor, or an offset to add. One for each of the joints, or for all."""
    unit: str = ""  # That which the factor is exactly for

    @property
    def family(self) -> tuple[str, tuple[str, ...], str]:
        return self.kind, self.quantities, self.unit

    @property
    def is_exact(self) -> bool:
        """Whether it has no size that was chosen to fit."""
        return self.kind in ("sign", "swap") or bool(self.unit)

    def undo(self, log: Log) -> Log:
        if self.kind == "clock":
            [factor] = self.sizes
            return replace(log, time=factor * log.time, command_time=factor * log.command_time)
        arrays = {POSITION: log.position.copy(), COMMAND: log.command.copy()}
        columns = list(self.columns)
        for array in map(arrays.__getitem__, self.quantities):
            if self.kind == "swap":
                array[:, columns] = array[:, columns[::-1]]
            elif self.kind == "offset":
                array[:, columns] += self.sizes
            else:
                array[:, columns] *= self.sizes
        return replace(log, position=arrays[POSITION], command=arrays[COMMAND])

    def in_units(self, joints: Sequence[LoggedJoint]) -> Iterator["MappingError"]:
        """Yield the same error with the exact factor of each unit that is near this one's."""
        if self.kind == "scale" and POSITION in self.quantities:
            for unit, (_, factor) in _units_of(joints[self.columns[0]]).items():
                if np.abs(np.log(self.sizes / factor)).max() < math.log(2):
                    yield replace(self, sizes=np.array([factor]), unit=unit)

    def rounded(self) -> "MappingError":
        """Take a whole ratio for a factor that is near one, since a fit is a few percent off."""
        if self.is_exact or self.kind == "offset":
            return self
        ratios = np.maximum(self.sizes, 1 / self.sizes)
        whole = np.where(ratios < _MAX_WHOLE_RATIO, ratios.round(), 10 ** np.log10(ratios).round())
        is_near = (np.abs(whole / ratios - 1) < _NEAR_WHOLE) & (whole > 1)
        if self.quantities == (COMMAND,):  # The masses can make up for much of this one.
            is_near |= (whole >= 100) & (np.abs(np.log(whole / ratios)) < math.log(2))
        sizes = np.where(is_near, whole ** np.sign(self.sizes - 1), self.sizes)
        return replace(self, sizes=sizes)

    def describe(self, log: Log, joints: Sequence[LoggedJoint]) -> str:
        """Say what seems to be wrong, by how much, and which mapping corrects it."""
        wrong = [joints[column] for column in self.columns]
        names = join_names([joint.name for joint in wrong])
        what = f"the {' and '.join(f'{quantity}s' for quantity in self.quantities)} of {names}"
        if self.kind == "swap":
            what = f"the joints {names}" if len(self.quantities) > 1 else what
            return f"{what.replace(', ', ' and ')} seem swapped. Check the columns."
        if self.kind == "clock":
            [factor] = self.sizes
            rate = 1 / np.median(np.diff(log.time))
            return (
                f"its clock seems to run {_times(1 / factor, 'fast', 'slow')}: the sample rate "
                f"would be about {rate / factor:.3g} Hz, and not {rate:.3g}. "
                f"If so, pass {log.source(TIME).option(float(f'{factor:.3g}'))}."
            )
        if self.kind == "sign":
            channels = " and ".join(f"{names}.{quantity}" for quantity in self.quantities)
            cause = f"the sign of {channels} seems flipped"
        elif self.kind == "offset":
            sizes = join_names([f"{-size:.3g}" for size in self.sizes])
            cause = f"{what} seem to have an encoder offset of {sizes} {wrong[0].unit}"
        else:
            cause = f"{what} seem to be {self._scale_cause(log, wrong[0])}"
        return f"{cause}. If so, pass {self._options(log, wrong, len(wrong) == len(joints))}."

    def _scale_cause(self, log: Log, joint: LoggedJoint) -> str:
        if self.unit:
            return f"in {_units_of(joint)[self.unit][0]}"
        ratio = float(np.exp(-np.log(self.sizes).mean()))
        size = f"about {_times(ratio, 'large', 'small')}"
        if POSITION not in self.quantities:
            return f"{size} (the masses look like that factor, so look it up), as in another unit"
        causes = []
        largest = np.abs(log.position[:, self.columns]).max()
        if largest < _NORMALIZED and ratio > _MIN_NORMALIZED_RATIO:
            causes.append("in units of ±100")
        if COMMAND not in self.quantities and ratio < 1:
            causes.append(f"behind a gear of 1:{1 / ratio:.3g}")
        elif COMMAND not in self.quantities:
            causes.append(f"a motor's, behind a gear ratio of {ratio:.3g}:1")
        if not causes or largest > _NORMALIZED:
            causes.append("in an encoder's counts")
        return f"{size}, as if they were {', or '.join(causes)}"

    def _options(self, log: Log, wrong: Sequence[LoggedJoint], is_whole: bool) -> str:
        sizes = np.broadcast_to(self.sizes, len(wrong))
        is_common = self.kind == "scale" and sizes.max() < _ALIKE * sizes.min()
        if is_common:
            sizes = np.full(len(wrong), np.exp(np.log(sizes).mean()))
        options: dict[str, None] = {}
        for quantity, (joint, size) in itertools.product(
            self.quantities, zip(wrong, sizes, strict=True)
        ):
            source, size = log.source(f"{joint.name}.{quantity}"), float(f"{size:.4g}")
            if self.unit and source.target.unit is None:
                source, size = replace(source, target=replace(source.target, unit=self.unit)), 1
            factor, offset = (1, size) if self.kind == "offset" else (size, 0)
            options[source.option(factor, offset, whole_vector=is_common and is_whole)] = None
        more = f" and {len(options) - _MAX_OPTIONS} more like these" * (len(options) > _MAX_OPTIONS)
        return " ".join(list(options)[:_MAX_OPTIONS]) + more


def candidate_errors(
    log: Log, joints: Sequence[LoggedJoint], control: str
) -> Iterator[MappingError]:
    """Yield the mistakes to try. The sizes of scales and offsets are where a fit of them starts."""
    every = tuple(range(len(joints)))
    both = POSITION, COMMAND
    sides = [(POSITION,)] if control == "torque" else [(POSITION,), both]
    travel = np.ptp(log.position, axis=0)
    groups = [every]
    # Shrinking one joint hides what the model gets wrong in it, so it must dwarf the others.
    if len(joints) > 1 and travel.max() > _DOMINANT_TRAVEL_RATIO * np.sort(travel)[-2]:
        groups.append((int(np.argmax(travel)),))
    least, most = _PLAUSIBLE_TRAVEL
    for quantities, columns, factor in itertools.product(sides, groups, _FACTORS):
        if factor == 1 or least < factor * travel.max() < most:
            yield MappingError("scale", quantities, columns, np.full(len(columns), factor))
    for quantities, columns in itertools.product(sides, groups if travel.max() > 1 else ()):
        unit, (_, factor) = next(iter(_units_of(joints[columns[0]]).items()))
        yield MappingError("scale", quantities, columns, np.array([factor]), unit)
    for factor in _COMMAND_FACTORS:
        yield MappingError("scale", (COMMAND,), every, np.array([factor]))
    for factor in _CLOCK_FACTORS:
        if min(factor, 1) * np.ptp(log.time) > WINDOW:
            yield MappingError("clock", (), every, np.array([factor]))
    for quantities in sides if control == "position" else sides[:1]:
        yield MappingError("offset", quantities, every, np.zeros(len(joints)))
        for column, turn in itertools.product(every, (0.5, 0.25, -0.25)):
            if joints[column].revolute:
                yield MappingError(
                    "offset", quantities, every, np.eye(len(joints))[column] * turn * math.tau
                )

    every_side = [(POSITION,), (COMMAND,), both]
    for quantities in every_side if len(joints) > 1 else every_side[:1]:
        for column in every:
            yield MappingError("sign", quantities, (column,), -np.ones(1))
        for pair in itertools.combinations(every, 2):
            yield MappingError("swap", quantities, pair)


def slight_errors(joints: Sequence[LoggedJoint], control: str) -> Iterator[MappingError]:
    """Yield the mistakes that the parameters can nearly make up for, each with no size yet."""
    every = tuple(range(len(joints)))
    quantities = (POSITION, COMMAND) if control == "position" else (POSITION,)
    yield MappingError("offset", quantities, every, np.zeros(len(joints)))
    yield MappingError("scale", quantities, every, np.ones(len(joints)))
    yield MappingError("clock", (), every)


def _units_of(joint: LoggedJoint) -> dict[str, tuple[str, float]]:
    names = _UNIT_NAMES[joint.unit]
    return {unit: (name, factor_to(joint.unit, unit)) for unit, name in names.items()}


def _times(ratio: float, above: str, below: str) -> str:
    return f"{ratio:.3g} times too {above}" if ratio > 1 else f"{1 / ratio:.3g} times too {below}"
