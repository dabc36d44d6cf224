"""What a fit minimizes: a Cauchy loss on each window's residuals, and the priors.

The loss takes whole windows, because a push that the log does not show spoils all of one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.sysid.replay import Simulator, errors_at, median_rmse, replay
from adr.sysid.windows import Window

CAUCHY_TUNING = 2.385  # In typical errors. The usual value: 95% efficient on clean data.
_MIN_SCALE = 2e-5
_MIN_START_STD = np.array([[1e-4], [2e-3]])
_START_STD_INFLATION = 30.0  # Generous, since smoothing takes correlated noise for motion.
_WEAK_PRIOR_PRECISION = 0.3**2  # Only keeps what the logs leave open near its nominal value.


@dataclass(frozen=True)
class FreeParameters:
    """The parameters that a fit may change. A *point* has their unit coordinates."""

    space: Space
    free: Mask

    @property
    def names(self) -> list[str]:
        return list(compress(self.space.names, self.free))

    @property
    def nominal(self) -> Array:
        return self.space.to_unit(self.space.nominal)[self.free]

    @property
    def prior_precision(self) -> Array:
        """The precision with which each is held to its nominal value, in unit coordinates."""
        configured: Array = (self._si_per_unit(self.nominal) / self.space.prior[self.free]) ** 2
        return configured + _WEAK_PRIOR_PRECISION

    def values(self, points: Array) -> Array:
        """Return all parameters in SI units, those that are not free at their nominal values."""
        unit = np.zeros((*points.shape[:-1], len(self.space)))
        unit[..., self.free] = points
        return np.where(self.free, self.space.from_unit(unit), self.space.nominal)

    def evidence(self, point: Array, precision: Array, shift: Array | float = 0.0) -> Evidence:
        """Convert a Gaussian about `point + shift` to SI units, linearized at `point`."""
        si_per_unit = self._si_per_unit(point)
        mean = self.values(point)[self.free] + si_per_unit * shift
        precision = precision / np.outer(si_per_unit, si_per_unit)
        return Evidence(self.names, mean.tolist(), precision.tolist(), fitted=True)

    def _si_per_unit(self, point: Array) -> Array:
        return self.space.slope(self.values(point))[self.free]


@dataclass(frozen=True)
class Objective:
    """The residuals of some windows as a function of the free parameters, and their cost."""

    simulator: Simulator
    free_parameters: FreeParameters
    windows: Sequence[Window]
    scale: float = 1.0  # The typical error, in rad or m.
    start_projections: Sequence[Array] = ()
    """For each window, the rows that span what an error in its initial state can explain."""
    regularization: float = 0.0  # Adds to the priors' precision, where the model is poor.

    @classmethod
    def near(
        cls,
        point: Array,
        simulator: Simulator,
        free_parameters: FreeParameters,
        windows: Sequence[Window],
    ) -> "Objective":
        """Return an objective whose scale is the typical error at `point`."""
        errors = errors_at(simulator, windows, free_parameters.values(point))
        return cls(
            simulator, free_parameters, windows, max(median_rmse(windows, errors), _MIN_SCALE)
        )

    @property
    def prior_precision(self) -> Array:
        return self.free_parameters.prior_precision + self.regularization

    @property
    def joint_count(self) -> int:
        return len(self.windows[0].moves)

    def residuals(self, points: Array) -> list[Array]:
        """Return each window's residuals, shaped (points, residuals). A typical norm is 1."""
        errors = replay(self.simulator, self.windows, self.free_parameters.values(points))
        errors = [(error / self.scale).reshape(len(points), -1) for error in errors]
        if self.start_projections:
            errors = project_out(errors, self.start_projections)
        return [error / np.sqrt(error.shape[1]) for error in errors]

    def residuals_at(self, point: Array) -> list[Array]:
        return [residuals[0] for residuals in self.residuals(point[None])]

    def cost(self, points: Array, residuals: Sequence[Array]) -> Array:
        """Return the loss of the residuals plus the priors' penalty, at one point or at several."""
        return loss(residuals) + (points - self.free_parameters.nominal) ** 2 @ self.prior_precision

    def with_start_projection(self, point: Array) -> "Objective":
        """Treat the windows' initial states as nuisance parameters, and project their effect out.

        A start is itself an estimate, noisy, and biased where the command jumps. The parameters
        would otherwise bend to make up for it.
        """
        projections, errors = [], []
        for residual, _, effects in self._start_sensitivities(point):
            _, singular_values, directions = np.linalg.svd(effects, full_matrices=False)
            rows = directions * np.sqrt(1 - 1 / np.sqrt(1 + singular_values**2))[:, None]
            remainder = residual - rows.T @ (rows @ residual)
            projections.append(rows)
            errors.append(remainder * self.scale * np.sqrt(len(remainder)))
        scale = max(median_rmse(self.windows, errors), _MIN_SCALE)
        return replace(self, scale=scale, start_projections=projections)

    def with_fitted_starts(self, point: Array) -> "Objective":
        """Start each window from the state that fits it best, which only a good model can tell."""
        windows = []
        sensitivities = self._start_sensitivities(point)
        for window, (residual, offsets, effects) in zip(self.windows, sensitivities, strict=True):
            step = np.linalg.solve(effects @ effects.T + np.eye(len(effects)), -effects @ residual)
            offset = np.tensordot(_START_STD_INFLATION * step, offsets, 1)
            windows.append(window.with_start_offset(offset))
        return replace(self, windows=windows, start_projections=())

    def _start_sensitivities(self, point: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each window's residual, some offsets of its start, and their effects on it."""
        states = 2 * self.joint_count
        # The first run has no offset. Each of the others moves one position or one velocity.
        axes = np.eye(states + 1, states, -1).reshape(-1, 2, self.joint_count)
        stds = np.maximum([window.start_std for window in self.windows], _MIN_START_STD)
        all_offsets = axes * stds[:, None]
        runs = [
            window.with_start_offset(offset)
            for window, offsets in zip(self.windows, all_offsets, strict=True)
            for offset in offsets
        ]
        errors = iter(errors_at(self.simulator, runs, self.free_parameters.values(point)))
        for offsets in all_offsets:
            residuals = np.array([next(errors).ravel() for _ in offsets])
            residuals /= self.scale * np.sqrt(residuals.shape[1])
            yield residuals[0], offsets[1:], _START_STD_INFLATION * (residuals[1:] - residuals[0])


def project_out(errors: Sequence[Array], projections: Sequence[Array]) -> list[Array]:
    """Return the part of each window's errors that its initial state cannot explain."""
    return [error - error @ rows.T @ rows for error, rows in zip(errors, projections, strict=True)]


def loss(residuals: Sequence[Array]) -> Array:
    """Sum the windows' Cauchy losses, for each point. A typical window adds about 1."""
    squares = np.array([np.sum(residual**2, axis=-1) for residual in residuals])
    return np.asarray(CAUCHY_TUNING**2 * np.log1p(squares / CAUCHY_TUNING**2).sum(axis=0))


def outlier_weight(residual: Array) -> float:
    """Return a window's weight in reweighted least squares: near 0 for a disturbed one."""
    return float(1 / (1 + residual @ residual / CAUCHY_TUNING**2))
