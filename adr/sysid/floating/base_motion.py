"""What a log says of a floating base at any moment, from its IMU and from motion capture."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation, Slerp

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.logs.log import Log
from adr.logs.mapping import ACCELEROMETER, ATTITUDE, BASE_POSITION, GYRO
from adr.sysid.smoothing import interpolate

_GRAVITY = np.array([0, 0, 9.81])
_MAX_NORM_ERROR = 0.05
_STEADY_SECONDS = 3.0  # Over this time, no robot's mean acceleration is more than its IMU's bias.
_HALF_WIDTHS = (0.015, 0.025, 0.04)  # Of the fits that give a velocity, in s


class BaseMotion:
    """A base's attitude and spin, and its position or its acceleration, all in the world's axes."""

    def __init__(self, log: Log) -> None:
        self._log = log
        time, quaternions = self.samples(ATTITUDE)
        norms = np.linalg.norm(quaternions, axis=1)
        is_unit = np.abs(norms - 1) < _MAX_NORM_ERROR
        if is_unit.mean() <= 0.5:
            raise InputError(
                f"{log.name}: base.qw to base.qz are no unit quaternion: "
                f"their norm is {np.median(norms):.3g}."
            )
        attitudes = Rotation.from_quat(quaternions[is_unit], scalar_first=True)
        self._slerp = Slerp(time[is_unit], attitudes)
        self.is_tracked = BASE_POSITION[0] in log.base_channels
        self.has = log.has_vector

    def samples(self, channels: list[str]) -> tuple[Array, Array]:
        """Return a vector's own times within the log, and its values."""
        log = self._log
        signals = [log.signals[channel] for channel in channels]
        time = signals[0].time
        first, last = np.searchsorted(time, log.origin + log.time[[0, -1]] + [-1e-9, 1e-9])
        time = time[first:last] if last - first > 1 else log.origin + log.time
        return time - log.origin, np.transpose([signal.held_at(time) for signal in signals])

    def rotation(self, time: Array) -> Array:
        """Return matrices, for times of any shape."""
        within = np.clip(time.ravel(), self._slerp.times[0], self._slerp.times[-1])
        return np.asarray(self._slerp(within).as_matrix().reshape(*time.shape, 3, 3))

    def spin(self, time: Array) -> Array:
        if not self.has(GYRO):
            return self.spin_of_attitude(time)
        local = _at(time, *self.samples(GYRO))
        return np.asarray((self.rotation(time) @ local[..., None])[..., 0])

    def spin_of_attitude(self, time: Array) -> Array:
        back = self.rotation(time).mT[:, None]
        return self._rate(time, lambda near: rotation_vectors(self.rotation(near) @ back))

    def position(self, time: Array) -> Array:
        return _at(time, *self.samples(BASE_POSITION))

    def velocity(self, time: Array) -> Array:
        return self._rate(time, self.position)

    def dead_reckoning(self, time: Array) -> tuple[Array, Array]:
        """Return the accelerometer's velocity and position. They drift, so compare near ones."""
        own_time, velocity, position = self._integrals
        return _at(time, own_time, velocity), _at(time, own_time, position)

    def specific_force(self) -> tuple[Array, Array]:
        time, local = self.samples(ACCELEROMETER)
        return time, (self.rotation(time) @ local[..., None])[..., 0]

    @cached_property
    def _integrals(self) -> tuple[Array, Array, Array]:
        time, force = self.specific_force()
        at_rest = force.mean(axis=0) if np.ptp(time) > _STEADY_SECONDS else _GRAVITY
        velocity = cumulative_trapezoid(force - at_rest, time, axis=0, initial=0)
        return time, velocity, cumulative_trapezoid(velocity, time, axis=0, initial=0)

    def _rate(self, time: Array, signal: Callable[[Array], Array]) -> Array:
        """Return a slope from the surest of some parabolas, which is narrow near an impact."""
        own: Array = self._slerp.times
        slopes, variances = [], []
        for half_width in _HALF_WIDTHS:
            count = min(2 * max(round(half_width / np.median(np.diff(own))), 2) + 1, len(own))
            first = np.clip(np.searchsorted(own, time - 1e-9) - count // 2, 0, len(own) - count)
            near = own[first[:, None] + np.arange(count)]
            powers, values = (near - time[:, None])[..., None] ** np.arange(3), signal(near)
            weights = np.linalg.pinv(powers)
            scatter = np.sum((powers @ weights @ values - values) ** 2, axis=(1, 2))
            slopes.append((weights @ values)[:, 1])
            variances.append(scatter / max(count - 3, 1) * np.sum(weights[:, 1] ** 2, axis=1))
        return np.asarray(np.array(slopes)[np.argmin(variances, axis=0), np.arange(len(time))])


def rotation_vectors(matrices: Array) -> Array:
    """Return each rotation's axis times its angle. A matrix need be only nearly orthogonal."""
    sines = (matrices - matrices.mT)[..., [2, 0, 1], [1, 2, 0]] / 2
    sine = np.linalg.norm(sines, axis=-1, keepdims=True)
    cosine = (np.trace(matrices, axis1=-2, axis2=-1)[..., None] - 1) / 2
    return np.asarray(sines * np.arctan2(sine, cosine) / np.maximum(sine, 1e-12))


def _at(time: Array, own_time: Array, columns: Array) -> Array:
    order = np.argsort(time.ravel())
    values = np.empty((time.size, columns.shape[1]))
    values[order] = interpolate(time.ravel()[order], own_time, columns)
    return values.reshape(*time.shape, -1)
