"""Combines what is known of each robot into one estimate of the hardware."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from adr.core.arrays import Array, Mask
from adr.core.estimate import Z_95, Evidence, HardwareEstimate
from adr.core.measurements import Value
from adr.core.parameters import Space
from adr.estimation.combinations import combinations
from adr.estimation.likelihood import Likelihood, of_one_robot, pool

_NEXT_ROBOT = 0.99
"""The chance that the next robot lies within the reach. With 95%, half of all fleets of 20 would
have two outside."""
_MAX_SPREADS = 4.0
"""Two or three robots say next to nothing of the spread, and would call for the whole limits."""


def evidence_of(value: Value) -> Evidence:
    return Evidence([value.name], [value.value], [[value.stderr**-2]])


def estimate_from(space: Space, *evidence: Evidence) -> HardwareEstimate:
    """Return the estimate that these measurements of one robot give."""
    parts = [Likelihood.of(space, each) for each in evidence]
    named = np.isin(space.names, [name for each in evidence for name in each.names])
    return fleet_estimate(space, [of_one_robot(space, parts)], named)


def fleet_estimate(space: Space, robots: Sequence[Likelihood], measured: Mask) -> HardwareEstimate:
    """Pool the robots, allowing for how much they differ."""
    between, scatter, counts = np.reshape(
        [_differences(robots, axis) for axis in range(len(space))], (-1, 3)
    ).T
    fleet = robots[0] if len(robots) == 1 else pool(space, [r.blurred(between) for r in robots])
    # Robots that differ widely make the mean unsure, but their values are still known.
    identified = np.any([each.identified for each in [*robots, fleet]], axis=0)
    known = [
        each for each in combinations(fleet) if not identified[_named(space, each.names)].all()
    ]
    freedom = np.maximum(counts - 1, 1)
    spreads = stdtrit(freedom, (1 + _NEXT_ROBOT) / 2) * np.sqrt(1 + 1 / (freedom + 1))
    stderr = np.sqrt(fleet.variance) * space.span
    apart = np.minimum(spreads, _MAX_SPREADS) * np.sqrt(scatter) * space.span
    return HardwareEstimate(
        mean=np.clip(fleet.value * space.span, space.lower, space.upper),
        stderr=stderr,
        spread=np.sqrt(between) * space.span,
        reach=np.hypot(Z_95 * stderr, apart),
        robot_covariance=(fleet.covariance + np.diag(between)) * np.outer(space.span, space.span),
        measured=measured,
        identified=identified,
        located=identified | _named(space, [name for each in known for name in each.names]),
        combinations=known,
    )


def _named(space: Space, names: Sequence[str]) -> Mask:
    return np.isin(space.names, names)


def _differences(robots: Sequence[Likelihood], axis: int) -> Array:
    """Return one parameter's variance between robots, that of their estimates, and their number.

    The first is DerSimonian and Laird's. The second still holds the estimates' own errors, and so
    is safe to cover where those hide the first.
    """
    known = [(each.value[axis], each.variance[axis]) for each in robots if each.identified[axis]]
    # Of a value that is known only in combination, each fit took the one nearest to the nominal.
    known = known or [
        (each.value[axis], 1 / each.precision[axis, axis]) for each in robots if each.informed[axis]
    ]
    if len(known) < 2:
        return np.array([0.0, 0.0, len(known)])
    mean, variance = np.transpose(known)
    weight = 1 / variance
    between = max(_excess(mean, weight, len(known) - 1), 0)
    return np.array([between, _excess(mean, 1 / (variance + between), 0), len(known)])


def _excess(mean: Array, weight: Array, expected: int) -> float:
    squares = weight @ (mean - np.average(mean, weights=weight)) ** 2
    # Summed over pairs of robots, which survives one weight dwarfing the rest.
    pairs = 2 * weight[1:] @ np.cumsum(weight)[:-1] / weight.sum()
    return float((squares - expected) / pairs)
