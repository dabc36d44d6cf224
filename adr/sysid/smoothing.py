"""A robot's state at any moment of a log, from local cubic fits of the measured position.

Logged velocities are too noisy, or lag too much, to start a simulation from.
"""

import numpy as np
from scipy.signal import savgol_filter

from adr.core.arrays import Array, Mask

_DEGREE = 3
_MIN_REACH = 3
"""In samples, to either side."""
_NARROWEST, _WIDEST = 0.015, 0.13
_STILL = 6.0
_MIN_MOTION, _MAX_JITTER = 2e-4, 0.02


class SmoothedMotion:
    def __init__(self, time: Array, position: Array) -> None:
        """Choose how far a fit reaches to either side.

        Too narrow, and the velocity changes with the width because of noise; too wide, because
        the cubic cuts corners. The best width is where it changes least.
        """
        self._time, period = np.linspace(time[0], time[-1], len(time), retstep=True)
        even = interpolate(self._time, time, position)
        widths = [max(_NARROWEST, _MIN_REACH * float(period))]
        while len(widths) < 2 or widths[-1] * np.sqrt(2) < _WIDEST:
            widths.append(widths[-1] * np.sqrt(2))
        lengths = [2 * min(round(each / period), (len(time) - 1) // 2) + 1 for each in widths]
        velocities = [savgol_filter(even, each, _DEGREE, 1, period, axis=0) for each in lengths]
        changes = np.mean(np.diff(velocities, axis=0) ** 2, axis=1)
        best = int(np.argmin(changes.sum(axis=1)))
        self._position = savgol_filter(even, lengths[best], _DEGREE, axis=0)
        self._velocity = velocities[best]
        position_std = np.std(even - self._position, axis=0)
        self.state_std: Array = np.array([position_std, changes[best] ** 0.5])
        """About how far off each joint's position and velocity may be, shaped (2, joints)."""

    def state(self, time: Array) -> tuple[Array, Array]:
        """Return positions and velocities, shaped (times, joints). Before the log they hold."""
        velocity = (
            interpolate(time, self._time, self._velocity) * (time >= self._time[0] - 1e-9)[:, None]
        )
        return interpolate(time, self._time, self._position), velocity


def interpolate(wanted: Array, time: Array, columns: Array) -> Array:
    """Interpolate each column. Only the rows near `wanted`, which is sorted, are touched."""
    first, last = np.searchsorted(time, [wanted[0], wanted[-1]])
    near = slice(max(first - 1, 0), last + 1)
    return np.stack([np.interp(wanted, time[near], each) for each in columns[near].T], axis=-1)


def sample_noise(samples: Array) -> Array:
    """Return each column's noise from one sample to the next, which smooth motion hardly raises."""
    if len(samples) < 4:
        return np.zeros(samples.shape[1:])
    noise: Array = np.sqrt(np.mean(np.diff(samples, 2, axis=0) ** 2, axis=0) / 6)
    return noise


def moves(position: Array) -> Mask:
    """Tell for each column whether it varies by more than a sensor's noise could explain."""
    noise = np.clip(_STILL * sample_noise(position), _MIN_MOTION, _MAX_JITTER)
    moving: Mask = position.std(axis=0) > noise
    return moving
