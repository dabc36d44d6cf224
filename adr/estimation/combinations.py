"""Finds the identifiable combinations of parameters that are not identifiable one by one."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Z_95, Combination
from adr.estimation.likelihood import LOOSE_LIMITS_PRECISION, Likelihood

_MAX_VARIANCE = (0.25 / 2 / Z_95) ** 2
"""An identified combination's 95% interval spans at most a quarter of its parts' limits."""
_MIN_UNEXPLAINED = 0.2  # The share of a combination's variance that earlier ones must leave.
_MIN_WEIGHT = 0.1
_MAX_TERMS = 4
_MAX_SUBSETS = 2000
_PRODUCT_FORMULAS = {(1, 1): "{} × {}", (1, -1): "{} / {}", (1, 2): "{} × {}²", (2, 1): "{}² × {}"}


@dataclass(frozen=True)
class _Candidate:
    """A weighted sum of the parameters at `axes`, or their product with these `powers`."""

    axes: list[int]
    direction: Array  # Its gradient over all parameters, of length 1.
    powers: tuple[int, int] | None


def find_combinations(likelihood: Likelihood) -> list[Combination]:
    """Return the identified combinations. Any mix of them is one too, so these are the simplest."""
    axes = np.flatnonzero(likelihood.informed & ~likelihood.identified).tolist()
    if len(axes) < 2:
        return []
    covariance = likelihood.regularized_covariance(LOOSE_LIMITS_PRECISION)
    count = np.sum(np.linalg.eigvalsh(covariance[np.ix_(axes, axes)]) <= _MAX_VARIANCE)
    conditional = covariance  # Given the combinations found so far.
    combinations: list[Combination] = []
    for candidate in _candidates(axes, likelihood.posterior_mean, covariance):
        if len(combinations) == count:
            break
        direction = candidate.direction
        variance = direction @ covariance @ direction
        unexplained = direction @ conditional @ direction
        if variance <= _MAX_VARIANCE and unexplained > _MIN_UNEXPLAINED * variance:
            combinations.append(_describe(likelihood, candidate, float(np.sqrt(variance))))
            cross_covariance = conditional @ direction
            conditional = conditional - np.outer(cross_covariance, cross_covariance) / unexplained
    return combinations


def _candidates(axes: list[int], mean: Array, covariance: Array) -> Iterator[_Candidate]:
    """Yield products of two, then the best known sum of each two, three and four, then of all."""

    def make(subset: list[int], weights: Array, powers: tuple[int, int] | None) -> _Candidate:
        direction = np.zeros(len(mean))
        direction[subset] = weights / np.linalg.norm(weights)
        return _Candidate(subset, direction, powers)

    def is_balanced(candidate: _Candidate) -> bool:
        return bool(np.abs(candidate.direction[candidate.axes]).min() > _MIN_WEIGHT)

    def variance(candidate: _Candidate) -> float:
        return float(candidate.direction @ covariance @ candidate.direction)

    def subsets(size: int) -> Iterator[list[int]]:
        return map(list, itertools.islice(itertools.combinations(axes, size), _MAX_SUBSETS))

    def principal_axes(subset: list[int]) -> Array:
        return np.linalg.eigh(covariance[np.ix_(subset, subset)]).eigenvectors.T

    products = (
        make(pair, powers / mean[pair], powers)
        for pair in subsets(2)
        for powers in _PRODUCT_FORMULAS
        if np.abs(mean[pair]).min() > _MIN_WEIGHT
    )
    yield from sorted(filter(is_balanced, products), key=variance)
    for size in range(2, _MAX_TERMS + 1):
        sums = (make(subset, principal_axes(subset)[0], None) for subset in subsets(size))
        yield from sorted(filter(is_balanced, sums), key=variance)
    for weights in principal_axes(axes):
        terms = np.abs(weights) > _MIN_WEIGHT / 10
        yield make(np.compress(terms, axes).tolist(), weights[terms], None)


def _describe(likelihood: Likelihood, candidate: _Candidate, std: float) -> Combination:
    """Return a candidate's formula, and its value and 95% interval in SI units."""
    space, axes, powers = likelihood.space, candidate.axes, candidate.powers
    names = [space.names[axis] for axis in axes]
    values = (likelihood.posterior_mean * space.span)[axes]
    weights = (candidate.direction / space.span)[axes]
    if powers is not None:
        formula = _PRODUCT_FORMULAS[powers].format(*names)
        value = float(np.prod(values**powers))
        std *= float(abs(value * powers[0] / (weights[0] * values[0])))
    else:
        std /= float(abs(weights[0]))
        weights = weights / weights[0]
        formula = names[0]
        for name, weight in zip(names[1:], weights[1:], strict=True):
            formula += f" {'−' if weight < 0 else '+'} {abs(weight):.3g} × {name}"
        value = float(weights @ values)
    return Combination(formula, names, value, value - Z_95 * std, value + Z_95 * std)
