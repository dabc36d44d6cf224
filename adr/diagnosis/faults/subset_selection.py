"""Selects the few candidates that would explain the errors, if the errors were linear in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from adr.core.arrays import Array, Mask

_BEAM_WIDTH = 4
_MAX_CHOSEN = 16
_ADDITIONS = 8  # How many of the most promising are fitted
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
        """Take each window's residuals at `point`, and its Jacobian as (residuals, candidates)."""
        self._scoring = scoring
        at_nominal = [
            residual + jacobian @ (scoring.nominal - point)
            for residual, jacobian in zip(residuals, jacobians, strict=True)
        ]
        self._squares = np.array([residual @ residual for residual in at_nominal])
        self._gradients = np.array([*map(np.matmul, at_nominal, jacobians)])
        self._hessians = np.array([jacobian.T @ jacobian for jacobian in jacobians])

    def select(self, allowed: Mask, kept: frozenset[int] = frozenset()) -> Proposal:
        """Add candidates to those `kept` for as long as that pays, by beam search."""
        best = self.solve(kept)
        beam = [best]
        while beam and len(beam[0].chosen) < min(_MAX_CHOSEN, len(best.chosen) + 2):
            larger = {
                new.chosen: new for old in beam for new in self.additions(old.chosen, allowed)
            }
            beam = sorted(larger.values(), key=by_score)[:_BEAM_WIDTH]
            best = min([best, *beam], key=by_score)
        return best

    def additions(self, chosen: frozenset[int], allowed: Mask) -> list[Proposal]:
        """Return the best proposals with one more candidate, in order."""
        free, nominal = sorted(chosen), self._scoring.nominal
        rows = self._hessians[:, free]
        change = (self.solve(chosen).point - nominal)[free]
        gradients = self._gradients + change @ rows
        squares = self._squares + (self._gradients + gradients)[:, free] @ change
        # One step for each candidate at once, with the chosen ones following it
        weights = 1 / (np.maximum(squares, 0) + self._scoring.floors) / len(squares)
        across = np.tensordot(weights, rows, 1)
        following = np.linalg.solve(across[:, free] + _RIDGE * np.eye(len(free)), across)
        diagonal = weights @ np.diagonal(self._hessians, axis1=1, axis2=2)
        curvature = diagonal - np.sum(across * following, axis=0) + _RIDGE
        slope = weights @ gradients
        step = np.clip(-slope / curvature, -nominal, 1 - nominal)
        scores = (2 * slope + curvature * step) * step + self._scoring.penalties
        order = [index for index in np.argsort(scores).tolist() if allowed[index]]
        promising = [index for index in order if index not in chosen][:_ADDITIONS]
        return sorted((self.solve(chosen | {index}) for index in promising), key=by_score)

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
