"""A policy's neural network. Inference needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Protocol

import numpy as np

from adr.core.arrays import Array, Images

HISTORY_LENGTH = 6
"""Control steps that the actor sees: enough to infer a delay of 0.1 s at 50 Hz."""
PIXEL_SCALE = 1 / 32  # Brings pixels, less their mean, to sizes of about 1
_KEYPOINT_SCALE = 3.0  # Does the same for keypoints

Layers = tuple[tuple[Array, Array], ...]


class Network(Protocol):
    """What a `PolicyRunner` steps: the built-in network, or a user's own."""

    @property
    def action_size(self) -> int: ...

    @property
    def history(self) -> int:
        """How many control steps its features span."""

    @property
    def action_limit(self) -> float:
        """The size at which its actions are clipped."""

    def mean(self, features: Array, images: Images | None = None) -> Array: ...


@dataclass(frozen=True)
class PolicyNetwork:
    """A tanh MLP over normalized features and a camera's keypoints. Actions run from −1 to 1."""

    history: ClassVar[int] = HISTORY_LENGTH
    action_limit: ClassVar[float] = 1.0
    feature_mean: Array
    feature_std: Array
    layers: Layers  # Weights shaped (inputs, outputs), and biases
    log_std: Array  # The size of the Gaussian exploration noise in training
    filters: Layers = ()  # Kernels shaped (height, width, inputs, outputs), and biases

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, Array]) -> "PolicyNetwork":
        layers = read_layers(arrays, "actor/{}/weight", "actor/{}/bias")
        filters = read_layers(arrays, "filters/{}/weight", "filters/{}/bias")
        std = np.sqrt(arrays["features/variance"])
        return cls(arrays["features/mean"], std, layers, arrays["log_std"], filters)

    @property
    def action_size(self) -> int:
        return len(self.log_std)

    def mean(self, features: Array, images: Images | None = None) -> Array:
        """Return the mean action, which may lie beyond ±1."""
        hidden = (features - self.feature_mean) / self.feature_std
        if self.filters:
            hidden = np.hstack([hidden, keypoints(self.filters, images)])
        for weight, bias in self.layers[:-1]:
            hidden = np.tanh(hidden @ weight + bias)
        weight, bias = self.layers[-1]
        return hidden @ weight + bias


def read_layers(arrays: Mapping[str, Array], weight: str, bias: str) -> Layers:
    """Gather numbered layers. In the two names, `{}` stands for a layer's index."""
    indices = range(sum(fnmatchcase(name, weight.format("[0-9]*")) for name in arrays))
    return tuple((arrays[weight.format(index)], arrays[bias.format(index)]) for index in indices)


def keypoints(filters: Sequence[tuple[Any, Any]], images: Any, xp: Any = np) -> Any:
    """Convolve images, and return where each last filter responds most, by a spatial softmax.

    `xp` is `numpy` or `jax.numpy`, so that training and inference share this code.
    """
    pixels = images.astype(xp.float32)
    maps = (pixels - pixels.mean(axis=(1, 2), keepdims=True)) * PIXEL_SCALE
    for index, (kernel, bias) in enumerate(filters):
        side, step = len(kernel), stride(kernel)
        _, height, width, _ = maps.shape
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
    """Return the row and the column of each cell, centered on 0, shaped (cells, 2)."""
    cells = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return (_KEYPOINT_SCALE * np.stack(cells, axis=-1).reshape(-1, 2)).astype(np.float32)
