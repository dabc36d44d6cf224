"""The `entropy` strategy, after DORAEMON (Tiboni and others, 2024)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaincinv, betaln, digamma, ndtri, softmax

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import Box, Settings, Verdict, clip_edges

_EDGE_QUANTILES = np.array([[0.005], [0.995]])  # Where a distribution's range ends.
_MAX_LOG_SHAPE = 12.0


class Entropy:
    """A strategy that draws each parameter from a Beta distribution over its limits.

    After each buffer of episodes it takes the distribution of most entropy whose success, by
    importance sampling, stays above `narrow_below`, within a KL divergence of `kl_step` from the
    last. If none does, it takes the one of most success. Shapes are arrays (2, parameters).
    """

    ignores_uniform_draws = True  # Importance sampling needs draws from its own distribution.

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._shapes = _shapes_spanning(box.edges)
        self._edges = box.edges
        self._buffer: list[list[float]] = []

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        self._refit_moved_ranges(box)
        low, high = betainc(*self._shapes, box.edges)
        quantiles = low + (high - low) * rng.random((count, len(low)))
        points: Array = betaincinv(*self._shapes, quantiles)
        return points

    def learn(self, box: Box, points: Array, success: Mask) -> Iterator[Verdict]:
        self._refit_moved_ranges(box)
        off_center = (points != box.center).any(axis=1)
        self._buffer += np.column_stack([points, success])[off_center].tolist()
        if len(self._buffer) < self._settings.buffer:
            return
        episodes = np.array(self._buffer)
        self._buffer = []
        outcomes = episodes[:, -1]
        self._shapes = self._optimize_shapes(episodes[:, :-1].clip(1e-6, 1 - 1e-6), outcomes)
        edges = betaincinv(*self._shapes, _EDGE_QUANTILES)
        # A tail always ends short of the limit, so close to it counts as there.
        edges = np.select([edges < 0.01, edges > 0.99], [0, 1], edges)
        self._edges = clip_edges(edges, box.inner, box.outer)
        evidence = f"{outcomes.sum():.0f} of {len(outcomes)} episodes in the ranges succeeded"
        for (side, parameter), edge in np.ndenumerate(edges):
            yield Verdict(side, parameter, float(edge), evidence)

    def state(self) -> dict[str, Any]:
        return {
            "shapes": self._shapes.tolist(),
            "edges": self._edges.tolist(),
            "buffer": self._buffer,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._shapes = np.array(state["shapes"])
        self._edges = np.array(state["edges"])
        self._buffer = state["buffer"]

    def _refit_moved_ranges(self, box: Box) -> None:
        """Start again from any range that a measurement or a user has moved."""
        moved = (np.abs(box.edges - self._edges) > 1e-9).any(axis=0)
        self._shapes = np.where(moved, _shapes_spanning(box.edges), self._shapes)
        self._edges = box.edges

    def _optimize_shapes(self, points: Array, outcomes: Array) -> Array:
        old = self._shapes
        sufficient_statistics = np.hstack([np.log(points), np.log1p(-points)])
        # The search is over log concentration and scaled log odds, in which a KL ball is round.
        scale = np.sqrt((1 / old).sum(axis=0))

        def shapes(x: Array) -> Array:
            log_concentration, log_odds = x.reshape(2, -1)
            tilt = log_odds * scale * old[::-1] / old.sum(axis=0) * [[1], [-1]]
            new: Array = np.exp(np.clip(np.log(old) + log_concentration + tilt, 0, _MAX_LOG_SHAPE))
            return new

        def success_slack(x: Array) -> float:
            weights = softmax(sufficient_statistics @ (shapes(x) - old).ravel())
            return float(weights @ outcomes - self._settings.narrow_below)

        def kl_slack(x: Array) -> float:
            return self._settings.kl_step - _kl_divergence(shapes(x), old)

        def negative_entropy(x: Array) -> float:
            return _kl_divergence(shapes(x), np.ones_like(old))

        within_step = {"type": "ineq", "fun": kl_slack}
        options = {"method": "SLSQP", "options": {"maxiter": 30, "ftol": 1e-4}}
        x = np.zeros(old.size)
        if success_slack(x) < 0:
            x = minimize(lambda x: -success_slack(x), x, constraints=within_step, **options).x
        if success_slack(x) >= 0:
            successful = {"type": "ineq", "fun": success_slack}
            x = minimize(negative_entropy, x, constraints=[within_step, successful], **options).x
        # The solver may stop outside the ball.
        while kl_slack(x) < -0.01 * self._settings.kl_step:
            x = 0.9 * x
        return shapes(x) if np.isfinite(x).all() else old


def _shapes_spanning(edges: Array) -> Array:
    """Return the shapes of Beta distributions that about fill these ranges, by their moments."""
    mean = edges.mean(axis=0).clip(1e-4, 1 - 1e-4)
    variance = np.maximum((edges[1] - edges[0]) / np.ptp(ndtri(_EDGE_QUANTILES)), 1e-3) ** 2
    shapes: Array = np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1)
    return np.clip(shapes, 1, np.exp(_MAX_LOG_SHAPE))


def _kl_divergence(p: Array, q: Array) -> float:
    """Return KL(p ‖ q) between products of Beta distributions."""
    expected_logs = digamma(p) - digamma(p.sum(axis=0))
    return float(np.sum(betaln(*q) - betaln(*p)) + np.sum((p - q) * expected_logs))
