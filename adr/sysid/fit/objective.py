"""What a fit minimizes: a Cauchy loss on each window's error, and the priors.

The loss takes whole windows, because a push that the log does not show spoils all of one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.parameters import Space
from adr.sysid.replay import Simulator, errors_at, replay, rmse
from adr.sysid.windows import Window

CAUCHY_TUNING = 2.385
"""The usual multiple of the typical error, which costs 5% of efficiency on clean data."""
_MIN_ERROR = 2e-5
_MIN_DOUBT = np.array([[1e-4], [2e-3]])
_FORGIVENESS = 30.0
"""In doubts. Smoothing cannot see correlated noise, which passes for motion, so it is generous."""
_PULL_TO_NOMINAL = 0.3
"""Keeps what the logs do not determine near its nominal value, and is too weak to do more."""


@dataclass(frozen=True)
class FreeParameters:
    """The parameters that a fit may change. A *point* has their unit coordinates."""

    space: Space
    free: Mask

    @property
    def nominal(self) -> Array:
        return self.space.to_unit(self.space.nominal)[self.free]

    def values(self, points: Array) -> Array:
        """Return all parameters in SI units, the others at their nominal values."""
        unit = np.zeros((*points.shape[:-1], len(self.space)))
        unit[..., self.free] = points
        return np.where(self.free, self.space.from_unit(unit), self.space.nominal)

    def slope(self, point: Array) -> Array:
        return self.space.slope(self.values(point))[self.free]

    @property
    def pull(self) -> Array:
        """The precision with which each is held to its nominal value."""
        pull: Array = (self.slope(self.nominal) / self.space.prior[self.free]) ** 2
        return pull + _PULL_TO_NOMINAL**2


@dataclass(frozen=True)
class Objective:
    simulator: Simulator
    unknowns: FreeParameters
    windows: Sequence[Window]
    scale: float
    """The typical error."""
    pardons: Sequence[Array] | None = None
    """For each window, rows `p` such that `error − pᵀ p error` is what its start cannot explain."""
    caution: float = 0.0
    """More pull to the nominal values, where the model is too poor to be followed far."""

    @classmethod
    def near(
        cls, point: Array, simulator: Simulator, unknowns: FreeParameters, windows: Sequence[Window]
    ) -> "Objective":
        errors = errors_at(simulator, windows, unknowns.values(point))
        return cls(simulator, unknowns, windows, _typical(windows, errors))

    @property
    def pull(self) -> Array:
        return self.unknowns.pull + self.caution

    @property
    def joints(self) -> int:
        return len(self.windows[0].moves)

    def errors(self, points: Array) -> list[Array]:
        """Return each window's errors in units of the typical, shaped (points, residuals)."""
        errors = [
            (error / self.scale).reshape(len(points), -1)
            for error in replay(self.simulator, self.windows, self.unknowns.values(points))
        ]
        if self.pardons is not None:
            errors = [e - e @ rows.T @ rows for e, rows in zip(errors, self.pardons, strict=True)]
        return [error / np.sqrt(error.shape[1]) for error in errors]

    def forgiving(self, point: Array) -> "Objective":
        """Forgive whatever a slightly different start of each window would explain.

        A start is itself an estimate, noisy, and biased where the command jumps. The parameters
        would otherwise bend to make up for it.
        """
        pardons, left = [], []
        for error, _, effects in self._start_effects(point):
            _, sizes, shapes = np.linalg.svd(effects, full_matrices=False)
            pardons.append(shapes * np.sqrt(1 - 1 / np.sqrt(1 + sizes**2))[:, None])
            rest = error - pardons[-1].T @ (pardons[-1] @ error)
            left.append(rest * self.scale * np.sqrt(len(rest)))
        return replace(self, scale=_typical(self.windows, left), pardons=pardons)

    def restarted(self, point: Array) -> "Objective":
        """Start each window from the state that fits it best, which only a good model can tell."""
        windows = []
        for window, (error, nudges, effects) in zip(
            self.windows, self._start_effects(point), strict=True
        ):
            steps = np.linalg.solve(effects @ effects.T + np.eye(len(effects)), -effects @ error)
            windows.append(window.with_start_offset(np.tensordot(_FORGIVENESS * steps, nudges, 1)))
        return replace(self, windows=windows, pardons=None)

    def _start_effects(self, point: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each window's error, nudges of its start, and the most that each could change."""
        axes = np.eye(2 * self.joints + 1, 2 * self.joints, -1).reshape(-1, 2, self.joints)
        nudges = [axes * np.maximum(window.start_std, _MIN_DOUBT) for window in self.windows]
        starts = [
            w.with_start_offset(each)
            for w, own in zip(self.windows, nudges, strict=True)
            for each in own
        ]
        errors = iter(errors_at(self.simulator, starts, self.unknowns.values(point)))
        for own in nudges:
            paths = np.array([next(errors).ravel() for _ in own])
            paths /= self.scale * np.sqrt(paths.shape[1])
            yield paths[0], own[1:], _FORGIVENESS * (paths[1:] - paths[0])


def _typical(windows: Sequence[Window], errors: Sequence[Array]) -> float:
    """Return the median RMS error of the windows with motion."""
    moving = (error for window, error in zip(windows, errors, strict=True) if window.moves.any())
    return max(float(np.median([rmse([error]) for error in list(moving) or errors])), _MIN_ERROR)


def loss(errors: Sequence[Array]) -> Array:
    """Sum the windows' losses, for each point. A typical window adds about 1."""
    squares = np.array([np.sum(error**2, axis=-1) for error in errors])
    total: Array = CAUCHY_TUNING**2 * np.log1p(squares / CAUCHY_TUNING**2).sum(axis=0)
    return total


def weight(error: Array) -> float:
    """Return the slope of the loss for a window with this error: near 0 for a disturbed one."""
    return float(1 / (1 + error @ error / CAUCHY_TUNING**2))
