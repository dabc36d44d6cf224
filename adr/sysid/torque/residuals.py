"""The residuals of a regression on inverse dynamics, window by window.

Accelerations are too noisy to use as they are. The whole equation is therefore smoothed, with one
kernel for all its terms, which leaves it true.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from adr.core.arrays import Array
from adr.logs.log import Log
from adr.sim.model import catalogue
from adr.sim.model.rig import LONGEST_STEP
from adr.sysid.fit.unmodeled import UnmodeledEffects
from adr.sysid.smoothing import SmoothedMotion, interpolate
from adr.sysid.torque.balance import Motion, TorqueBalance
from adr.sysid.windows import WINDOW, subsample

_HALF_WIDTH, _ROWS_PER_WINDOW = 0.1, 10  # The kernel's in seconds, and how often it is applied
_SPAN = 2 * _HALF_WIDTH + WINDOW * (1 - 1 / _ROWS_PER_WINDOW)
_MAX_WINDOWS = 120
_CERTAIN_DIRECTION = 3.0  # The least speed, in standard deviations of its estimate
_MIN_CERTAIN_SPEED = 1e-3


class LogResiduals:
    """Some windows of one log. Results are shaped (..., windows, rows, free joints)."""

    def __init__(self, balance: TorqueBalance, log: Log, starts: Array) -> None:
        self._balance, self._log = balance, log
        step = balance.time_step
        offsets = np.arange(math.ceil(_SPAN / step) + 1) * step
        centers = _HALF_WIDTH + np.arange(_ROWS_PER_WINDOW) * WINDOW / _ROWS_PER_WINDOW
        kernel = np.maximum(1 - ((offsets - centers[:, None]) / _HALF_WIDTH) ** 2, 0) ** 2
        self._kernel = kernel / kernel.sum(axis=1, keepdims=True)

        smoothed = SmoothedMotion(log.time, log.position)
        self._stretches = stretches = balance.cut(log, smoothed, starts, len(offsets))
        position, velocity = (
            each[balance.lead_steps :] for each in (stretches.position, stretches.velocity)
        )
        around = np.r_[-step, offsets, offsets[-1] + step]
        raw = np.stack([interpolate(at + around, log.time, log.position) for at in starts], axis=1)
        certain = np.maximum(_CERTAIN_DIRECTION * smoothed.state_std[1], _MIN_CERTAIN_SPEED)
        direction = np.clip(velocity / certain, -1, 1)
        self._motion = Motion(position, velocity, np.diff(raw, 2, axis=0) / step**2, direction)
        self._smooth_motion = Motion(*map(self._smooth, self._motion))
        self._regressor = lru_cache(2)(self._regressor_at)
        self._shape = len(starts), _ROWS_PER_WINDOW, -1
        resting = self._smooth(1 - np.abs(direction))[:, balance.is_free]
        self.resting = resting.reshape(self._shape)  # The share of the time

    @classmethod
    def covering(cls, balance: TorqueBalance, log: Log, starts: Array) -> "LogResiduals":
        """Return those of a replay's windows, as nearly as the log's ends allow."""
        return cls(balance, log, np.clip(starts - _HALF_WIDTH, *_span_of_starts(balance, log)))

    def at(self, values: Array) -> Array:
        """Return the imbalance in N m for each row of the config's parameters."""
        balance = self._balance
        physics = balance.physics(values, self._log)
        applied = np.array([*map(self._smooth, balance.applied(physics, self._stretches))])
        geometries = np.hstack([physics[catalogue.BIAS], physics.gravity()]).tolist()
        rigid = np.empty_like(applied)
        inertial_values = balance.inertial_values(physics)
        for geometry in dict.fromkeys(map(tuple, geometries)):
            rows = np.equal(geometries, geometry).all(axis=1)
            rigid[rows] = np.moveaxis(self._regressor(geometry) @ inertial_values[rows].T, -1, 0)
        imbalance = balance.imbalance(physics, applied, rigid, self._smooth_motion)
        # In the log's own units, or a weaker motor on a lighter robot would always fit better.
        imbalance /= balance.gains(physics)[:, None]
        return imbalance.reshape(len(values), *self._shape)

    def beyond_stiction(self, values: Array) -> Array:
        """Return the imbalance less what friction may hold while a joint rests."""
        friction = self._balance.physics(values, self._log)[catalogue.FRICTION]
        held = friction[:, None, None, self._balance.is_free] * np.minimum(2 * self.resting, 1)
        imbalance = self.at(values)
        return np.asarray(imbalance - np.clip(imbalance, -held, held))

    def effects_at(self, values: Array, effects: UnmodeledEffects) -> Array:
        """Return what each effect adds to the imbalance, at one set of values."""
        balance, motion = self._balance, self._motion
        physics = balance.physics(values[None], self._log)
        [applied] = balance.applied(physics, self._stretches)
        torques = effects.torques(
            motion.position, motion.velocity, motion.direction, applied, balance.time_step
        )
        added = balance.on_free_joints(np.array([*map(self._smooth, torques)]))
        return (added / balance.gains(physics)).reshape(len(torques), *self._shape)

    def torques(self, values: Array) -> Array:
        """Return what is applied, at one set of values."""
        physics = self._balance.physics(values[None], self._log)
        applied = self._smooth(self._balance.applied(physics, self._stretches)[0])
        return self._balance.on_free_joints(applied).reshape(self._shape)

    def _regressor_at(self, geometry: tuple[float, ...]) -> Array:
        bias, gravity = np.split(np.array(geometry), [-3])
        steps, windows, _ = self._motion.position.shape
        size = max(self._balance.samples_per_regressor // steps, 1)
        chunks = (
            Motion(*(each[:, first : first + size] for each in self._motion))
            for first in range(0, windows, size)
        )
        regressors = (self._balance.regressor(chunk, bias, gravity) for chunk in chunks)
        return np.concatenate([*map(self._smooth, regressors)])

    def _smooth(self, signal: Array) -> Array:
        """From (steps, windows, ...) to the rows of one window after another."""
        rows = np.tensordot(self._kernel, signal, 1).swapaxes(0, 1)
        return rows.reshape(-1, *signal.shape[2:])


def residuals_of(balance: TorqueBalance, logs: Sequence[Log]) -> list[LogResiduals]:
    """Spread windows evenly over the logs. One that is too short for any is left out."""
    windows = [
        (log, start) for log in logs for start in np.arange(*_span_of_starts(balance, log), WINDOW)
    ]
    starts: dict[Log, list[float]] = {}
    for log, start in subsample(windows, _MAX_WINDOWS):
        starts.setdefault(log, []).append(start)
    return [LogResiduals(balance, log, np.array(own)) for log, own in starts.items()]


def is_long_enough(log: Log) -> bool:
    return bool(np.ptp(log.time) > _SPAN + 4 * LONGEST_STEP)


def _span_of_starts(balance: TorqueBalance, log: Log) -> tuple[float, float]:
    margin = 2 * balance.time_step
    return log.time[0] + margin, log.time[-1] - _SPAN - margin
