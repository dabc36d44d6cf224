"""Combines the evidence of all measurements into one estimate of the hardware.

The algebra is in units of each parameter's span, which keeps the matrices well conditioned.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adr.arrays import Array, Mask
from adr.measurements import Z_95, Belief, Evidence, Value
from adr.parameters import Space

_WIDEST_IDENTIFIED = 0.5
"""A 95% interval that spans more of the limits than this determines nothing."""
_PRIOR_PRECISION = Z_95**2
"""All that is known beforehand: a value lies within one span of any point inside the limits."""


@dataclass(frozen=True)
class _Likelihood:
    mean: Array
    precision: Array

    @property
    def covariance(self) -> Array:
        """A parameter's limits bound those confounded with it, but never its own interval."""
        posterior = np.linalg.inv(self.precision + _PRIOR_PRECISION * np.eye(len(self.mean)))
        from_data = np.maximum(1 - _PRIOR_PRECISION * np.diag(posterior), 1e-6)
        covariance: Array = posterior / np.sqrt(np.outer(from_data, from_data))
        return covariance

    def identified(self, space: Space) -> Mask:
        reach = Z_95 * np.sqrt(np.diag(self.covariance))
        low, high = space.to_unit(
            np.array([self.mean - reach, self.mean + reach]) * (space.upper - space.lower)
        )
        # The first term holds where a limit cuts the interval off, the second on a log scale.
        narrow: Mask = np.maximum(2 * reach, high - low) <= _WIDEST_IDENTIFIED
        return narrow

    def blurred(self, variance: Array) -> "_Likelihood":
        """Add independent variance to each parameter."""
        damping = np.eye(len(self.mean)) + self.precision * variance
        return _Likelihood(self.mean, np.linalg.solve(damping, self.precision))


def evidence_of(value: Value) -> Evidence:
    return Evidence([value.name], [value.value], [[value.stderr**-2]])


def combine(space: Space, by_robot: Mapping[str, Sequence[Evidence]]) -> Belief:
    """Pool each robot's evidence, then the robots, allowing for how much they differ."""
    span = space.upper - space.lower
    nominal = space.nominal / span
    robots = [
        _pool(nominal, [_likelihood(space, each) for each in evidence])
        for evidence in by_robot.values()
    ]
    between = _variance_between(robots, space)
    fleet = _pool(nominal, [robot.blurred(between) for robot in robots])
    named = {name for evidence in by_robot.values() for each in evidence for name in each.names}
    return Belief(
        mean=np.clip(fleet.mean * span, space.lower, space.upper),
        covariance=fleet.covariance * np.outer(span, span),
        spread=np.sqrt(between) * span,
        measured=np.array([name in named for name in space.names], dtype=bool),
        # Robots that differ widely make the mean unsure, but their values are still known.
        identified=np.any([each.identified(space) for each in [*robots, fleet]], axis=0),
    )


def _likelihood(space: Space, evidence: Evidence) -> _Likelihood:
    """Spread evidence over the whole space. Names that the config has dropped are left out."""
    known = [index for index, name in enumerate(evidence.names) if name in space.names]
    axes = [space.names.index(evidence.names[index]) for index in known]
    mean, precision = space.nominal.copy(), np.zeros((len(space), len(space)))
    mean[axes] = np.array(evidence.mean)[known]
    precision[np.ix_(axes, axes)] = np.array(evidence.precision)[np.ix_(known, known)]
    span = space.upper - space.lower
    return _Likelihood(mean / span, precision * np.outer(span, span))


def _pool(nominal: Array, parts: Sequence[_Likelihood]) -> _Likelihood:
    size = len(nominal)
    precision = sum((part.precision for part in parts), start=np.zeros((size, size)))
    # The prior sits where the measurements themselves do, so that it biases none of them.
    offset = sum(np.diag(part.precision) * (part.mean - nominal) for part in parts)
    center = nominal + offset / np.maximum(np.diag(precision), 1e-300)
    pull = sum((part.precision @ (part.mean - center) for part in parts), start=np.zeros(size))
    shift = np.linalg.solve(precision + _PRIOR_PRECISION * np.eye(size), pull)
    return _Likelihood(center + shift, precision)


def _variance_between(robots: Sequence[_Likelihood], space: Space) -> Array:
    """Estimate each parameter's variance between robots, by DerSimonian and Laird's method."""
    means = np.array([robot.mean for robot in robots])
    precisions = np.array([robot.identified(space) / np.diag(robot.covariance) for robot in robots])
    variance = np.zeros(len(space))
    for axis, (mean, weight) in enumerate(zip(means.T, precisions.T, strict=True)):
        if (informed := np.count_nonzero(weight)) >= 2:
            excess = weight @ (mean - np.average(mean, weights=weight)) ** 2 - (informed - 1)
            # Summed over pairs of robots, which survives one weight dwarfing the rest.
            pairs = 2 * weight[1:] @ np.cumsum(weight)[:-1] / weight.sum()
            variance[axis] = max(excess / pairs, 0)
    return variance
