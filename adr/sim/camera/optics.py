"""Lens distortion, blur and exposure, applied to an ideal image of floats from 0 to 1.

An image is shaped (3, height, width) here, since NumPy is slow along a short last axis.
"""

from functools import cache

import numpy as np

from adr.core.arrays import Array


@cache
def pixel_coordinates(height: int, width: int) -> Array:
    """Return how far right and how far up each pixel's middle is, in halves of the height."""
    down, right = np.mgrid[:height, :width] + 0.5
    return np.array([2 * right - width, height - 2 * down], np.float32) / np.float32(height)


def distort(image: Array, strength: float) -> Array:
    """Show at radius r what lay at r (1 + strength r²), which is barrel distortion above 0."""
    _, height, width = image.shape
    right, up = pixel_coordinates(height, width)
    stretch = (1 + strength * (right**2 + up**2)) * (height / 2)
    # Bilinear interpolation between the four pixels around each source point.
    across, column = np.modf(np.clip((width - 1) / 2 + right * stretch, 0, width - 1.001))
    down, row = np.modf(np.clip((height - 1) / 2 - up * stretch, 0, height - 1.001))
    corner = (row * width + column).astype(np.intp)
    pixels = image.reshape(3, -1)
    a, b, c, d = (pixels.take(corner + step, axis=1) for step in (0, 1, width, width + 1))
    upper, lower = a + across * (b - a), c + across * (d - c)
    distorted: Array = upper + down * (lower - upper)
    return distorted


def blur(image: Array, std: float) -> Array:
    """Apply a Gaussian blur, whose `std` is in pixels."""

    def kernel(length: int) -> Array:
        pixels = np.arange(length, dtype=np.float32)
        weights = np.exp(-np.minimum(((pixels[:, None] - pixels) / std) ** 2 / 2, 30))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    return kernel(image.shape[1]) @ image @ kernel(image.shape[2]).T


def expose(image: Array, brightness: float, contrast: float, white_balance: float) -> Array:
    """Scale red up and blue down by the white balance, stretch about 0.5, and add brightness."""
    gain = np.array([1 + white_balance, 1, 1 - white_balance], np.float32)[:, None, None]
    return image * (contrast * gain) + (0.5 * (1 - contrast) + brightness)
