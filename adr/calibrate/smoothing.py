"""The state at the start of a window, from a local cubic fit of the measured position.

Logged velocities are too noisy, or lag too much, to start a simulation from.
"""

import numpy as np

from adr.arrays import Array

_DEGREE = 3
_LEAST_SAMPLES = 7
_NARROWEST = 0.015
_WIDEST = 0.13
_MOST_PLACES = 200


def start_states(time: Array, position: Array, starts: Array) -> tuple[Array, Array]:
    """Return positions and velocities at `starts`, each shaped (starts, joints)."""
    return _states(time, position, starts, _half_width(time, position))


def _half_width(time: Array, position: Array) -> float:
    """Choose how many seconds a fit reaches to either side.

    Too narrow, and the velocity changes with the width because of noise; too wide, because the
    cubic cuts corners. The best width is where it changes least.
    """
    widths = [max(_NARROWEST, float(np.median(np.diff(time))) * _LEAST_SAMPLES / 2)]
    while len(widths) < 2 or widths[-1] * np.sqrt(2) < _WIDEST:
        widths.append(widths[-1] * np.sqrt(2))
    places = time[:: max(len(time) // _MOST_PLACES, 1)]
    velocities = [_states(time, position, places, width)[1] for width in widths]
    changes = np.mean(np.diff(velocities, axis=0) ** 2, axis=(1, 2))
    return widths[int(np.argmin(changes))]


def _states(time: Array, position: Array, places: Array, half_width: float) -> tuple[Array, Array]:
    fits = np.array([_cubic(time, position, place, half_width) for place in places])
    return fits[:, 0], fits[:, 1]


def _cubic(time: Array, position: Array, at: float, half_width: float) -> Array:
    """Return the coefficients about `at`. Near an end of the log the fit reaches inward."""
    middle = min(max(at, time[0] + half_width), time[-1] - half_width)
    first, end = np.searchsorted(time, [middle - half_width, middle + half_width])
    if end - first < _LEAST_SAMPLES:
        nearest = np.searchsorted(time, at)
        first = np.clip(nearest - _LEAST_SAMPLES // 2, 0, len(time) - _LEAST_SAMPLES)
        end = first + _LEAST_SAMPLES
    powers = np.vander(time[first:end] - at, _DEGREE + 1, increasing=True)
    coefficients: Array = np.linalg.lstsq(powers, position[first:end])[0]
    return coefficients
