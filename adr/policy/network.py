"""A policy's neural network. Inference needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array, Images

PIXEL_SCALE, POINT_SCALE = 1 / 32, 3.0
"""They bring pixels less their mean, and points in an image, to sizes of about 1."""

Layers = tuple[tuple[Array, Array], ...]


@dataclass(frozen=True)
class PolicyNetwork:
    """A tanh network over normalized features. Actions run from −1 to 1."""

    feature_mean: Array
    feature_std: Array
    layers: Layers
    """Weights shaped (inputs, outputs), and biases."""
    log_std: Array
    """Of the Gaussian noise that explores in training."""
    filters: Layers = ()
    """For a camera: kernels shaped (height, width, inputs, outputs), and biases. The points that
    they find follow the normalized features."""

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, Array]) -> "PolicyNetwork":
        def layers(part: str) -> Layers:
            depth = sum(name.startswith(f"{part}/") for name in arrays) // 2
            return tuple(
                (arrays[f"{part}/{n}/weight"], arrays[f"{part}/{n}/bias"]) for n in range(depth)
            )

        return cls(
            feature_mean=arrays["features/mean"],
            feature_std=np.sqrt(arrays["features/variance"]),
            layers=layers("actor"),
            log_std=arrays["log_std"],
            filters=layers("filters"),
        )

    def mean(self, features: Array, images: Images | None = None) -> Array:
        """Return the center of the exploration noise, which may lie beyond ±1."""
        hidden = (features - self.feature_mean) / self.feature_std
        if self.filters:
            hidden = np.hstack([hidden, keypoints(self.filters, images)])
        for weight, bias in self.layers[:-1]:
            hidden = np.tanh(hidden @ weight + bias)
        weight, bias = self.layers[-1]
        return hidden @ weight + bias


def keypoints(filters: Sequence[tuple[Any, Any]], images: Any, xp: Any = np) -> Any:
    """Return where each of the last filters responds most, as the mean of its softmax.

    `xp` is NumPy, or JAX's likeness of it, so that training and inference share this code.
    """
    pixels = images.astype(xp.float32)
    maps = (pixels - pixels.mean(axis=(1, 2), keepdims=True)) * PIXEL_SCALE
    for index, (kernel, bias) in enumerate(filters):
        side, step, (_, height, width, _) = len(kernel), stride(kernel), maps.shape
        maps = xp.maximum(maps, 0) if index else maps
        patches = [
            maps[:, row : height - side + row + 1 : step, column : width - side + column + 1 : step]
            for row in range(side)
            for column in range(side)
        ]
        rows = xp.concatenate(patches, axis=-1)
        sums = rows.reshape(-1, rows.shape[-1]) @ kernel.reshape(-1, len(bias)) + bias
        maps = sums.reshape(*rows.shape[:3], len(bias))
    flat = maps.reshape(len(maps), -1, maps.shape[-1]).swapaxes(1, 2)
    weights = xp.exp(flat - flat.max(axis=2, keepdims=True))
    points = weights @ grid(*maps.shape[1:3]) / weights.sum(axis=2, keepdims=True)
    return points.reshape(len(maps), -1)


def stride(kernel: Array) -> int:
    return min(len(kernel), 2)


def grid(height: int, width: int) -> Array:
    """Return the row and the column of each cell, about 0, shaped (cells, 2)."""
    cells = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return (POINT_SCALE * np.stack(cells, axis=-1).reshape(-1, 2)).astype(np.float32)
