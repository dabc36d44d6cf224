"""Parameters, the space that they span, and the ranges that training draws them from."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array
from adr.core.errors import InputError, suggest

Scale = Literal["linear", "log"]
RangeCommand = Literal["pin", "unpin", "freeze", "unfreeze", "rollback"]


@dataclass(frozen=True)
class Parameter:
    """One randomized quantity. Its values are in SI units, or factors if it is relative."""

    name: str
    limits: tuple[float, float]
    nominal: float
    scale: Scale = "linear"
    start: tuple[float, float] | None = None  # the first range, where the config gives one
    targets: tuple[str, ...] = ()  # the robot's quantities that take its value; several if shared
    prior: float | None = None  # the prior's standard deviation about the nominal value
    model_values: Mapping[str, float] = field(default_factory=dict, hash=False)
    """If it is relative: what its value is a factor of, by target."""

    @property
    def relative(self) -> bool:
        return bool(self.model_values)

    def unit(self, target: str) -> float:
        """Return what a value of 1 is for this target, in SI units."""
        return self.model_values.get(target, 1.0)

    def limits_of(self, target: str) -> tuple[float, float]:
        """Return the limits of one target, in SI units."""
        low, high = sorted(self.unit(target) * limit for limit in self.limits)
        return low, high


class Space:
    """The parameters in a fixed order. Arrays of values have them along the last axis.

    Adaptation and fitting work in *unit* coordinates, which run from 0 at the lower limit to 1
    at the upper, evenly in the parameter's scale.
    """

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        self.parameters = tuple(parameters)
        self.names = tuple(parameter.name for parameter in self.parameters)
        self.nominal: Array = np.array([parameter.nominal for parameter in self.parameters])
        self.lower: Array = np.array([parameter.limits[0] for parameter in self.parameters])
        self.upper: Array = np.array([parameter.limits[1] for parameter in self.parameters])
        self.span: Array = self.upper - self.lower
        self.prior: Array = np.array([parameter.prior or np.inf for parameter in self.parameters])
        self._is_log = np.array([parameter.scale == "log" for parameter in self.parameters], bool)
        self._scaled_lower = self._scaled(self.lower)
        self._scaled_span = self._scaled(self.upper) - self._scaled_lower

    def __len__(self) -> int:
        return len(self.parameters)

    def with_nominal(self, values: Array) -> "Space":
        pairs = zip(self.parameters, values.tolist(), strict=True)
        return Space([replace(parameter, nominal=value) for parameter, value in pairs])

    def to_unit(self, values: ArrayLike) -> Array:
        """Convert to unit coordinates. Values beyond a limit land on it."""
        inside = np.clip(values, self.lower, self.upper)
        return (self._scaled(inside) - self._scaled_lower) / self._scaled_span

    def from_unit(self, unit: Array) -> Array:
        values = self._scaled_lower + unit * self._scaled_span
        values[..., self._is_log] = np.exp(values[..., self._is_log])
        # Rounding must neither cross a limit nor stop just short of it.
        np.clip(values, self.lower, self.upper, out=values)
        np.copyto(values, self.lower, where=unit <= 0)
        np.copyto(values, self.upper, where=unit >= 1)
        return values

    def slope(self, values: Array) -> Array:
        """Return the change of each value per unit coordinate, at `values`."""
        return self._scaled_span * np.where(self._is_log, values, 1.0)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f'no parameter "{name}". {suggest(name, self.names, "Parameters")}')
        return self.names.index(name)

    def check(self, name: str, value: float) -> None:
        """Refuse an unknown name, and a value that the parameter cannot take."""
        low, high = self.parameters[self.index(name)].limits
        if not np.isfinite(value):
            raise InputError(f"{name}: the value is {value}, not a finite number.")
        if not low <= value <= high:
            raise InputError(
                f"{name}: {value:g} is outside the limits [{low:g}, {high:g}]. "
                "Check that it is in SI units, or widen the limits in the config."
            )

    def vector(self, values: Mapping[str, float]) -> Array:
        """Return the nominal values, with the given ones in their place."""
        for name, value in values.items():
            self.check(name, value)
        return np.array([values.get(entry.name, entry.nominal) for entry in self.parameters])

    def named(self, values: Array) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))

    def _scaled(self, values: Array) -> Array:
        scaled = np.array(values, dtype=float)
        np.log(scaled, out=scaled, where=self._is_log)
        return scaled


@dataclass(frozen=True)
class Range:
    """The interval that one parameter is drawn from.

    `center` is the point from which both sides are measured (the nominal value, later the
    estimate), not their midpoint.
    """

    low: float
    high: float
    center: float


@dataclass(frozen=True, eq=False)
class Ranges(Mapping[str, Range]):
    """One immutable version of every parameter's range, by name."""

    _ranges: Mapping[str, Range]
    version: int  # counts up from 1 with every change
    cause: str  # why it replaced the version before: a line for each change, with its evidence
    time: float  # when it was made, in seconds since the epoch
    episodes: int  # how many had been reported by then

    def __getitem__(self, name: str) -> Range:
        if name not in self._ranges:
            raise KeyError(f"no parameter {name}. {suggest(str(name), self, 'Parameters')}")
        return self._ranges[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ranges)

    def __len__(self) -> int:
        return len(self._ranges)
