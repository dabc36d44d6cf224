"""What a real lens and sensor do to a perfect image, of floats from 0 to 1.

An image is shaped (3, height, width) here, since NumPy is slow along a short last axis.
"""

from functools import cache

import numpy as np

from adr.core.arrays import Array


@cache
def rays(height: int, width: int) -> Array:
    """Return how far right and how far up each pixel's middle is, in halves of the height."""
    down, right = np.mgrid[:height, :width] + 0.5
    return np.array([2 * right - width, height - 2 * down], np.float32) / np.float32(height)


def distorted(image: Array, strength: float) -> Array:
    """A pixel at radius r shows what lay at r (1 + strength r²), which is a barrel above 0."""
    _, height, width = image.shape
    right, up = rays(height, width)
    stretch = (1 + strength * (right**2 + up**2)) * (height / 2)
    column = np.clip((width - 1) / 2 + right * stretch, 0, width - 1.001)
    row = np.clip((height - 1) / 2 - up * stretch, 0, height - 1.001)
    (across, left), (down, top) = np.modf(column), np.modf(row)
    corner, pixels = (top * width + left).astype(np.intp), image.reshape(3, -1)
    a, b, c, d = (pixels.take(corner + step, axis=1) for step in (0, 1, width, width + 1))
    upper, lower = a + across * (b - a), c + across * (d - c)
    blended: Array = upper + down * (lower - upper)
    return blended


def blurred(image: Array, pixels: float) -> Array:
    """By a Gaussian with this standard deviation."""

    def along(length: int) -> Array:
        places = np.arange(length, dtype=np.float32)
        weights = np.exp(-np.minimum(((places[:, None] - places) / pixels) ** 2 / 2, 30))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    return along(image.shape[1]) @ image @ along(image.shape[2]).T


def exposed(image: Array, brightness: float, contrast: float, white_balance: float) -> Array:
    """White balance scales red up and blue down, contrast turns about 0.5, and brightness adds."""
    gain = np.array([1 + white_balance, 1, 1 - white_balance], np.float32)[:, None, None]
    shown: Array = image * (contrast * gain) + (0.5 * (1 - contrast) + brightness)
    return shown
