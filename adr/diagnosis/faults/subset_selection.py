"""Selects the few candidates that would explain the errors, if the errors were linear in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from adr.core.arrays import Array, Mask

_BEAM_WIDTH = 4
_MAX_CHOSEN = 16
_REWEIGHTINGS = 3
_RIDGE = 1e-3  # In unit coordinates. Keeps a candidate without effect at its nominal value.

by_score = attrgetter("score")


@dataclass(frozen=True)
class Proposal:
    """A subset of the candidates, with their values and its score. Lower is better."""

    chosen: frozenset[int]
    point: Array  # In unit coordinates. What is not chosen is at its nominal value.
    score: float


@dataclass(frozen=True)
class Scoring:
    """The score: the windows' mean log squared error, plus a penalty for each chosen candidate.

    The logarithm needs no scale, and lets a disturbed window hardly count.
    """

    nominal: Array
    penalties: Array
    floors: Array  # For each window, the squared error that even a faithful simulation may have.

    def score(self, chosen: frozenset[int], squares: Array) -> float:
        fit = np.mean(np.log(np.maximum(squares, 0) + self.floors))
        return float(fit + self.penalties[list(chosen)].sum())


class LinearModel:
    """Each window's residuals as a linear function of the candidates, near one point."""

    def __init__(
        self, scoring: Scoring, point: Array, residuals: Sequence[Array], jacobians: Sequence[Array]
    ) -> None:
        """Take each window's residuals at `point`, and its Jacobian as (candidates, residuals)."""
        self._scoring = scoring
        terms = []
        for residual, jacobian in zip(residuals, jacobians, strict=True):
            at_nominal = residual + (scoring.nominal - point) @ jacobian
            terms.append((at_nominal @ at_nominal, jacobian @ at_nominal, jacobian @ jacobian.T))
        self._squares, self._gradients, self._hessians = map(np.array, zip(*terms, strict=True))

    def select(self, allowed: Mask, kept: frozenset[int] = frozenset()) -> Proposal:
        """Add candidates to those `kept` for as long as that pays, by beam search."""
        best = self.solve(kept)
        beam = [best]
        additions = np.flatnonzero(allowed).tolist()
        while beam and len(beam[0].chosen) < min(_MAX_CHOSEN, len(best.chosen) + 2):
            subsets = {proposal.chosen | {index} for proposal in beam for index in additions}
            larger = [subset for subset in subsets if len(subset) > len(beam[0].chosen)]
            beam = sorted(map(self.solve, larger), key=by_score)[:_BEAM_WIDTH]
            best = min([best, *beam], key=by_score)
        return best

    def solve(self, chosen: frozenset[int]) -> Proposal:
        """Fit these candidates within their limits, by iteratively reweighted least squares."""
        free = sorted(chosen)
        gradients = self._gradients[:, free]
        hessians = self._hessians[:, free][:, :, free]
        nominal = self._scoring.nominal[free]
        squares = self._squares
        point = self._scoring.nominal.copy()
        for _ in range(_REWEIGHTINGS if free else 0):
            weights = 1 / (np.maximum(squares, 0) + self._scoring.floors) / len(squares)
            hessian = np.einsum("w,wij->ij", weights, hessians) + _RIDGE * np.eye(len(free))
            change = _minimize_in_box(hessian, weights @ gradients, -nominal, 1 - nominal)
            squares = self._squares + (2 * gradients + hessians @ change) @ change
            point[free] = nominal + change
        return Proposal(chosen, point, self._scoring.score(chosen, squares))


def _minimize_in_box(hessian: Array, gradient: Array, low: Array, high: Array) -> Array:
    """Minimize a quadratic. What crosses a bound is held there, which is quick and nearly right."""
    unbounded = np.linalg.solve(hessian, -gradient)
    change = np.clip(unbounded, low, high)
    free = change == unbounded
    if free.any() and not free.all():
        free_gradient = gradient[free] + hessian[free][:, ~free] @ change[~free]
        change[free] = np.linalg.solve(hessian[free][:, free], -free_gradient)
    return np.asarray(np.clip(change, low, high))
