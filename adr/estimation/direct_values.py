"""A robot's directly measured values, pooled as they come, so that one more costs the same."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.likelihood import Likelihood


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class _Readings:
    """Of one parameter. Each links to those before it, which a bench shares with its past."""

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
    _readings: Mapping[str, _Readings] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self._readings)

    def adding(self, value: Evidence) -> "DirectValues":
        [name], [mean], [[precision]] = value.names, value.mean, value.precision
        if (earlier := self._readings.get(name)) is not None:
            weighted = earlier.mean * earlier.precision + mean * precision
            precision += earlier.precision
            mean = weighted / precision
        return DirectValues({**self._readings, name: _Readings(value, earlier, mean, precision)})

    def sifted(self, names: Iterable[str], keep: Callable[[Evidence], bool]) -> "DirectValues":
        """Return it with only some of the values of these parameters."""
        rest = dict(self._readings)
        kept = [value for name in names for value in rest.pop(name, ()) if keep(value)]
        bench = DirectValues(rest)
        for value in reversed(kept):
            bench = bench.adding(value)
        return bench

    def likelihood(self, space: Space) -> Likelihood:
        pooled = self._readings.values()
        precision = np.diag([each.precision for each in pooled]).tolist()
        evidence = Evidence(list(self._readings), [each.mean for each in pooled], precision)
        return Likelihood.of(space, evidence)
