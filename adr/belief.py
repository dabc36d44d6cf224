"""What measurements say about the parameters, and the estimate that follows."""

from dataclasses import dataclass

import numpy as np

from adr.arrays import Array, Mask
from adr.parameters import Space

Z_95 = 1.959964
_AT_LIMIT = 1e-4
"""As a share of the limits."""


@dataclass(frozen=True)
class Evidence:
    """What one measurement says about some parameters: a Gaussian likelihood, in SI units.

    It holds the precision (the inverse covariance), which is simply zero along combinations of
    parameters that the measurement cannot determine.
    """

    names: list[str]
    mean: list[float]
    precision: list[list[float]]
    fitted: bool = False
    """Whether it comes from logs."""


@dataclass(frozen=True)
class Estimate:
    """What the hardware's value of one parameter is believed to be."""

    value: float
    low: float
    high: float
    """`low` to `high` is a 95% interval for the mean over robots."""
    spread: float
    """The standard deviation between robots; 0 until two of them differ."""
    identified: bool
    """Whether the data determines the value. If not, its range is not tightened."""
    at_limit: bool
    """Whether the value sits at a limit, so that the truth may lie beyond."""


@dataclass(frozen=True)
class Combination:
    """What the data determines of parameters that it does not determine one by one."""

    formula: str
    names: list[str]
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Belief:
    """The estimate of all parameters together, in SI units and the order of their space."""

    mean: Array
    stderr: Array
    spread: Array
    reach: Array
    """How far from the mean any one robot may lie: what a range must cover."""
    robot_covariance: Array
    """Of any one robot's values: the doubt about the mean, and the spread around it."""
    measured: Mask
    identified: Mask
    located: Mask
    """Identified, or part of a combination that is."""
    combinations: list[Combination]
    extra_margin: float = 0.0
    """What the outcomes of real episodes add to `max_margin`."""

    def estimates(self, space: Space) -> dict[str, Estimate | None]:
        low = np.maximum(self.mean - Z_95 * self.stderr, space.lower)
        high = np.minimum(self.mean + Z_95 * self.stderr, space.upper)
        unit = space.to_unit(self.mean)
        at_limit = self.located & (np.minimum(unit, 1 - unit) < _AT_LIMIT)
        columns = (self.mean, low, high, self.spread, self.identified, at_limit)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return {
            name: Estimate(*row) if measured else None
            for name, measured, row in zip(space.names, self.measured, rows, strict=True)
        }
