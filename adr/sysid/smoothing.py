"""A robot's state at any moment of a log, from local cubic fits (Savitzky-Golay) of its positions.

Logged velocities are too noisy, or lag too much, to start a simulation from.
"""

import numpy as np
from scipy.signal import savgol_filter

from adr.core.arrays import Array

_DEGREE = 3
_MIN_HALF_WIDTH_SAMPLES = 3
_MIN_HALF_WIDTH, _MAX_HALF_WIDTH = 0.015, 0.13  # seconds


class SmoothedMotion:
    """The smoothed positions and velocities of a log's joints.

    If the fits are too narrow, the velocity changes with their width because of noise; if too
    wide, because the cubic cuts corners. The width is chosen where it changes least.
    """

    def __init__(self, time: Array, position: Array, has_impacts: bool = False) -> None:
        """Motion that `has_impacts` gets the narrowest fits that there are."""
        self._time, period = np.linspace(time[0], time[-1], len(time), retstep=True)
        resampled = interpolate(self._time, time, position)
        samples, widest = (2, 0.0) if has_impacts else (_MIN_HALF_WIDTH_SAMPLES, _MAX_HALF_WIDTH)
        half_widths = [max(_MIN_HALF_WIDTH, samples * float(period))]
        while len(half_widths) < 2 or half_widths[-1] * np.sqrt(2) < widest:
            half_widths.append(half_widths[-1] * np.sqrt(2))
        widths = [2 * min(round(half / period), (len(time) - 1) // 2) + 1 for half in half_widths]
        velocities = [_filtered(resampled, width, deriv=1, delta=period) for width in widths]
        changes = np.mean(np.diff(velocities, axis=0) ** 2, axis=1)
        best = int(np.argmin(changes.sum(axis=1)))
        self._position = _filtered(resampled, widths[best])
        self._velocity = velocities[best]
        position_std = np.std(resampled - self._position, axis=0)
        self.state_std: Array = np.array([position_std, changes[best] ** 0.5])
        """About how far off each joint's position and velocity may be, shaped (2, joints)."""

    def state(self, time: Array) -> tuple[Array, Array]:
        """Return positions and velocities, shaped (times, joints). Before the log, it rests."""
        has_begun = time >= self._time[0] - 1e-9
        velocity = interpolate(time, self._time, self._velocity) * has_begun[:, None]
        return interpolate(time, self._time, self._position), velocity


def _filtered(columns: Array, width: int, **options: float) -> Array:
    if not columns.size:  # A free object has no joints.
        return columns
    return np.asarray(savgol_filter(columns, width, _DEGREE, axis=0, **options))


def interpolate(new_time: Array, time: Array, columns: Array) -> Array:
    """Interpolate each column. Only the rows near `new_time`, which is sorted, are touched."""
    first, last = np.searchsorted(time, [new_time[0], new_time[-1]])
    near = slice(max(first - 1, 0), last + 1)
    rows = [np.interp(new_time, time[near], column) for column in columns[near].T]
    return np.reshape(rows, (len(rows), len(new_time))).T


def sample_noise(samples: Array) -> Array:
    """Return each column's noise std, from second differences, which smooth motion hardly has."""
    if len(samples) < 4:
        return np.zeros(samples.shape[1:])
    return np.asarray(np.sqrt(np.mean(np.diff(samples, 2, axis=0) ** 2, axis=0) / 6))
