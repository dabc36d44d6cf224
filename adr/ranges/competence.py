"""A Bayesian model of where the policy succeeds, which shares out the blame for each failure.

An episode succeeds with the chance `base · Π fade`. `base` is the chance at the *anchor*, a place
where the policy works, and each parameter contributes the fade of the side that it lies on: a
logistic curve that falls from 1 at the anchor. Each side holds a posterior over a grid of such
curves. A failure counts against a side only so far as the other sides would have let the episode
succeed.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.special import expit

from adr.arrays import Array, Indices, Mask
from adr.ranges.strategy import OUTWARD

DISTANCES = np.r_[0, np.geomspace(0.001, 1, 175)]
"""From the anchor, in unit coordinates. Even in the logarithm, so that no scale is special."""
_MIDPOINTS = np.geomspace(0.002, 8, 108)
"""Where a curve has fallen by half. Beyond 1 it stands for a side that hardly matters."""
_SOFTNESSES = np.array([0.03, 0.1, 0.3])
"""A curve's width, relative to its midpoint."""
_BASES = np.linspace(0.01, 0.99, 50)
_SURPRISE = 0.01
"""The chance of an outcome against any curve, so that no single episode is decisive."""
_CLEAR = 0.9
_LEVELS = np.linspace(0, 0.99, 12)

# The policy changes as it learns. These are chances per episode.
_DRIFT = 1e-3
"""That a midpoint moves to its neighbor on the grid."""
_JUMP = 1e-5
"""That a side is suddenly anywhere."""
_BASE_JUMP = 1e-3


@dataclass(frozen=True)
class _Tables:
    fade: Array
    """Shaped (distances, curves)."""
    log_success: Array
    log_failure: Array
    """Shaped (levels × distances, curves), by the level of success that the other sides allow."""
    prior: Array


@cache
def _tables() -> _Tables:
    relative = DISTANCES[:, None, None] / _MIDPOINTS[:, None]
    fade = (expit((1 - relative) / _SOFTNESSES) / expit(1 / _SOFTNESSES)).reshape(
        len(DISTANCES), -1
    )
    fade = (_SURPRISE + (1 - _SURPRISE) * fade).astype(np.float32)
    failure = 1 - _LEVELS[:, None, None].astype(np.float32) * fade
    prior = np.repeat(np.sqrt(np.minimum(_MIDPOINTS, 0.3)), len(_SOFTNESSES))
    return _Tables(
        fade,
        np.log(fade),
        np.log(failure).reshape(-1, fade.shape[1]),
        (prior / prior.sum()).astype(np.float32),
    )


class Competence:
    def __init__(self, anchor: Array) -> None:
        self.anchor = anchor.copy()
        self._tables = _tables()
        self._curves = np.tile(self._tables.prior, (2, len(anchor), 1))
        self._bases = np.full(len(_BASES), 1 / len(_BASES))

    @property
    def base(self) -> float:
        return float(self._bases @ _BASES)

    def works(self, rate: float) -> bool:
        """Whether the policy reaches this rate at the anchor."""
        return self.base > rate

    def reanchor(self, parameters: Mask, anchor: Array) -> None:
        """Forget all about these parameters, and measure from a new place."""
        self.anchor[parameters] = anchor[parameters]
        self._curves[:, parameters] = self._tables.prior

    def at(self, places: Array) -> tuple[Array, Array]:
        """Return every curve's weight, and its fade at `places`: (sides, parameters, curves)."""
        return self._curves, self._tables.fade[_nearest(OUTWARD * (places - self.anchor))]

    def reach(self, fade: float) -> Array:
        """Return the median of where each side fades to `fade`, shaped (sides, parameters)."""
        share = np.clip(fade, 0.02, 0.98) * expit(1 / _SOFTNESSES)
        distances = (_MIDPOINTS[:, None] * (1 - _SOFTNESSES * np.log(share / (1 - share)))).ravel()
        order = np.argsort(distances)
        below = np.cumsum(self._curves[..., order], axis=-1) < 0.5
        places: Array = self.anchor + OUTWARD * distances[order][below[..., :-1].sum(axis=-1)]
        return places

    def update(self, points: Array, success: Mask) -> None:
        """Take a batch of episodes, small enough that the blame within it need not be revised."""
        count, size = points.shape
        offset = points - self.anchor
        side = (offset > 0) * size + np.arange(size)
        distance = _nearest(np.abs(offset))
        curves = self._aged(count).reshape(2 * size, -1)
        # Successes first: they clear their sides, which narrows down who is behind the failures.
        curves = _weighed(
            curves,
            _sum_rows(self._tables.log_success, side[success], distance[success], len(curves)),
        )
        fades = (curves @ self._tables.fade.T)[side, distance]
        together = fades.prod(axis=1)
        self._update_base(together, success)
        others = self.base * together[~success, None] / fades[~success]
        level = np.rint(others / _LEVELS[1]).astype(np.intp).clip(max=len(_LEVELS) - 1)
        rows = level * len(DISTANCES) + distance[~success]
        curves = _weighed(
            curves, _sum_rows(self._tables.log_failure, side[~success], rows, len(curves))
        )
        self._curves = curves.reshape(self._curves.shape)

    def state(self) -> dict[str, Any]:
        return {
            "anchor": self.anchor.tolist(),
            "curves": self._curves.tolist(),
            "bases": self._bases.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.anchor = np.array(state["anchor"])
        self._curves = np.array(state["curves"], np.float32).reshape(self._curves.shape)
        self._bases = np.array(state["bases"])

    def _aged(self, episodes: int) -> Array:
        """Return the curves' weights, blurred by how much the policy may have changed."""
        curves, step = self._curves.copy(), len(_SOFTNESSES)
        flow = np.float32(_DRIFT * episodes) * (curves[..., step:] - curves[..., :-step])
        curves[..., :-step] += flow
        curves[..., step:] -= flow
        curves += np.float32(_JUMP * episodes) * (self._tables.prior - curves)
        return curves

    def _update_base(self, together: Array, success: Mask) -> None:
        # Only episodes with no side in doubt, or a curve's misfit would pass for a bad policy.
        together, success = together[together > _CLEAR], success[together > _CLEAR]
        jump = _BASE_JUMP * together.sum()
        aged = (1 - jump) * self._bases + jump / len(_BASES)
        failures = np.log1p(-np.outer(together[~success], _BASES)).sum(axis=0)
        self._bases = _weighed(aged, success.sum() * np.log(_BASES) + failures)


def _nearest(distance: Array) -> Indices:
    ratio = np.log(np.maximum(distance, 1e-9) / DISTANCES[1]) / np.log(DISTANCES[2] / DISTANCES[1])
    index: Indices = np.rint(ratio + 1).astype(np.intp).clip(0, len(DISTANCES) - 1)
    return index


def _sum_rows(table: Array, sides: Indices, rows: Indices, count: int) -> Array:
    """Add up the table's rows for each of `count` sides."""
    ones = np.ones(sides.size, np.float32)
    total: Array = coo_array((ones, (sides.ravel(), rows.ravel())), (count, len(table))) @ table
    return total


def _weighed(prior: Array, log_likelihood: Array) -> Array:
    # The floor keeps clear of numbers so small that arithmetic on them is slow.
    relative = np.maximum(log_likelihood - log_likelihood.max(axis=-1, keepdims=True), -40)
    posterior: Array = prior * np.exp(relative)
    posterior /= posterior.sum(axis=-1, keepdims=True)
    return posterior
