"""Line charts that stretch to any width. Their lines are SVG, and their labels stay text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array

_MAX_POINTS = 800
_MAX_TICKS = 5
_MARGIN = 0.08

Style = Literal["real", "simulated", "corrected", "range", "estimate"]


@dataclass(frozen=True)
class Line:
    """A line of a chart, or with `upper` the band from `y` to that. NaN leaves a point out."""

    label: str
    style: Style
    x: ArrayLike
    y: ArrayLike
    upper: ArrayLike | None = None


@dataclass(frozen=True)
class Chart:
    """A line chart, as the template draws it. Places are in percent of the plot."""

    title: str
    x_label: str
    lines: Sequence[Line]
    y_span: tuple[float, float]  # The y values that must be visible.
    mark: tuple[float, str] | None = None  # The x and the label of a vertical line.

    def shapes(self) -> Iterator[tuple[Line, str]]:
        """Yield each line that can be drawn, with its points as SVG."""
        for line in self.lines:
            x, y = np.asarray(line.x, float), np.asarray(line.y, float)
            if line.upper is not None:
                x, y = np.r_[x, x[::-1]], np.r_[y, np.asarray(line.upper, float)[::-1]]
            points = np.c_[self.x_place(x), np.clip(self.y_place(y), -50, 150)]
            points = points[np.isfinite(points).all(axis=1)]
            if len(points):
                shown = points[:: len(points) // _MAX_POINTS + 1]
                yield line, " ".join(f"{x:.2f},{y:.1f}" for x, y in shown)

    def legend(self) -> list[Line]:
        return [line for line, _ in self.shapes() if line.label]

    def x_place(self, x: ArrayLike) -> Array:
        return _percent(x, *self._x_limits)

    def y_place(self, y: ArrayLike) -> Array:
        return 100 - _percent(y, *self._y_limits)

    def x_ticks(self) -> list[tuple[float, str]]:
        return [(float(self.x_place(x)), _label(x)) for x in _ticks(*self._x_limits)]

    def y_ticks(self) -> list[tuple[float, str]]:
        return [(float(self.y_place(y)), _label(y)) for y in _ticks(*self._y_limits)]

    @cached_property
    def _x_limits(self) -> tuple[float, float]:
        x = np.concatenate([np.asarray(line.x, float) for line in self.lines])
        low, high = (float(x.min()), float(x.max())) if len(x) else (0.0, 0.0)
        return low, high if high > low else low + 1

    @cached_property
    def _y_limits(self) -> tuple[float, float]:
        low, high = self.y_span
        margin = _MARGIN * (high - low) or 1e-3
        return low - margin, high + margin


def _percent(values: ArrayLike, low: float, high: float) -> Array:
    return np.asarray(100 * (np.asarray(values, float) - low) / (high - low))


def _ticks(low: float, high: float) -> list[float]:
    min_step = (high - low) / _MAX_TICKS
    decade = 10.0 ** math.floor(math.log10(min_step))
    step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= min_step)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _label(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= 10 * size:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.7g}".replace("-", "−")
