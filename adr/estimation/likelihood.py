"""Gaussian likelihoods in information form, and how those of several measurements are pooled.

Values are divided by each parameter's span, which keeps the matrices well conditioned.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.estimate import Z_95, Evidence
from adr.core.parameters import Space

LIMITS_PRECISION = Z_95**2
"""The precision of the prior that the limits give: a value lies within one span of any other."""
LOOSE_LIMITS_PRECISION = LIMITS_PRECISION / 4**2
"""Limits are guesses, so a value is not identified just because another's are somewhat narrow."""
_MAX_IDENTIFIED_WIDTH = 0.5  # The share of the limits that a 95% interval may span.
_MODEL_ERROR_SHARE = 0.2  # The share of a fit's variance that more logs do not reduce.
_TRUST_RADIUS, _TRUST_PRECISION = 0.1, 8.0
"""A pooled mean that strays further from the fits is held back, since their tangents are true only
near them. Any two fits would agree best on a robot without mass, friction or motors."""
_MIN_EIGENVALUE = 0.01
_TINY = 1e-9


@dataclass(frozen=True)
class Likelihood:
    """A Gaussian likelihood over all parameters, and the posterior that it gives with the prior."""

    space: Space
    mean: Array
    precision: Array
    fitted: bool = False  # Whether it is from a fit to logs, and so a linearization.
    bias: Mapping[str, Array] = field(default_factory=dict)  # As in `Evidence`
    at_least: Array | float = -np.inf  # As in `Evidence`

    @classmethod
    def from_evidence(cls, space: Space, evidence: Evidence) -> "Likelihood":
        """Extend evidence to the whole space. Names that the config has dropped are left out."""
        kept = [index for index, name in enumerate(evidence.names) if name in space.names]
        axes = [space.names.index(evidence.names[index]) for index in kept]
        mean = space.nominal.copy()
        mean[axes] = np.array(evidence.mean)[kept]
        precision = np.zeros((len(space), len(space)))
        if kept:
            precision[np.ix_(axes, axes)] = np.array(evidence.precision)[np.ix_(kept, kept)]
        spans = np.outer(space.span, space.span)
        shifts = np.zeros((len(evidence.bias), len(space)))
        for row, shift in zip(shifts, evidence.bias.values(), strict=True):
            row[axes] = np.take(shift, kept)
        bias = dict(zip(evidence.bias, shifts / space.span, strict=True))
        at_least = np.array([evidence.at_least.get(name, -np.inf) for name in space.names])
        mean, at_least = mean / space.span, at_least / space.span
        return cls(space, mean, precision * spans, evidence.fitted, bias, at_least)

    def with_bias_as_noise(self) -> "Likelihood":
        """Return what it says of the true values, and not of what another fit would give."""
        if not self.bias:
            return self
        shifts = np.array([*self.bias.values()])
        damping = np.eye(len(self.mean)) + self.precision @ shifts.T @ shifts
        precision = _symmetrize(np.linalg.solve(damping, self.precision))
        return replace(self, precision=precision, bias={})

    def bias_difference(self, other: "Likelihood") -> Array:
        """Return the covariance that the biases give the difference of two means."""
        covariance = np.zeros_like(self.precision)
        for name in {**self.bias, **other.bias}:
            shift = self.bias.get(name, 0.0) - other.bias.get(name, 0.0)
            covariance += np.outer(shift, shift)
        return covariance

    @cached_property
    def informed(self) -> Mask:
        """Which parameters it says anything about, if only in combination."""
        return np.diag(self.precision) > LIMITS_PRECISION

    @cached_property
    def posterior_covariance(self) -> Array:
        """The covariance given the priors and the limits, which bound what the data leaves open."""
        return _inverse(self.precision + np.diag(self._prior_precision + LIMITS_PRECISION))

    @cached_property
    def posterior_mean(self) -> Array:
        offset = self.space.nominal / self.space.span - self.mean
        return self.mean + self.posterior_covariance @ (self._prior_precision * offset)

    @cached_property
    def posterior_variance(self) -> Array:
        """Each parameter's variance, which the limits of the others bound, but never its own."""
        return _remove_prior(np.diag(self.posterior_covariance), LIMITS_PRECISION)

    @cached_property
    def own_variance(self) -> Array:
        """Each parameter's variance by the data. A prior helps the others, and not its own."""
        prior = self._prior_precision + LOOSE_LIMITS_PRECISION
        return _remove_prior(np.diag(_inverse(self.precision + np.diag(prior))), prior)

    @cached_property
    def identified(self) -> Mask:
        """Which values the data determines."""
        return self.is_narrow(self.own_variance)

    def is_narrow(self, variance: Array) -> Mask:
        half_width = Z_95 * np.sqrt(variance)
        ends = np.array([self.posterior_mean - half_width, self.posterior_mean + half_width])
        low, high = self.space.to_unit(ends * self.space.span)
        # The first term holds where a limit cuts the interval off, the second on a log scale.
        narrow: Mask = np.maximum(2 * half_width, high - low) <= _MAX_IDENTIFIED_WIDTH
        return narrow

    @cached_property
    def bounded(self) -> Mask:
        """Which values it only bounds from below."""
        return np.asarray(np.isfinite(self.at_least) & ~self.identified)

    def shortfall(self, other: "Likelihood") -> Array:
        """Return by how many standard errors its values lie below the bounds of another."""
        if not np.isfinite(other.at_least).any():
            return np.zeros(len(self.mean))
        gap = np.maximum(other.at_least - self.posterior_mean, 0)
        return np.asarray(
            self.identified * gap / np.sqrt(self.with_bias_as_noise().posterior_variance)
        )

    @cached_property
    def rank(self) -> int:
        """How many independent combinations of parameters it says anything about."""
        normalized, _ = _normalize(self.precision)
        return int(np.sum(np.linalg.eigvalsh(normalized) > _TINY))

    def with_added_variance(self, variance: Array) -> "Likelihood":
        """Return the likelihood with independent noise of this variance on each parameter."""
        damping = np.eye(len(self.mean)) + self.precision * variance
        return replace(self, precision=_symmetrize(np.linalg.solve(damping, self.precision)))

    def regularized_covariance(self, prior_precision: float) -> Array:
        """Return the covariance under one prior for all parameters, in place of the config's."""
        return np.linalg.inv(self.precision + prior_precision * np.eye(len(self.mean)))

    @property
    def _prior_precision(self) -> Array:
        return (self.space.span / self.space.prior) ** 2


