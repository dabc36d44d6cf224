"""The evidence that a measurement gives, and the estimate of the hardware that follows from it."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.parameters import Space

Z_95 = 1.959964  # Half the width of a Gaussian's 95% interval, in standard deviations.
OVERSAMPLING = 8  # How many candidates are drawn for each robot that is kept.
_OWN_OVERSAMPLING = 16
_AT_LIMIT = 1e-4  # How near to a limit, in unit coordinates, counts as at it.


@dataclass(frozen=True)
class Evidence:
    """What one measurement says about some parameters: a Gaussian likelihood, in SI units.

    It holds the precision (the inverse covariance), which is simply zero along combinations of
    parameters that the measurement cannot determine.
    """

    names: list[str]
    mean: list[float]
    precision: list[list[float]]
    fitted: bool = False  # Whether it comes from a fit to logs.
    bias: dict[str, list[float]] = field(default_factory=dict)
    """How far each effect that the model lacks may have shifted the mean, at one standard
    deviation. The precision leaves this out, since other logs of the robot have it too."""
    at_least: dict[str, float] = field(default_factory=dict)
    """The values that it only bounds from below, as a log does a friction that nothing overcame."""

    def about(self, names: list[str]) -> "Evidence":
        """Leave out all other parameters, of which it must say nothing."""
        kept = [self.names.index(name) for name in names]
        precision = np.array(self.precision)[np.ix_(kept, kept)].tolist()
        bias = {effect: np.take(shift, kept).tolist() for effect, shift in self.bias.items()}
        return Evidence(names, np.take(self.mean, kept).tolist(), precision, self.fitted, bias)

    def joined(self, other: "Evidence") -> "Evidence":
        """Add an independent fit of different parameters. Either may be empty."""
        before, after = [0.0] * len(self.names), [0.0] * len(other.names)
        rows = [row + after for row in self.precision] + [before + row for row in other.precision]
        bias = {
            effect: self.bias.get(effect, before) + other.bias.get(effect, after)
            for effect in self.bias | other.bias
        }
        names, mean = self.names + other.names, self.mean + other.mean
        return Evidence(names, mean, rows, True, bias, self.at_least | other.at_least)


@dataclass(frozen=True)
class Estimate:
    """The estimate of one parameter's value on the hardware."""

    value: float
    low: float
    high: float  # `low` to `high` is a 95% credible interval for the mean over robots.
    spread: float  # The standard deviation between robots; 0 until two of them differ.
    identified: bool  # Whether the data determines the value. If not, its range is not tightened.
    at_limit: bool  # Whether the value sits at a limit, so that the truth may lie beyond.
    is_lower_bound: bool = False  # Whether the data says only that it is at least `low`.


@dataclass(frozen=True)
class Combination:
    """A sum or product of parameters that the data determines, though not its parts."""

    formula: str
    names: list[str]
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class OwnPosterior:
    """One robot's own Gaussian, over the parameters that its logs say anything about."""

    informed: Mask
    mean: Array
    covariance: Array

    def draw(self, count: int, edges: Array, rng: np.random.Generator) -> Array:
        """Clipping would break a combination, so those that lie within the edges go first."""
        std = np.sqrt(np.diag(self.covariance))
        correlation, size = self.covariance / np.outer(std, std), count * _OWN_OVERSAMPLING
        deviations = rng.multivariate_normal(0 * std, correlation, size, check_valid="ignore")
        values = self.mean + std * deviations
        inside = np.clip(values, *edges[:, self.informed])
        order = np.argsort(np.abs((values - inside) / std).sum(axis=1), kind="stable")
        return np.asarray(inside[order[:count]])


