"""A robot's directly measured values, pooled as they come, so that one more costs the same."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.likelihood import Likelihood


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class _Readings:
    """One parameter's readings with their weighted mean, as a linked list that versions share."""

    latest: Evidence
    earlier: "_Readings | None"
    mean: float
    precision: float

    def __iter__(self) -> Iterator[Evidence]:
        readings: _Readings | None = self
        while readings is not None:
            yield readings.latest
            readings = readings.earlier


@dataclass(frozen=True)
class DirectValues:
    """An immutable collection of the values that were measured directly, as with a scale."""

    _readings: Mapping[str, _Readings] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self._readings)

    def with_value(self, value: Evidence) -> "DirectValues":
        [name], [mean], [[precision]] = value.names, value.mean, value.precision
        if (earlier := self._readings.get(name)) is not None:
            weighted_sum = earlier.mean * earlier.precision + mean * precision
            precision += earlier.precision
            mean = weighted_sum / precision
        return DirectValues({**self._readings, name: _Readings(value, earlier, mean, precision)})

    def filter(self, names: Iterable[str], keep: Callable[[Evidence], bool]) -> "DirectValues":
        """Return a copy in which these parameters have only the values that pass `keep`."""
        others = dict(self._readings)
        kept = [value for name in names for value in others.pop(name, ()) if keep(value)]
        return functools.reduce(DirectValues.with_value, reversed(kept), DirectValues(others))

    def likelihood(self, space: Space) -> Likelihood:
        means = [readings.mean for readings in self._readings.values()]
        precision = np.diag([readings.precision for readings in self._readings.values()]).tolist()
        return Likelihood.from_evidence(space, Evidence(list(self._readings), means, precision))
