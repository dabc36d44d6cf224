"""The objective of a fit through contact: short replays, whose starts are nuisance parameters.

No sensor tells a base's height and velocity well enough, and a millimeter decides whether a foot
bears weight. So each window's start is fitted too, and what it could still explain is discounted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.core.arrays import Array
from adr.sysid.fit.objective import FreeParameters, Objective
from adr.sysid.fit.replay_objective import project_out
from adr.sysid.fit.unmodeled import UnmodeledEffects
from adr.sysid.floating.windows import JOINTS, TRAVEL, TURN, FloatingWindow, floating_errors
from adr.sysid.replay import Simulator

# How far off a start may be: in height, tilt, velocity, spin, the IMU's lag, and a joint's speed
_FROM_LEGS = (0.005, 0.01, 0.15, 0.1, 0.005, 1.0)
_TRACKED = (0.002, 0.005, 0.05, 0.3, 0.0, 1.0)
_BASE_OFFSETS = 10
_PROBE = 0.2  # Of that
_INDEPENDENT_ERRORS = 30  # In one window, which weighs them against the start's prior
_MIN_SCALE = 1e-5


@dataclass(frozen=True)
class FittedStart:
    """A window's start, moved by an `offset` in standard deviations."""

    original: FloatingWindow
    offset: Array
    effects: Array | None = None  # On the errors, shaped (offsets, samples, columns)

    @classmethod
    def of(cls, window: FloatingWindow) -> "FittedStart":
        return cls(window, np.zeros(_BASE_OFFSETS + window.joint_count))

    @cached_property
    def window(self) -> FloatingWindow:
        sizes = _TRACKED if self.original.is_tracked else _FROM_LEGS
        std = np.repeat(sizes, [1, 2, 3, 3, 1, self.original.joint_count])
        return self.original.with_other_start(std * self.offset)

    def moved(self, step: Array) -> "FittedStart":
        return replace(self, offset=self.offset + step)


