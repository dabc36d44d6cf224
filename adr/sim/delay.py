"""A delay line for many signals, each with its own delay, which may be a fraction of a step."""

import math

import numpy as np

from adr.core.arrays import Array, Indices


class DelayLine:
    def __init__(self, robots: int, width: int, most_steps: float) -> None:
        self._past = np.zeros((math.floor(most_steps + 1e-9) + 2, robots, width))
        self._flat = self._past.reshape(-1)
        self._newest = 0
        self._places = np.arange(robots * width).reshape(robots, width)
        self._offsets = self._places.copy()
        self._fraction = np.zeros((robots, width))

    def reset(self, robots: Indices, steps: Array, earlier: Array | float) -> None:
        """Take new delays, and a past in which the signals were `earlier` all along."""
        self._past[:, robots] = earlier
        self._fraction[robots], whole = np.modf(steps)
        self._offsets[robots] = self._places[robots] - whole.astype(np.intp) * self._places.size

    def advance(self, signal: Array) -> Array:
        """Take the next step's signals, and return the delayed ones, linearly interpolated."""
        self._newest = (self._newest + 1) % len(self._past)
        self._past[self._newest] = signal
        # A negative index wraps around by itself.
        index = self._offsets + self._newest * self._places.size
        newer, older = self._flat[index], self._flat[index - self._places.size]
        delayed: Array = newer + self._fraction * (older - newer)
        return delayed
