"""The algebra of evidence, in units of each parameter's span, which keeps it well conditioned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.estimate import Z_95, Evidence
from adr.core.parameters import Space

LIMITS = Z_95**2
"""The precision of all that is known beforehand: a value lies within one span of any other."""
_WIDEST_IDENTIFIED = 0.5
"""A 95% interval that spans more of the limits than this determines nothing."""
LOOSE_LIMITS = LIMITS / 4**2
"""Limits are guesses, so a value is not identified just because another's are somewhat narrow."""
_SHARED_ERROR = 0.2
"""Of a fit's variance: the part that is the model's own, and that more logs do not average out."""
_MIN_NEW_DIRECTION = 0.01
_TINY = 1e-9


@dataclass(frozen=True)
class Likelihood:
    space: Space
    mean: Array
    precision: Array
    fitted: bool = False
    """Whether it comes from logs, and so is the linear picture of something curved."""

    @classmethod
    def of(cls, space: Space, evidence: Evidence) -> "Likelihood":
        """Spread evidence over the whole space. Names that the config has dropped are left out."""
        known = [index for index, name in enumerate(evidence.names) if name in space.names]
        axes = [space.names.index(evidence.names[index]) for index in known]
        mean, precision = space.nominal.copy(), np.zeros((len(space), len(space)))
        mean[axes] = np.array(evidence.mean)[known]
        if known:
            precision[np.ix_(axes, axes)] = np.array(evidence.precision)[np.ix_(known, known)]
        spans = np.outer(space.span, space.span)
        return cls(space, mean / space.span, precision * spans, evidence.fitted)

    @cached_property
    def informed(self) -> Mask:
        """Which parameters it says anything about, if only in combination."""
        informed: Mask = np.diag(self.precision) > LIMITS
        return informed

    @cached_property
    def covariance(self) -> Array:
        """With the priors and the limits, which bound what the data leaves open."""
        return _inverse(self.precision + np.diag(self._priors + LIMITS))

    @cached_property
    def value(self) -> Array:
        """The mean, with the priors."""
        offset = self.space.nominal / self.space.span - self.mean
        value: Array = self.mean + self.covariance @ (self._priors * offset)
        return value

    @cached_property
    def variance(self) -> Array:
        """A parameter's limits bound those confounded with it, but never its own interval."""
        return _without(np.diag(self.covariance), LIMITS)

    @cached_property
    def identified(self) -> Mask:
        """Which values the data determines. A prior helps the others, and not its own."""
        beforehand = self._priors + LOOSE_LIMITS
        variance = _without(np.diag(_inverse(self.precision + np.diag(beforehand))), beforehand)
        reach = Z_95 * np.sqrt(variance)
        ends = np.array([self.value - reach, self.value + reach])
        low, high = self.space.to_unit(ends * self.space.span)
        # The first term holds where a limit cuts the interval off, the second on a log scale.
        narrow: Mask = np.maximum(2 * reach, high - low) <= _WIDEST_IDENTIFIED
        return narrow

    @cached_property
    def rank(self) -> int:
        return int(np.sum(np.linalg.eigvalsh(_correlations(self.precision)[0]) > _TINY))

    def blurred(self, variance: Array) -> "Likelihood":
        """Add independent variance to each parameter."""
        damping = np.eye(len(self.mean)) + self.precision * variance
        precision = np.linalg.solve(damping, self.precision)
        return replace(self, precision=(precision + precision.T) / 2)

    @property
    def _priors(self) -> Array:
        priors: Array = (self.space.span / self.space.prior) ** 2
        return priors


def of_one_robot(space: Space, parts: Sequence[Likelihood]) -> Likelihood:
    """Pool a robot's measurements."""
    direct = [part for part in parts if not part.fitted]
    if not (fits := [part for part in parts if part.fitted]):
        return pool(space, direct)
    logs = _sharing_errors(pool(space, fits), fits)
    if not direct:
        return logs
    # A bench value may take the estimate far along a combination, which is curved, as m · l is.
    value = pool(space, [logs, *direct]).value
    size = np.maximum(np.maximum(np.abs(value), np.abs(logs.mean)), _TINY)
    bend = ~logs.identified * (value - logs.mean) ** 2 / size
    return pool(space, [logs.blurred(bend**2), *direct])


def pool(space: Space, parts: Sequence[Likelihood]) -> Likelihood:
    """Multiply independent likelihoods."""
    size, nominal = len(space), space.nominal / space.span
    precisions = np.reshape([part.precision for part in parts], (len(parts), size, size))
    means = np.reshape([part.mean for part in parts], (len(parts), size))
    fitted = np.array([part.fitted for part in parts], dtype=bool)
    # The limits' prior sits where the measurements themselves do, so that it biases none of them.
    weights = np.diagonal(precisions, axis1=1, axis2=2)
    center = nominal + (weights * (means - nominal)).sum(axis=0) / (weights.sum(axis=0) + 1e-300)
    pulls = np.einsum("pij,pj->pi", precisions, means - center)
    rank = max((part.rank for part in parts if part.fitted), default=0)
    keep = _real_directions(precisions[fitted].sum(axis=0), rank)
    precision = keep @ precisions[fitted].sum(axis=0) + precisions[~fitted].sum(axis=0)
    pull = keep @ pulls[fitted].sum(axis=0) + pulls[~fitted].sum(axis=0)
    precision = (precision + precision.T) / 2
    shift = _inverse(precision + LOOSE_LIMITS * np.eye(size)) @ pull
    return Likelihood(space, center + shift, precision, bool(fitted.any()))


def _real_directions(precision: Array, rank: int) -> Array:
    """Return the projection that drops what fits only seem to determine together.

    Two fits of one combination lie at slightly different places along it. Their tangents cross,
    and the crossing would pass for knowledge of each value.
    """
    correlations, size = _correlations(precision)
    strengths, directions = np.linalg.eigh(correlations)
    real = (strengths > _MIN_NEW_DIRECTION) | (np.arange(len(size)) >= len(size) - rank)
    projection: Array = size[:, None] * (directions[:, real] @ directions[:, real].T) / size
    return projection


def _sharing_errors(pooled: Likelihood, fits: Sequence[Likelihood]) -> Likelihood:
    if len(fits) == 1:
        return pooled
    precisions = np.array([fit.precision for fit in fits])
    ridge = np.diag(_TINY * np.diag(pooled.precision) + _TINY)
    # What one typical fit knows, in each direction that any of them knows.
    single = (precisions @ _inverse(precisions.sum(axis=0) + ridge) @ precisions).sum(axis=0)
    own, shared = pooled.precision / (1 - _SHARED_ERROR), single / _SHARED_ERROR
    precision = own - own @ _inverse(own + shared + ridge) @ own
    return replace(pooled, precision=(precision + precision.T) / 2)


def _correlations(precision: Array) -> tuple[Array, Array]:
    size = np.sqrt(np.maximum(np.diag(precision), _TINY**2))
    return precision / np.outer(size, size), size


def _inverse(precision: Array) -> Array:
    """Scaled first, since one value may be known a billion times as well as another."""
    correlations, size = _correlations(precision)
    inverse: Array = np.linalg.inv(correlations + 1e-14 * np.eye(len(size))) / np.outer(size, size)
    return inverse


def _without(variance: Array, prior: Array | float) -> Array:
    widened: Array = variance / np.maximum(1 - prior * variance, 1e-6 * variance)
    return widened
