"""The objective of a fit by replay: the error in position, over windows that start as measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sysid.branches import rounds_of, split_rounds
from adr.sysid.fit.objective import FreeParameters, Objective, outlier_weight
from adr.sysid.fit.unmodeled import UnmodeledEffects
from adr.sysid.replay import Simulator, errors_at, median_rmse, replay
from adr.sysid.windows import Window

_MIN_SCALE = 2e-5
_MIN_START_STD = np.array([[1e-4], [2e-3]])
_START_STD_INFLATION = 30.0  # Generous, since smoothing takes correlated noise for motion.
_SIMULATOR_ERROR = 4e-4  # The time step's, in rad or m in a window, which noise may hide.
_MAX_NOISE_CORRELATION = 0.95
_NOISE_ALLOWANCE = 1.5
_EFFECT_STEP = 0.5  # Of an effect's typical size


@dataclass(frozen=True)
class ReplayObjective(Objective):
    """The replay errors of some windows."""

    simulator: Simulator
    windows: Sequence[Window]
    scale: float = 1.0  # The typical error, in rad or m.
    start_projections: Sequence[Array] = ()
    """For each window, the rows that span what an error in its initial state can explain."""

    @classmethod
    def near(
        cls,
        point: Array,
        simulator: Simulator,
        free_parameters: FreeParameters,
        windows: Sequence[Window],
    ) -> "ReplayObjective":
        """Return an objective whose scale is the typical error at `point`."""
        errors = errors_at(simulator, windows, free_parameters.values(point))
        scale = max(median_rmse(windows, errors), _MIN_SCALE)
        return cls(simulator, windows, scale, free_parameters=free_parameters)

    @property
    def influence(self) -> Mask:
        return self.simulator.influence[self.free_parameters.free]

    @property
    def hidden_error(self) -> float:
        return _SIMULATOR_ERROR / self.scale

    @property
    def joint_count(self) -> int:
        return len(self.windows[0].moves)

    def residuals(self, points: Array) -> list[Array]:
        errors = replay(self.simulator, self.windows, self.free_parameters.values(points))
        errors = [(error / self.scale).reshape(len(points), -1) for error in errors]
        if self.start_projections:
            errors = project_out(errors, self.start_projections)
        return [error / np.sqrt(error.shape[1]) for error in errors]

    def effect_jacobians(self, point: Array, effects: UnmodeledEffects) -> list[Array]:
        values = np.tile(self.free_parameters.values(point), (len(self.windows), 1))
        paths = self.simulator.simulate(self.windows, values)
        torques = effects.torques_along(paths, self.simulator.time_step)
        influence = effects.joints @ self.simulator.same_branch
        rounds = rounds_of(influence)
        added = np.tensordot(_EFFECT_STEP * np.vstack([0 * rounds[0], rounds]), torques, 1)
        runs = [
            replace(window, extra_torque=torque)
            for index, window in enumerate(self.windows)
            for torque in added[:, :, index]
        ]
        projections = [rows for rows in self.start_projections for _ in added]
        residuals = replace(self, windows=runs, start_projections=projections).residuals_at(point)
        by_window = (residuals[at : at + len(added)] for at in range(0, len(runs), len(added)))
        return [
            split_rounds(np.array(new) - old, rounds, influence) / _EFFECT_STEP
            for old, *new in by_window
        ]

    def model_error_share(self, residuals: Sequence[Array]) -> float:
        """Noise shows from sample to sample, and a wrong model in slow departures."""
        total = 0.0
        lag_one, lag_two = np.zeros((2, self.joint_count))
        for residual in residuals:
            weight = outlier_weight(residual)
            by_joint = residual.reshape(-1, self.joint_count)
            total += weight * float(np.sum(by_joint**2))
            lag_one += weight * np.sum((by_joint[1:] - by_joint[:-1]) ** 2, axis=0)
            lag_two += weight * np.sum((by_joint[2:] - by_joint[:-2]) ** 2, axis=0)
        correlation = np.clip(lag_two / np.maximum(lag_one, 1e-30) - 1, 0, _MAX_NOISE_CORRELATION)
        noise = lag_one / 2 / (1 - correlation)
        return float(max(1 - _NOISE_ALLOWANCE * noise.sum() / max(total, 1e-30), 0))

    def with_start_projection(self, point: Array) -> "ReplayObjective":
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

    def with_fitted_starts(self, point: Array) -> "ReplayObjective":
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
        # Each offset moves one position or one velocity. The first run has none.
        axes = np.eye(2 * self.joint_count).reshape(-1, 2, self.joint_count)
        influence = np.tile(self.simulator.same_branch, (2, 1))
        rounds = rounds_of(influence)
        stds = np.maximum([window.start_std for window in self.windows], _MIN_START_STD)
        all_offsets = axes * stds[:, None]
        runs = [
            window.with_start_offset(offset)
            for window, offsets in zip(self.windows, all_offsets, strict=True)
            for offset in (0 * offsets[0], *np.tensordot(rounds, offsets, 1))
        ]
        errors = iter(errors_at(self.simulator, runs, self.free_parameters.values(point)))
        for offsets in all_offsets:
            residuals = np.array([next(errors) for _ in range(len(rounds) + 1)])
            residuals /= self.scale * np.sqrt(residuals[0].size)
            effects = (residuals[1:] - residuals[0])[rounds.argmax(axis=0)] * influence[:, None]
            yield (
                residuals[0].ravel(),
                offsets,
                _START_STD_INFLATION * effects.reshape(len(axes), -1),
            )


def project_out(errors: Sequence[Array], projections: Sequence[Array]) -> list[Array]:
    """Return the part of each window's errors that its initial state cannot explain."""
    return [error - error @ rows.T @ rows for error, rows in zip(errors, projections, strict=True)]
