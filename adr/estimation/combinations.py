"""Names the combinations that the data determines, where it leaves their parts open."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Z_95, Combination
from adr.estimation.likelihood import LOOSE_LIMITS, Likelihood

_WIDEST = 0.25
"""Of a determined combination's 95% interval, as a share of its parts' limits."""
_MIN_TERM = 0.1
_MIN_NEWS = 0.2
"""The share of a combination's variance that those named before it must leave."""
_MAX_TERMS, _MAX_TRIES = 4, 2000
_PRODUCTS = {
    (1, 1): "{} × {}",
    (1, -1): "{} / {}",
    (1, 2): "{} × {}²",
    (2, 1): "{}² × {}",
}


@dataclass(frozen=True)
class _Candidate:
    axes: list[int]
    direction: Array
    """Of length 1, over all parameters."""
    powers: tuple[int, int] | None = None


def combinations(likelihood: Likelihood) -> list[Combination]:
    """Any mix of known combinations is known too, so take those that are easiest to read."""
    axes = np.flatnonzero(likelihood.informed & ~likelihood.identified).tolist()
    if len(axes) < 2:
        return []
    covariance = np.linalg.inv(likelihood.precision + LOOSE_LIMITS * np.eye(len(likelihood.mean)))
    most = (_WIDEST / 2 / Z_95) ** 2
    count = np.sum(np.linalg.eigvalsh(covariance[np.ix_(axes, axes)]) <= most)
    left, found = covariance, list[Combination]()
    for candidate in _candidates(axes, likelihood.value, covariance):
        if len(found) == count:
            break
        direction = candidate.direction
        variance, new = direction @ covariance @ direction, direction @ left @ direction
        if variance <= most and new > _MIN_NEWS * variance:
            found.append(_combination(likelihood, candidate, float(np.sqrt(variance))))
            left = left - np.outer(left @ direction, left @ direction) / new
    return found


def _candidates(axes: list[int], value: Array, covariance: Array) -> Iterator[_Candidate]:
    """Yield products of two, then the best known sum of each two, three and four, then of all."""

    def candidate(some: list[int], weights: Array, powers: tuple[int, int] | None) -> _Candidate:
        direction = np.zeros(len(value))
        direction[some] = weights / np.linalg.norm(weights)
        return _Candidate(some, direction, powers)

    def best_first(candidates: Iterator[_Candidate]) -> list[_Candidate]:
        balanced = (c for c in candidates if np.abs(c.direction[c.axes]).min() > _MIN_TERM)
        return sorted(balanced, key=lambda each: each.direction @ covariance @ each.direction)

    def groups(size: int) -> Iterator[list[int]]:
        return map(list, itertools.islice(itertools.combinations(axes, size), _MAX_TRIES))

    yield from best_first(
        candidate(pair, powers / value[pair], powers)
        for pair in groups(2)
        for powers in _PRODUCTS
        if np.abs(value[pair]).min() > _MIN_TERM
    )
    for size in range(2, _MAX_TERMS + 1):
        yield from best_first(
            candidate(some, np.linalg.eigh(covariance[np.ix_(some, some)])[1][:, 0], None)
            for some in groups(size)
        )
    for weights in np.linalg.eigh(covariance[np.ix_(axes, axes)])[1].T:
        terms = np.abs(weights) > _MIN_TERM / 10
        yield candidate(np.compress(terms, axes).tolist(), weights[terms], None)


def _combination(likelihood: Likelihood, candidate: _Candidate, std: float) -> Combination:
    space, axes, powers = likelihood.space, candidate.axes, candidate.powers
    names, values = [space.names[axis] for axis in axes], (likelihood.value * space.span)[axes]
    weights = (candidate.direction / space.span)[axes]
    if powers is not None:
        formula, value = _PRODUCTS[powers].format(*names), float(np.prod(values**powers))
        std *= float(abs(value * powers[0] / (weights[0] * values[0])))
    else:
        std, weights = std / float(abs(weights[0])), weights / weights[0]
        terms = zip(names[1:], weights[1:].tolist(), strict=True)
        formula = names[0] + "".join(f" {'+−'[w < 0]} {abs(w):.3g} × {name}" for name, w in terms)
        value = float(weights @ values)
    return Combination(formula, names, value, value - Z_95 * std, value + Z_95 * std)
