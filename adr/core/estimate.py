"""What measurements say about the parameters, and the estimate that follows."""

import itertools
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.parameters import Space

Z_95 = 1.959964
TRIES = 8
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
class HardwareEstimate:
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

    def located_values(self, space: Space) -> dict[str, float]:
        return dict(itertools.compress(space.named(self.mean).items(), self.located))

    def fitted_values(self, space: Space) -> dict[str, float]:
        """Return those too that are not determined: together they fit best."""
        return dict(itertools.compress(space.named(self.mean).items(), self.measured))

    def plausible(self, space: Space, count: int, rng: np.random.Generator) -> Array:
        """Draw robots that a real one may be like. What nothing is known of is drawn evenly."""
        likely = self.mean + self.scatter(count * TRIES, rng)
        even = space.from_unit(rng.random(likely.shape))
        even = np.where(np.isfinite(space.prior), likely, even)
        limits = np.array([space.lower, space.upper])
        robots: Array = np.clip(self.reconciled(likely, even, limits), *limits)
        return robots

    def scatter(self, count: int, rng: np.random.Generator) -> Array:
        """Draw how robots differ from the mean."""
        std, correlation = self._standardized()
        if not len(std):
            return np.empty((count, 0))
        return std * rng.multivariate_normal(0 * std, correlation, count, check_valid="ignore")

    def reconciled(self, likely: Array, even: Array, edges: Array) -> Array:
        """Return one robot for every `TRIES` draws from the estimate and from between the edges.

        Values that are known only in combination are drawn evenly, then moved until it holds.
        """
        std, correlation = self._standardized()
        free = np.where(self.identified, 1e6, (np.diff(edges, axis=0)[0] / std) ** 2 / 12)
        gain = np.linalg.solve(correlation + np.diag(free + 1e-12), np.diag(free))
        values = np.where(self.located, even + (likely - even) / std @ gain * std, even)
        # Clipping would break the combination, so those that lie within the edges go first.
        beyond = ((values < edges[0]) | (values > edges[1])) & ~self.identified
        return values[np.argsort(beyond.sum(axis=1), kind="stable")[: len(values) // TRIES]]

    def _standardized(self) -> tuple[Array, Array]:
        std = np.sqrt(np.diag(self.robot_covariance))
        return std, self.robot_covariance / np.outer(std, std)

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
