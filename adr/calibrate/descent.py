"""The local stage of a fit: least squares under a Cauchy loss on each window's RMS error.

The loss takes whole windows, because a push that the log does not show spoils all of one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from adr.arrays import Array
from adr.calibrate.uncertainty import precision_of

MOST_EVALUATIONS = 15
_DIFFERENCE = 0.004
"""In unit coordinates. Stiction makes the error jagged at a finer grain."""
_LEAST_SYMMETRY = 0.3
_PULL_TO_NOMINAL = 0.5
"""Keeps what the logs do not determine near its nominal value, and is too weak to do more."""

Errors = Callable[[Array], list[Array]]
"""From points in the unit cube to each window's errors, shaped (points, residuals)."""


@dataclass(frozen=True)
class RobustProblem:
    errors: Errors
    scale: float
    """The RMS error at which a window has half its weight."""

    def descend(self, start: Array, nominal: Array, on_evaluation: Callable[[], None]) -> Array:
        def residuals(point: Array) -> Array:
            on_evaluation()
            windows = [window[0] for window in self._residuals(point[None])]
            return np.hstack([*windows, _PULL_TO_NOMINAL * (point - nominal)])

        def jacobian(point: Array) -> Array:
            windows = [(above - below).T / width for above, below, width in self._neighbors(point)]
            return np.vstack([*windows, _PULL_TO_NOMINAL * np.eye(len(point))])

        solution: Array = least_squares(
            residuals, start, jacobian, (0, 1), ftol=1e-3, xtol=1e-4, max_nfev=MOST_EVALUATIONS
        ).x
        return solution.round(5)  # The solver stops just short of a limit that it presses on.

    def precision(self, point: Array) -> Array:
        """Count only what the logs bound from both sides.

        A robot that stands still shows that friction is at least so much, and no more than that.
        The error then rises on one side alone, which must not pass for a sharp minimum.
        """
        residuals = [window[0] for window in self._residuals(point[None])]
        at_limit = (point < _DIFFERENCE) | (point > 1 - _DIFFERENCE)
        jacobians = []
        for residual, (above, below, width) in zip(residuals, self._neighbors(point), strict=True):
            effects = np.linalg.norm([above - residual, below - residual], axis=-1)
            two_sided = at_limit | (effects.min(axis=0) > _LEAST_SYMMETRY * effects.max(axis=0))
            jacobians.append((above - below).T / width * two_sided)
        return precision_of(residuals, jacobians)

    def _residuals(self, points: Array) -> list[Array]:
        """Return each window's errors, shrunk so that their squares sum to its loss."""
        residuals = []
        for error in self.errors(points):
            ratio = np.mean(error**2, axis=1, keepdims=True) / self.scale**2 + 1e-12
            residuals.append(error / self.scale * np.sqrt(np.log1p(ratio) / ratio / error.shape[1]))
        return residuals

    def _neighbors(self, point: Array) -> list[tuple[Array, Array, Array]]:
        """Return each window's residuals a step above and below on each axis, and the distances.

        Differences are central, because the bias of one-sided ones passes for information about
        combinations that the logs leave open.
        """
        steps = _DIFFERENCE * np.eye(len(point))
        above, below = np.minimum(point + steps, 1), np.maximum(point - steps, 0)
        halves = (np.split(window, 2) for window in self._residuals(np.vstack([above, below])))
        return [(high, low, np.diag(above - below)) for high, low in halves]
