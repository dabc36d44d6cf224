"""Delays of commands, sensor readings and camera frames."""

import math

import numpy as np

from adr.core.arrays import Array, Indices


class DelayLine:
    """A ring buffer that delays each signal by its own number of steps, which may be fractional."""

    def __init__(self, robots: int, width: int, max_steps: float) -> None:
        self._buffer = np.zeros((math.floor(max_steps + 1e-9) + 2, robots, width))
        self._flat = self._buffer.reshape(-1)
        self._newest = 0
        self._cells = np.arange(robots * width).reshape(robots, width)
        self._offsets = self._cells.copy()
        self._fraction = np.zeros((robots, width))

    def reset(self, robots: Indices, steps: Array, initial: Array | float) -> None:
        """Take new delays, and a past in which the signals were `initial` all along."""
        self._buffer[:, robots] = initial
        self._fraction[robots], whole = np.modf(steps)
        self._offsets[robots] = self._cells[robots] - whole.astype(np.intp) * self._cells.size

    def advance(self, signal: Array) -> Array:
        """Take the next step's signals, and return the delayed ones, linearly interpolated."""
        self._newest = (self._newest + 1) % len(self._buffer)
        self._buffer[self._newest] = signal
        # A negative index wraps around by itself.
        index = self._offsets + self._newest * self._cells.size
        newer, older = self._flat[index], self._flat[index - self._cells.size]
        return newer + self._fraction * (older - newer)
