"""Sorts what a config sets by quantity, and refuses what no part of an adapter has taken."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, join_names
from adr.core.randomization import Randomization

GYRO = ("gyro_x", "gyro_y", "gyro_z")
_POSITIVE = {"mass", "inertia_scale", "torque_limit"}
_SIGNED = {
    "payload",
    "com_x",
    "com_y",
    "com_z",
    "ixy",
    "ixz",
    "iyz",
    "torque_offset",
    "bias",
    "slope",
}
_FIXED = -1  # In place of a parameter's index


@dataclass(frozen=True)
class Column:
    """One quantity of some parts, as a function of the parameters' values."""

    sources: Indices
    factors: Array
    constants: Array
    highest: Array

    def __call__(self, values: Array) -> Array:
        """From (robots, parameters) to (robots, parts)."""
        if not values.shape[1]:
            return np.tile(self.constants, (len(values), 1))
        return values[:, self.sources] * self.factors + self.constants


class Quantities:
    """The names `kind.part.attribute` of a config, under keys of the form `kind.attribute`."""

    def __init__(self, randomization: Randomization) -> None:
        self._space = space = randomization.space
        settings = {name: (_FIXED, value) for name, value in randomization.fixed.items()}
        for index, parameter in enumerate(space.names):
            targets = randomization.targets[parameter]
            settings |= {name: (index, unit) for name, unit in targets.items()}
        self._settings: dict[str, dict[str, tuple[int, float]]] = defaultdict(dict)
        self._names: dict[str, list[str]] = defaultdict(list)
        for name, setting in settings.items():
            if "*" in name:
                raise InputError(f"{name}: a pattern needs a robot in the config. Add robot.mjcf.")
            kind, _, rest = name.partition(".")
            part, _, attribute = rest.rpartition(".")
            self._settings[f"{kind}.{attribute}"][part] = setting
            if setting != (_FIXED, 0):  # An effect that is off need not be supported.
                self._names[f"{kind}.{attribute}"].append(name)
        self._supported: dict[str, None] = {}
        self._refused: list[str] = []

    def parts(self, *keys: str) -> list[str]:
        """Return the parts for which any of these is set. The caller must apply them all."""
        self._supported |= dict.fromkeys(keys)
        return list(dict.fromkeys(part for key in keys for part in self._settings.get(key, ())))

    def column(self, key: str, parts: Sequence[str], defaults: ArrayLike = 0.0) -> Column:
        given = self._settings.get(key, {})
        pairs = zip(parts, np.broadcast_to(defaults, len(parts)).tolist(), strict=True)
        sources, numbers = np.reshape([given.get(p, (_FIXED, d)) for p, d in pairs], (-1, 2)).T
        varies, sources = sources != _FIXED, sources.astype(np.intp)
        limits = np.c_[[self._space.lower, self._space.upper], [1, 1]]
        lowest, highest = np.sort(limits[:, sources] * numbers, axis=0)
        for part, value in zip(parts, lowest, strict=True):
            if part in given:
                _check_possible(key, part, value)
        return Column(sources, np.where(varies, numbers, 0), np.where(varies, 0, numbers), highest)

    def channels(self, *keys: str) -> list[str]:
        """Return the `parts` of sensors' quantities: joints, and the gyroscope's axes."""
        parts = self.parts(*keys)
        others = [part for part in parts if part.startswith(("accelerometer_", "attitude_"))]
        self._refused += (
            name
            for key in keys
            for name in self._names.get(key, ())
            if name.split(".")[1] in others
        )
        return [part for part in parts if part not in others]

    def refuse_rest(self, simulator: str) -> None:
        rest = [key for key in self._names if key not in self._supported]
        if names := [name for key in rest for name in self._names[key]] + self._refused:
            taken = ", ".join(self._supported)
            sensors = " Sensors are the encoders and the gyroscope." * bool(self._refused)
            raise InputError(
                f"{simulator} cannot take {join_names(names, 12)}. Take that out of the config, or "
                f"apply it yourself as custom.NAME. It takes: {taken}.{sensors}"
            )


def _check_possible(key: str, part: str, lowest: float) -> None:
    """A config without a robot knows nothing of its names, and lets any limits pass."""
    kind, _, attribute = key.partition(".")
    name = ".".join(filter(None, (kind, part, attribute)))
    if attribute in _POSITIVE and lowest <= 0:
        raise InputError(f"{name} must be above 0, and the config allows {lowest:g}.")
    if attribute not in _SIGNED and lowest < 0:
        raise InputError(f"{name} cannot be negative, and the config allows {lowest:g}.")


def check_custom(randomization: Randomization, apply: object) -> None:
    if randomization.custom and apply is None:
        raise InputError(f"nothing applies {join_names(randomization.custom)}. Pass apply.")
