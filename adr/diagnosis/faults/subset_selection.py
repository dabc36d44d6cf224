"""Which few suspects would explain the errors, if the errors were linear in them.

A *score* is the mean over the windows of the logarithm of the squared error, plus a price for each
suspect that is changed. The logarithm needs no scale, and a disturbed window hardly counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Mask

_BEAM, _MAX_SUSPECTS = 4, 16
_REWEIGHTINGS = 3
_RIDGE = 1e-3
"""In unit coordinates: keeps a suspect without effect at its nominal value."""


@dataclass(frozen=True)
class Guess:
    chosen: frozenset[int]
    point: Array
    """In unit coordinates. What is not chosen is at its nominal value."""
    score: float


@dataclass(frozen=True)
class Scoring:
    nominal: Array
    prices: Array
    floors: Array
    """For each window, the squared error that even a faithful simulation may have."""

    def score(self, chosen: frozenset[int], squares: Array) -> float:
        fit = np.mean(np.log(np.maximum(squares, 0) + self.floors))
        return float(fit + self.prices[list(chosen)].sum())


class Linear:
    """The errors near one point."""

    def __init__(
        self, scoring: Scoring, point: Array, errors: Sequence[Array], slopes: Sequence[Array]
    ) -> None:
        """Each window has its errors, and their slopes shaped (suspects, errors)."""
        self._scoring = scoring
        back = [e + (scoring.nominal - point) @ s for e, s in zip(errors, slopes, strict=True)]
        # From here on, all is measured from the nominal values.
        self._squares = np.array([error @ error for error in back])
        self._gradients = np.array([s @ e for e, s in zip(back, slopes, strict=True)])
        self._curvatures = np.array([slope @ slope.T for slope in slopes])

    def best(self, allowed: Mask, kept: frozenset[int] = frozenset()) -> Guess:
        """Add suspects to those `kept` for as long as that pays, along a few lines at once."""
        beam = [best := self.solve(kept)]
        while len(beam[0].chosen) < min(_MAX_SUSPECTS, len(best.chosen) + 2):
            sets = {g.chosen | {each} for g in beam for each in np.flatnonzero(allowed).tolist()}
            larger = [self.solve(each) for each in sets if len(each) > len(beam[0].chosen)]
            if not (beam := sorted(larger, key=lambda guess: guess.score)[:_BEAM]):
                break
            best = min(best, beam[0], key=lambda guess: guess.score)
        return best

    def solve(self, chosen: frozenset[int]) -> Guess:
        """Return the best values of these suspects, within their limits."""
        own, scoring = sorted(chosen), self._scoring
        gradients, curvatures = self._gradients[:, own], self._curvatures[:, own][:, :, own]
        start, squares = scoring.nominal[own], self._squares
        change = np.zeros_like(start)
        for _ in range(_REWEIGHTINGS if own else 0):
            weights = 1 / (np.maximum(squares, 0) + scoring.floors) / len(squares)
            curvature = np.einsum("w,wij->ij", weights, curvatures) + _RIDGE * np.eye(len(own))
            change = _within(curvature, weights @ gradients, -start, 1 - start)
            squares = self._squares + (2 * gradients + curvatures @ change) @ change
        point = scoring.nominal.copy()
        point[own] += change
        return Guess(chosen, point, scoring.score(chosen, squares))


def _within(curvature: Array, gradient: Array, low: Array, high: Array) -> Array:
    """Minimize a quadratic. What crosses a bound is held there, which is quick and nearly right."""
    wanted = np.linalg.solve(curvature, -gradient)
    change = np.clip(wanted, low, high)
    if (free := change == wanted).any() and not free.all():
        pull = gradient[free] + curvature[free][:, ~free] @ change[~free]
        change[free] = np.linalg.solve(curvature[free][:, free], -pull)
    return np.asarray(np.clip(change, low, high))