@dataclass(frozen=True, kw_only=True)
class FloatingObjective(Objective):
    """The errors of the joints, of the base's turn and of its travel, each by its typical size."""

    simulator: Simulator
    starts: Sequence[FittedStart]
    scales: Array | float = 1.0
    difference_step: float = 0.03  # Contacts come and go, which makes the error jagged.
    is_floating: bool = True

    @classmethod
    def near(
        cls,
        point: Array,
        simulator: Simulator,
        free_parameters: FreeParameters,
        windows: Sequence[FloatingWindow],
    ) -> "FloatingObjective":
        """Return an objective with the starts as measured, and the scales of `point`."""
        starts = [*map(FittedStart.of, windows)]
        return cls(free_parameters=free_parameters, simulator=simulator, starts=starts).rescaled(
            point
        )

    @property
    def windows(self) -> list[FloatingWindow]:
        return [start.window for start in self.starts]

    @property
    def joint_count(self) -> int:
        return self.starts[0].original.joint_count + 6

    def errors_at(self, point: Array) -> list[Array]:
        return floating_errors(self.simulator, self.windows, self.free_parameters.values(point))

    def residuals(self, points: Array) -> list[Array]:
        runs = [window for window in self.windows for _ in points]
        values = np.tile(self.free_parameters.values(points), (len(self.starts), 1))
        return self._residuals(floating_errors(self.simulator, runs, values))

    def effect_jacobians(self, point: Array, effects: UnmodeledEffects) -> list[Array]:
        values = self.free_parameters.values(point)
        paths = self.simulator.simulate(self.windows, np.tile(values, (len(self.starts), 1)))
        added = effects.torques_along(paths, self.simulator.time_step)
        runs = [
            replace(window, extra_torque=torque)
            for index, window in enumerate(self.windows)
            for torque in (0 * added[0, :, index], *added[:, :, index])
        ]
        residuals = self._residuals(floating_errors(self.simulator, runs, values))
        return [(rows[1:] - rows[0]).T for rows in residuals]

    def model_error_share(self, residuals: Sequence[Array]) -> float:
        """No engine's contacts are a real floor's, and their error dwarfs the noise."""
        return 1.0

    def rescaled(self, point: Array) -> "FloatingObjective":
        errors, scales = self.errors_at(point), np.ones(self.joint_count)
        for group in (JOINTS, TURN, TRAVEL):
            if scales[group].size:
                typical = np.median([np.sqrt(np.mean(error[:, group] ** 2)) for error in errors])
                scales[group] = max(typical, _MIN_SCALE)
        return replace(self, scales=scales)

    def with_common_offset(self) -> "FloatingObjective":
        """Move each start's prior by the median offset, as soft feet sink in at every start."""
        common = np.median([start.offset for start in self.starts], axis=0)
        common[_BASE_OFFSETS:] = 0
        starts = [
            FittedStart(replace(start, offset=common).window, start.offset - common, start.effects)
            for start in self.starts
        ]
        return replace(self, starts=starts)

    def with_fitted_starts(self, point: Array) -> "FloatingObjective":
        """Move each start by one Gauss-Newton step, or by as much of that as helps."""
        count = len(self.starts[0].offset)
        probes = _PROBE * np.vstack([np.zeros(count), np.eye(count)])
        trials = []
        for start, errors in zip(
            self.starts, self._try(point, [probes] * len(self.starts)), strict=True
        ):
            start = replace(start, effects=(slopes := (errors[1:] - errors[0]) / _PROBE))
            effects, residual = self._scaled(slopes), self._scaled(errors[:1])[0]
            hessian = effects @ effects.T + np.eye(count) / _INDEPENDENT_ERRORS
            step = -np.linalg.solve(
                hessian, effects @ residual + start.offset / _INDEPENDENT_ERRORS
            )
            trials.append((start, np.outer([0, 0.4, 1], step)))
        starts = []
        for (start, steps), errors in zip(
            trials, self._try(point, [steps for _, steps in trials]), strict=True
        ):
            priors = np.sum((start.offset + steps) ** 2, axis=1) / _INDEPENDENT_ERRORS
            costs = np.sum(self._scaled(errors) ** 2, axis=1) + priors
            starts.append(start.moved(steps[costs.argmin()]))
        return replace(self, starts=starts).with_common_offset().rescaled(point)

    def _try(self, point: Array, steps: Sequence[Array]) -> list[Array]:
        """Return each window's errors from its start moved by each of its steps."""
        pairs = zip(self.starts, steps, strict=True)
        runs = [start.moved(step).window for start, own in pairs for step in own]
        errors = floating_errors(self.simulator, runs, self.free_parameters.values(point))
        return self._by_window(errors)

    def _by_window(self, errors: Sequence[Array]) -> list[Array]:
        count = len(errors) // len(self.starts)
        return [np.array(errors[first : first + count]) for first in range(0, len(errors), count)]

    def _scaled(self, errors: Array) -> Array:
        return np.asarray((errors / self.scales).reshape(len(errors), -1) / np.sqrt(errors[0].size))

    def _residuals(self, errors: Sequence[Array]) -> list[Array]:
        shifts, projections = zip(*self._discounts, strict=True)
        pairs = zip(self._by_window(errors), shifts, strict=True)
        return project_out([self._scaled(rows) - shift for rows, shift in pairs], projections)

    @cached_property
    def _discounts(self) -> list[tuple[Array | float, Array]]:
        """For each window, what its offset has added, and the rows that span what any could."""
        discounts: list[tuple[Array | float, Array]] = []
        for start in self.starts:
            if start.effects is None:
                discounts.append(
                    (0.0, np.empty((0, len(start.original.measured) * self.joint_count)))
                )
                continue
            effects = self._scaled(start.effects)
            _, sizes, directions = np.linalg.svd(effects, full_matrices=False)
            kept = 1 / np.sqrt(1 + _INDEPENDENT_ERRORS * sizes**2)
            discounts.append((start.offset @ effects, directions * np.sqrt(1 - kept)[:, None]))
        return discounts
