"""A Bayesian model of where the policy succeeds, which assigns each failure to its likely causes.

An episode succeeds with the probability `base_rate · Π factor`. The base rate holds at the
*anchor*, a place where the policy works. Each parameter contributes the *success factor* of the
side that it lies on: a logistic curve that falls from 1 at the anchor. Each side holds a posterior
over a grid of such curves. A failure counts against a side only so far as the other sides would
have let the episode succeed.
"""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.special import expit

from adr.core.arrays import Array, Indices, Mask
from adr.ranges.strategies.protocol import OUTWARD

# The grids.
_DISTANCES = np.r_[0, np.geomspace(0.001, 1, 175)]
"""Distances from the anchor, in unit coordinates. Log-spaced, so that no scale is special."""
_MIDPOINTS = np.geomspace(0.002, 8, 108)
"""Where a curve has fallen by half. Beyond 1 it stands for a side that hardly matters."""
_WIDTHS = np.array([0.03, 0.1, 0.3])  # A curve's width, relative to its midpoint.
_BASE_RATES = np.linspace(0.01, 0.99, 50)
_LEVELS = np.linspace(0, 0.99, 12)  # The rate of success that the other sides allow.

_MIN_FACTOR = 0.01  # The floor of every curve, so that no single episode is decisive.
_EASY_FACTOR = 0.9

# The policy changes as it learns. These are probabilities per episode.
_DRIFT = 1e-3  # That a midpoint moves to its neighbor on the grid.
_JUMP = 1e-5  # That a side is suddenly anywhere.
_BASE_RATE_JUMP = 1e-3

# Tables with a column for each curve on the grid, and a row for each distance.
_RELATIVE = _DISTANCES[:, None, None] / _MIDPOINTS[:, None]
_LOGISTIC = (expit((1 - _RELATIVE) / _WIDTHS) / expit(1 / _WIDTHS)).reshape(len(_DISTANCES), -1)
_FACTOR = (_MIN_FACTOR + (1 - _MIN_FACTOR) * _LOGISTIC).astype(np.float32)
_LOG_SUCCESS = np.log(_FACTOR)
_LOG_FAILURE = np.concatenate(np.log(1 - _LEVELS[:, None, None].astype(np.float32) * _FACTOR))
"""The rows of all distances, once for each level."""
_PRIOR = np.repeat(np.sqrt(np.minimum(_MIDPOINTS, 0.3)), len(_WIDTHS))
_PRIOR = (_PRIOR / _PRIOR.sum()).astype(np.float32)


