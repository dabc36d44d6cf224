"""The `entropy` strategy, after DORAEMON (Tiboni and others, 2024)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaincinv, betaln, digamma, ndtri, softmax

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import Box, Settings, Verdict

_TAILS = np.array([[0.005], [0.995]])
"""The range is this central part of the distribution."""
_MAX_LOG_SHAPE = 12.0


class Entropy:
    """Draws each parameter from a Beta distribution over its limits.

    After each buffer of episodes it takes the distribution of most entropy whose success, by
    importance sampling, stays above `narrow_below`, within a KL divergence of `kl_step` from the
    last. If none does, it takes the one of most success. Shapes are arrays (2, parameters).
    """

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._shapes = _shapes_spanning(box.edges)
        self._edges = box.edges
        self._buffer: list[list[float]] = []

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        self._adopt(box)
        low, high = betainc(*self._shapes, box.edges)
        points: Array = betaincinv(
            *self._shapes, low + (high - low) * rng.random((count, len(low)))
        )
        return points

    def learn(self, box: Box, points: Array, success: Mask) -> Iterator[Verdict]:
        self._adopt(box)
        drawn = (points != box.center).any(axis=1)
        self._buffer += np.column_stack([points, success])[drawn].tolist()
        if len(self._buffer) < self._settings.buffer:
            return
        episodes, self._buffer = np.array(self._buffer), []
        outcomes = episodes[:, -1]
        self._shapes = self._step(episodes[:, :-1].clip(1e-6, 1 - 1e-6), outcomes)
        edges = betaincinv(*self._shapes, _TAILS)
        # A tail always ends short of the limit, so close to it counts as there.
        edges = np.where(edges < 0.01, 0, np.where(edges > 0.99, 1, edges))
        self._edges = np.clip(edges, *np.sort([box.inner, box.outer], axis=0))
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
        self._shapes, self._edges = np.array(state["shapes"]), np.array(state["edges"])
        self._buffer = state["buffer"]

    def _adopt(self, box: Box) -> None:
        """Start again from any range that a measurement or a user has moved."""
        moved = (np.abs(box.edges - self._edges) > 1e-9).any(axis=0)
        self._shapes = np.where(moved, _shapes_spanning(box.edges), self._shapes)
        self._edges = box.edges

    def _step(self, points: Array, outcomes: Array) -> Array:
        old, logs = self._shapes, np.hstack([np.log(points), np.log1p(-points)])
        # The search is over log concentration and scaled log odds, in which a KL ball is round.
        scale = np.sqrt((1 / old).sum(axis=0))

        def shapes(x: Array) -> Array:
            size, odds = x.reshape(2, -1)
            tilt = odds * scale * old[::-1] / old.sum(axis=0) * [[1], [-1]]
            moved: Array = np.exp(np.clip(np.log(old) + size + tilt, 0, _MAX_LOG_SHAPE))
            return moved

        def surplus(x: Array) -> float:
            weights = softmax(logs @ (shapes(x) - old).ravel())
            return float(weights @ outcomes - self._settings.narrow_below)

        def room(x: Array) -> float:
            return self._settings.kl_step - _divergence(shapes(x), old)

        def disorder(x: Array) -> float:
            return _divergence(shapes(x), np.ones_like(old))  # From the uniform: minus the entropy.

        within_step = {"type": "ineq", "fun": room}
        options = {"method": "SLSQP", "options": {"maxiter": 30, "ftol": 1e-4}}
        x = np.zeros(old.size)
        if surplus(x) < 0:
            x = minimize(lambda x: -surplus(x), x, constraints=within_step, **options).x
        if surplus(x) >= 0:
            successful = {"type": "ineq", "fun": surplus}
            x = minimize(disorder, x, constraints=[within_step, successful], **options).x
        while room(x) < -0.01 * self._settings.kl_step:  # The solver may stop outside the ball.
            x = 0.9 * x
        return shapes(x) if np.isfinite(x).all() else old


def _shapes_spanning(edges: Array) -> Array:
    mean = edges.mean(axis=0).clip(1e-4, 1 - 1e-4)
    variance = np.maximum((edges[1] - edges[0]) / np.ptp(ndtri(_TAILS)), 1e-3) ** 2
    shapes: Array = np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1)
    return np.clip(shapes, 1, np.exp(_MAX_LOG_SHAPE))


def _divergence(p: Array, q: Array) -> float:
    """Return KL(p ‖ q) between products of Beta distributions."""
    expected_logs = digamma(p) - digamma(p.sum(axis=0))
    return float(np.sum(betaln(*q) - betaln(*p)) + np.sum((p - q) * expected_logs))