@dataclass(frozen=True)
class HardwareEstimate:
    """The Gaussian posterior of all parameters, in SI units and the order of their space."""

    mean: Array
    stderr: Array
    spread: Array  # The standard deviation between robots.
    half_width: Array  # Half of the prediction interval for one robot, which a range must cover.
    robot_covariance: Array  # For one robot: the mean's covariance, plus the spread around it.
    measured: Mask  # Which parameters any measurement is about.
    identified: Mask  # Which parameters the data determines.
    constrained: Mask  # Which are identified, alone or in combination, or surely not nominal.
    combinations: list[Combination]
    at_least: Array  # Where the data gives only a lower bound, that. Elsewhere −inf.
    own_posteriors: list[OwnPosterior]
    """Of the robots whose logs leave combinations, which no one Gaussian keeps for a fleet."""
    extra_margin: float = 0.0  # What the outcomes of real episodes add to `max_margin`.

    @property
    def bounded(self) -> Mask:
        return np.isfinite(self.at_least)

    @property
    def has_center(self) -> Mask:
        """Which means are better than the nominal values, so that a center moves to them."""
        return self.constrained | self.bounded

    @property
    def has_interval(self) -> Mask:
        return self.identified | self.bounded

    def interval(self, space: Space) -> Array:
        """Return what a range must cover, where it `has_interval`, shaped (2, parameters)."""
        around = self.mean + np.outer([-1, 1], self.half_width)
        return np.where(self.bounded, [self.at_least, space.upper], around)

    def constrained_values(self, space: Space) -> dict[str, float]:
        """Return the means of the parameters that are constrained or bounded."""
        return dict(itertools.compress(space.named(self.mean).items(), self.has_center))

    def fitted_values(self, space: Space) -> dict[str, float]:
        """Return the means of all measured parameters, identified or not: they fit best as one."""
        return dict(itertools.compress(space.named(self.mean).items(), self.measured))

    def estimates(self, space: Space) -> dict[str, Estimate | None]:
        """Return each parameter's marginal estimate, or None if it was not measured."""
        low = np.maximum(self.mean - Z_95 * self.stderr, space.lower)
        high = np.minimum(self.mean + Z_95 * self.stderr, space.upper)
        low, high = np.where(self.bounded, self.interval(space), [low, high])
        unit = space.to_unit(self.mean)
        at_limit = self.constrained & (np.minimum(unit, 1 - unit) < _AT_LIMIT)
        columns = (self.mean, low, high, self.spread, self.identified, at_limit, self.bounded)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return {
            name: Estimate(*row) if measured else None
            for name, measured, row in zip(space.names, self.measured, rows, strict=True)
        }

    def draw_robots(self, space: Space, count: int, rng: np.random.Generator) -> Array:
        """Draw robots from the posterior. A parameter with neither data nor prior is uniform."""
        gaussian = self.mean + self.draw_deviations(count * OVERSAMPLING, rng)
        lowest = space.to_unit(np.maximum(self.at_least, space.lower))
        uniform = space.from_unit(lowest + (1 - lowest) * rng.random(gaussian.shape))
        prior_draws = np.where(np.isfinite(space.prior) & ~self.bounded, gaussian, uniform)
        limits = np.array([space.lower, space.upper])
        return self.as_robots(prior_draws, gaussian, limits, rng)

    def as_robots(
        self, uniform: Array, gaussian: Array, edges: Array, rng: np.random.Generator
    ) -> Array:
        """`condition` the draws, and give each the combinations of one of the measured robots."""
        values: Array = np.clip(self.condition(uniform, gaussian, edges), *edges)
        if self.own_posteriors:
            chosen = rng.integers(len(self.own_posteriors), size=len(values))
            for index in np.unique(chosen).tolist():
                own, rows = self.own_posteriors[index], chosen == index
                values[np.ix_(rows, own.informed)] = own.draw(int(rows.sum()), edges, rng)
        return values

    def draw_deviations(self, count: int, rng: np.random.Generator) -> Array:
        """Draw how robots differ from the mean, shaped (count, parameters)."""
        std, correlation = self._std_and_correlation()
        if not len(std):
            return np.empty((count, 0))
        mean = np.zeros_like(std)
        return std * rng.multivariate_normal(mean, correlation, count, check_valid="ignore")

    def condition(self, uniform: Array, gaussian: Array, edges: Array) -> Array:
        """Move uniform draws between the edges toward Gaussian draws, as a Kalman update does.

        An identified value takes the Gaussian's. One that is known only in combination moves just
        until that holds. One row in `OVERSAMPLING` is returned.
        """
        std, correlation = self._std_and_correlation()
        uniform_variance = ((edges[1] - edges[0]) / std) ** 2 / 12
        prior_variance = np.where(self.identified, 1e6, uniform_variance)
        total_covariance = correlation + np.diag(prior_variance + 1e-12)
        gain = np.linalg.solve(total_covariance, np.diag(prior_variance))
        values = np.where(
            self.constrained, uniform + (gaussian - uniform) / std @ gain * std, uniform
        )
        # Clipping would break a combination, so the rows that lie within the edges go first.
        outside = ((values < edges[0]) | (values > edges[1])) & ~self.identified
        order = np.argsort(outside.sum(axis=1), kind="stable")
        return values[order[: len(values) // OVERSAMPLING]]

    def _std_and_correlation(self) -> tuple[Array, Array]:
        std = np.sqrt(np.diag(self.robot_covariance))
        return std, self.robot_covariance / np.outer(std, std)
