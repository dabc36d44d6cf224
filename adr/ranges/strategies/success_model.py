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

from adr.core.arrays import Array, Indices, Mask
from adr.ranges.strategies.protocol import OUTWARD

_DISTANCES = np.r_[0, np.geomspace(0.001, 1, 175)]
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
    relative = _DISTANCES[:, None, None] / _MIDPOINTS[:, None]
    fade = (expit((1 - relative) / _SOFTNESSES) / expit(1 / _SOFTNESSES)).reshape(
        len(_DISTANCES), -1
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


class SuccessModel:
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
        offset, tables = points - self.anchor, self._tables
        distances = _nearest(np.abs(offset))
        # From here on, one entry for each parameter of each episode that is off the anchor.
        episode, parameter = np.nonzero(distances)
        side = (offset[episode, parameter] > 0) * size + parameter
        distance, won, lost = distances[episode, parameter], success[episode], ~success[episode]

        # Successes first: they clear their sides, which narrows down who is behind the failures.
        curves = self._aged(count).reshape(2 * size, len(tables.prior))
        curves = _weighed(curves, _sum_rows(tables.log_success, side[won], distance[won], 2 * size))
        # Not a matrix product, whose threads take ten times as long when a trainer holds the cores.
        fade = np.einsum("ec,ec->e", curves[side], tables.fade[distance])
        together = np.exp(np.bincount(episode, np.log(fade), count))
        self._update_base(together, success)

        others = self.base * together[episode[lost]] / fade[lost]
        level = np.rint(others / _LEVELS[1]).astype(np.intp).clip(max=len(_LEVELS) - 1)
        rows = level * len(_DISTANCES) + distance[lost]
        curves = _weighed(curves, _sum_rows(tables.log_failure, side[lost], rows, 2 * size))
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
    ratio = np.log(np.maximum(distance, 1e-9) / _DISTANCES[1]) / np.log(
        _DISTANCES[2] / _DISTANCES[1]
    )
    index: Indices = np.rint(ratio + 1).astype(np.intp).clip(0, len(_DISTANCES) - 1)
    return index


def _sum_rows(table: Array, sides: Indices, rows: Indices, count: int) -> Array:
    """Add up the table's rows for each of `count` sides."""
    ones = np.ones(sides.size, np.float32)
    total: Array = coo_array((ones, (sides, rows)), (count, len(table))) @ table
    return total


def _weighed(prior: Array, log_likelihood: Array) -> Array:
    # The floor keeps clear of numbers so small that arithmetic on them is slow.
    relative = np.maximum(log_likelihood - log_likelihood.max(axis=-1, keepdims=True), -40)
    posterior: Array = prior * np.exp(relative)
    posterior /= posterior.sum(axis=-1, keepdims=True)
    return posterior
