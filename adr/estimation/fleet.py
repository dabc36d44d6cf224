"""Random-effects pooling of the robots of a fleet into one estimate of the hardware."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from adr.core.arrays import Array, Mask
from adr.core.estimate import Z_95, Evidence, HardwareEstimate, OwnPosterior
from adr.core.measurements import Value
from adr.core.parameters import Space
from adr.estimation.combinations import find_combinations
from adr.estimation.likelihood import Likelihood, pool, pool_one_robot

_PREDICTION_LEVEL = 0.99
"""The probability that the next robot lies within the prediction interval. With 95%, half of all
fleets of 20 would have two outside."""
_AT_LIMIT, _NEGLIGIBLE_EXCESS = 1e-9, 0.02  # As shares of the span
_MAX_OWN_POSTERIORS = 16
_MAX_T_FACTOR = 4.0  # Two or three robots would otherwise call for the whole limits.


def evidence_of(value: Value) -> Evidence:
    return Evidence([value.name], [value.value], [[value.stderr**-2]])


def estimate_from(space: Space, *evidence: Evidence) -> HardwareEstimate:
    """Return the estimate that these measurements of one robot give."""
    parts = [Likelihood.from_evidence(space, part) for part in evidence]
    measured = np.isin(space.names, [name for part in evidence for name in part.names])
    return fleet_estimate(space, [pool_one_robot(space, parts)], measured)


def fleet_estimate(space: Space, robots: Sequence[Likelihood], measured: Mask) -> HardwareEstimate:
    rows = [_heterogeneity(robots, axis) for axis in range(len(space))]
    between_variance, observed_variance, robot_count = np.reshape(rows, (-1, 3)).T
    if len(robots) == 1:
        fleet = robots[0]
    else:
        fleet = pool(space, [robot.with_added_variance(between_variance) for robot in robots])
    fleet, robots = fleet.with_bias_as_noise(), [robot.with_bias_as_noise() for robot in robots]
    variance, together = fleet.posterior_variance, fleet.identified
    if len(robots) > 1 and all(robot.fitted for robot in robots):
        # Robots differ in their combinations, whose crossing would pass for knowledge of the parts.
        variance = np.maximum(variance, _averaged([each.posterior_variance for each in robots]))
        together = together & fleet.is_narrow(_averaged([each.own_variance for each in robots]))
    # Robots that differ widely make the mean unsure, but their values are still known.
    is_own = np.any([np.zeros(len(space), bool), *(each.identified for each in robots)], axis=0)
    identified = together | is_own
    mean = _within_limits(fleet)
    combined = [each for each in robots if each.fitted and (each.informed & ~each.identified).any()]
    if len(combined) == len(robots) > 1:
        # Their average keeps a combination better than a crossing.
        is_shared = np.all([robot.informed for robot in robots], axis=0)
        average = np.mean([_within_limits(robot) for robot in robots], axis=0)
        mean = np.where(is_shared & ~is_own, average, mean)
    # A fitted value at a limit may lie anywhere beyond it, unless that limit is 0.
    pressed = fleet.fitted & ((mean == space.lower) | (mean == space.upper)) & (mean != 0)
    identified &= ~pressed
    combinations = [
        combination
        for combination in find_combinations(fleet)
        if not identified[np.isin(space.names, combination.names)].all()
    ]
    combined_names = [name for combination in combinations for name in combination.names]

    dof = np.maximum(robot_count - 1, 1)
    t_factor = stdtrit(dof, (1 + _PREDICTION_LEVEL) / 2) * np.sqrt(1 + 1 / (dof + 1))
    max_deviation = np.minimum(t_factor, _MAX_T_FACTOR) * np.sqrt(observed_variance) * space.span
    stderr = np.sqrt(variance) * space.span
    # A robot that a user has accepted may lie beyond any normal spread.
    reaches = [
        robot.identified
        * (
            np.abs(robot.posterior_mean - fleet.posterior_mean)
            - Z_95 * np.sqrt(robot.posterior_variance)
        )
        for robot in robots
    ]
    max_deviation = np.max([max_deviation, *(reach * space.span for reach in reaches)], axis=0)
    excludes_nominal = fleet.informed & (np.abs(mean - space.nominal) > Z_95 * stderr)
    excludes_nominal |= pressed & (mean != space.nominal)
    robot_covariance = fleet.posterior_covariance + np.diag(between_variance)
    half_width = np.hypot(Z_95 * stderr, max_deviation)
    # One robot that may be anywhere above a bound leaves the fleet so too.
    bounds = (np.where(robot.bounded, robot.at_least * space.span, np.inf) for robot in robots)
    at_least = np.min([np.full(len(space), np.inf), *bounds], axis=0)
    bounded = np.isfinite(at_least)
    at_least = np.minimum(at_least, np.where(identified, mean - half_width, np.inf))
    at_least = np.where(bounded, np.clip(at_least, space.lower, space.upper), -np.inf)
    constrained = identified | np.isin(space.names, combined_names) | excludes_nominal
    return HardwareEstimate(
        mean=np.maximum(mean, at_least),
        stderr=stderr,
        spread=np.sqrt(between_variance) * space.span,
        half_width=half_width,
        robot_covariance=robot_covariance * np.outer(space.span, space.span),
        measured=measured,
        identified=identified & ~bounded,
        constrained=constrained & ~bounded,
        combinations=combinations,
        at_least=at_least,
        own_posteriors=[*map(_own_posterior, combined[-_MAX_OWN_POSTERIORS:])],
    )


def _own_posterior(robot: Likelihood) -> OwnPosterior:
    informed, span = robot.informed, robot.space.span
    covariance = robot.posterior_covariance * np.outer(span, span)
    return OwnPosterior(
        informed, _within_limits(robot)[informed], covariance[np.ix_(informed, informed)]
    )


def _averaged(variances: Sequence[Array]) -> Array:
    return np.asarray(1 / np.sum(1 / np.array(variances), axis=0))


def _within_limits(likelihood: Likelihood) -> Array:
    """Return the mean in SI units. Where a limit stops one value, those tied to it make up."""
    space, mean = likelihood.space, likelihood.posterior_mean
    low, high = space.lower / space.span, space.upper / space.span
    covariance, stopped = likelihood.posterior_covariance, np.zeros(len(mean), bool)
    while likelihood.fitted:
        beyond = np.abs(mean - np.clip(mean, low, high)) > _NEGLIGIBLE_EXCESS
        if not beyond.any():
            break
        stopped |= beyond
        excess = (np.clip(mean, low, high) - mean)[stopped]
        pull = np.linalg.solve(covariance[np.ix_(stopped, stopped)], excess)
        mean = np.where(stopped, np.clip(mean, low, high), mean + covariance[:, stopped] @ pull)
    inside = np.where(mean > high - _AT_LIMIT, space.upper, mean * space.span)
    return np.where(mean < low + _AT_LIMIT, space.lower, inside)


def _heterogeneity(robots: Sequence[Likelihood], axis: int) -> tuple[float, float, int]:
    """Return one parameter's variance between robots, that of their estimates, and their number.

    The first is DerSimonian and Laird's. The second still holds the estimates' own errors, and so
    is safe to cover where those hide the first.
    """
    estimates = [
        (robot.posterior_mean[axis], robot.posterior_variance[axis])
        for robot in robots
        if robot.identified[axis]
    ]
    # For a value that is known only in combination, each fit took the one nearest to the nominal.
    estimates = estimates or [
        (robot.posterior_mean[axis], 1 / robot.precision[axis, axis])
        for robot in robots
        if robot.informed[axis]
    ]
    if len(estimates) < 2:
        return 0.0, 0.0, len(estimates)
    means, variances = np.transpose(estimates)
    between = max(_excess_variance(means, 1 / variances, len(estimates) - 1), 0)
    return between, _excess_variance(means, 1 / (variances + between), 0), len(estimates)


def _excess_variance(means: Array, weights: Array, expected_q: int) -> float:
    """Return the variance that accounts for Cochran's Q, as far as that exceeds `expected_q`."""
    q = weights @ (means - np.average(means, weights=weights)) ** 2
    # Summed over pairs of robots, which survives one weight dwarfing the rest.
    normalizer = 2 * weights[1:] @ np.cumsum(weights)[:-1] / weights.sum()
    return float((q - expected_q) / normalizer)