def pool_one_robot(space: Space, parts: Sequence[Likelihood]) -> Likelihood:
    """Pool the measurements of one robot, whose fits share the model's error."""
    direct = [part for part in parts if not part.fitted]
    fits = [part for part in parts if part.fitted]
    if not fits:
        return pool(space, direct)
    from_logs = _pool_fits(space, fits)
    if not direct:
        return from_logs
    from_logs = from_logs.with_bias_as_noise()
    # A direct value may take the estimate far along a combination, which is curved, as m · l is.
    mean = pool(space, [from_logs, *direct]).posterior_mean
    scale = np.maximum(np.maximum(np.abs(mean), np.abs(from_logs.mean)), _TINY)
    linearization_error = ~from_logs.identified * (mean - from_logs.mean) ** 2 / scale
    return pool(space, [from_logs.with_added_variance(linearization_error**2), *direct])


def pool(space: Space, parts: Sequence[Likelihood]) -> Likelihood:
    """Multiply independent likelihoods."""
    size = len(space)
    precisions = np.reshape([part.precision for part in parts], (len(parts), size, size))
    means = np.reshape([part.mean for part in parts], (len(parts), size))
    fitted = np.array([part.fitted for part in parts], dtype=bool)
    # The limits' prior sits where the measurements themselves do, so that it biases none of them.
    nominal = space.nominal / space.span
    # A value that a fit leaves open stays where it was, since the others were fitted with it.
    weights = np.diagonal(precisions, axis1=1, axis2=2) + _TINY * (means != nominal)
    center = nominal + (weights * (means - nominal)).sum(axis=0) / (weights.sum(axis=0) + 1e-300)
    gradients = np.einsum("pij,pj->pi", precisions, means - center)
    fit_precision = precisions[fitted].sum(axis=0)
    fit_rank = max((part.rank for part in parts if part.fitted), default=0)
    projection = _identifiable_projection(fit_precision, fit_rank)
    precision = _symmetrize(projection @ fit_precision + precisions[~fitted].sum(axis=0))
    gradient = projection @ gradients[fitted].sum(axis=0) + gradients[~fitted].sum(axis=0)
    covariance = _inverse(precision + LOOSE_LIMITS_PRECISION * np.eye(size))
    if fitted.sum() > 1 and np.abs(covariance @ gradient).max() > _TRUST_RADIUS:
        covariance = _inverse(precision + _TRUST_PRECISION * fitted.sum() * np.eye(size))
    # A bias moves the pooled mean as it does the parts'.
    pulls: dict[str, Array] = {}
    for part in parts:
        for effect, shift in part.bias.items():
            pulls[effect] = pulls.get(effect, 0.0) + part.precision @ shift
    weighing = covariance @ projection
    bias = {effect: weighing @ pull for effect, pull in pulls.items()}
    at_least = reduce(np.maximum, (part.at_least for part in parts), np.full(size, -np.inf))
    mean = center + covariance @ gradient
    return Likelihood(space, mean, precision, bool(fitted.any()), bias, at_least)