class SuccessModel:
    """A grid-based Bayes filter over the base rate and each side's curve."""

    def __init__(self, anchor: Array) -> None:
        self.anchor = anchor.copy()
        self._curve_weights = np.tile(_PRIOR, (2, len(anchor), 1))
        self._base_weights = np.full(len(_BASE_RATES), 1 / len(_BASE_RATES))

    @property
    def base_rate(self) -> float:
        """The posterior mean of the rate of success at the anchor."""
        return float(self._base_weights @ _BASE_RATES)

    def move_anchor(self, parameters: Mask, anchor: Array) -> None:
        """Forget all about these parameters, and measure from a new place."""
        self.anchor[parameters] = anchor[parameters]
        self._curve_weights[:, parameters] = _PRIOR

    def posterior_at(self, places: Array) -> tuple[Array, Array]:
        """Return every curve's weight, and its factor at `places`: (sides, parameters, curves)."""
        distances = _grid_index(OUTWARD * (places - self.anchor))
        return self._curve_weights, _FACTOR[distances]

    def median_crossing(self, factor: float) -> Array:
        """Return the median of where each side falls to `factor`, shaped (sides, parameters)."""
        logistic = np.clip(factor, 0.02, 0.98) * expit(1 / _WIDTHS)
        log_odds = np.log(logistic / (1 - logistic))
        distances = (_MIDPOINTS[:, None] * (1 - _WIDTHS * log_odds)).ravel()
        order = np.argsort(distances)
        cumulative = np.cumsum(self._curve_weights[..., order], axis=-1)
        median = (cumulative[..., :-1] < 0.5).sum(axis=-1)
        places: Array = self.anchor + OUTWARD * distances[order][median]
        return places

    def update(self, points: Array, success: Mask) -> None:
        """Take a batch of episodes, small enough that one pass assigns its failures well."""
        episodes, parameters = points.shape
        offset = points - self.anchor
        distances = _grid_index(np.abs(offset))
        # From here on, one entry for each parameter of each episode that is off the anchor.
        episode, parameter = np.nonzero(distances)
        side = (offset[episode, parameter] > 0) * parameters + parameter
        distance = distances[episode, parameter]
        succeeded = success[episode]
        failed = ~succeeded

        # Successes first: they clear their sides, which narrows down the causes of the failures.
        weights = self._diffuse(episodes).reshape(2 * parameters, len(_PRIOR))
        weights = _observe(weights, _LOG_SUCCESS, side[succeeded], distance[succeeded])
        # Not a matrix product, whose threads take ten times as long when a trainer holds the cores.
        factor = np.einsum("ec,ec->e", weights[side], _FACTOR[distance])
        joint_factor = np.exp(np.bincount(episode, np.log(factor), episodes))
        self._update_base_rate(joint_factor, success)

        rate_of_others = self.base_rate * joint_factor[episode[failed]] / factor[failed]
        level = np.rint(rate_of_others / _LEVELS[1]).astype(np.intp).clip(max=len(_LEVELS) - 1)
        rows = level * len(_DISTANCES) + distance[failed]
        weights = _observe(weights, _LOG_FAILURE, side[failed], rows)
        self._curve_weights = weights.reshape(self._curve_weights.shape)

    def state(self) -> dict[str, Any]:
        return {
            "anchor": self.anchor.tolist(),
            "curves": self._curve_weights.tolist(),
            "bases": self._base_weights.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        shape = self._curve_weights.shape
        self.anchor = np.array(state["anchor"])
        self._curve_weights = np.array(state["curves"], np.float32).reshape(shape)
        self._base_weights = np.array(state["bases"])

    def _diffuse(self, episodes: int) -> Array:
        """Return the curves' weights, spread by how much the policy may have changed."""
        weights = self._curve_weights.copy()
        neighbor = len(_WIDTHS)
        flow = np.float32(_DRIFT * episodes) * (weights[..., neighbor:] - weights[..., :-neighbor])
        weights[..., :-neighbor] += flow
        weights[..., neighbor:] -= flow
        weights += np.float32(_JUMP * episodes) * (_PRIOR - weights)
        return weights

    def _update_base_rate(self, joint_factor: Array, success: Mask) -> None:
        # Only episodes that no side makes hard, or a curve's misfit would pass for a bad policy.
        easy = joint_factor > _EASY_FACTOR
        jump = _BASE_RATE_JUMP * joint_factor[easy].sum()
        prior = (1 - jump) * self._base_weights + jump / len(_BASE_RATES)
        log_successes = success[easy].sum() * np.log(_BASE_RATES)
        log_failures = np.log1p(-np.outer(joint_factor[easy & ~success], _BASE_RATES)).sum(axis=0)
        self._base_weights = _posterior(prior, log_successes + log_failures)


def _grid_index(distance: Array) -> Indices:
    """Return the index of the nearest of `_DISTANCES`."""
    spacing = np.log(_DISTANCES[2] / _DISTANCES[1])
    steps = np.log(np.maximum(distance, 1e-9) / _DISTANCES[1]) / spacing
    index: Indices = np.rint(steps + 1).astype(np.intp).clip(0, len(_DISTANCES) - 1)
    return index


def _observe(weights: Array, log_likelihoods: Array, sides: Indices, rows: Indices) -> Array:
    """Update each side's weights with the rows of a table that were observed on that side."""
    ones = np.ones(sides.size, np.float32)
    counts = coo_array((ones, (sides, rows)), (len(weights), len(log_likelihoods)))
    return _posterior(weights, counts @ log_likelihoods)


def _posterior(prior: Array, log_likelihood: Array) -> Array:
    # The floor keeps clear of denormal numbers, on which arithmetic is slow.
    relative = np.maximum(log_likelihood - log_likelihood.max(axis=-1, keepdims=True), -40)
    posterior: Array = prior * np.exp(relative)
    posterior /= posterior.sum(axis=-1, keepdims=True)
    return posterior