def _pool_fits(space: Space, fits: Sequence[Likelihood]) -> Likelihood:
    """Pool fits, of whose error only a part is independent."""
    pooled = pool(space, fits)
    if len(fits) == 1:
        return pooled
    precisions = np.array([fit.precision for fit in fits])
    ridge = np.diag(_TINY * np.diag(pooled.precision) + _TINY)
    # The precision of one typical fit, in each direction that any of them determines.
    typical = (precisions @ _inverse(precisions.sum(axis=0) + ridge) @ precisions).sum(axis=0)
    independent = pooled.precision / (1 - _MODEL_ERROR_SHARE)
    shared = typical / _MODEL_ERROR_SHARE
    precision = independent - independent @ _inverse(independent + shared + ridge) @ independent
    return replace(pooled, precision=_symmetrize(precision))


def _identifiable_projection(precision: Array, min_rank: int) -> Array:
    """Return the projection that drops the directions which fits only seem to determine together.

    Two fits of one combination lie at slightly different places along it. Their tangents cross,
    and the crossing would pass for knowledge of each value.
    """
    normalized, scale = _normalize(precision)
    eigenvalues, eigenvectors = np.linalg.eigh(normalized)
    among_largest = np.arange(len(scale)) >= len(scale) - min_rank
    kept = (eigenvalues > _MIN_EIGENVALUE) | among_largest
    projection: Array = scale[:, None] * (eigenvectors[:, kept] @ eigenvectors[:, kept].T) / scale
    return projection


def _normalize(precision: Array) -> tuple[Array, Array]:
    """Return the matrix scaled to a unit diagonal, and the scale of each axis."""
    scale = np.sqrt(np.maximum(np.diag(precision), _TINY**2))
    return precision / np.outer(scale, scale), scale


def _inverse(precision: Array) -> Array:
    # Normalized first, since one value may be known a billion times as well as another.
    normalized, scale = _normalize(precision)
    return np.linalg.inv(normalized + 1e-14 * np.eye(len(scale))) / np.outer(scale, scale)


def _symmetrize(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def _remove_prior(variance: Array, prior_precision: Array | float) -> Array:
    widened: Array = variance / np.maximum(1 - prior_precision * variance, 1e-6 * variance)
    return widened
