"""A trained policy, and the history that it acts on. Inference needs NumPy alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from adr.arrays import Array, Indices

HISTORY_LENGTH = 6
"""Control steps that the actor sees: enough to infer a delay of 0.1 s at 50 Hz."""


class History:
    """The latest observations of many robots, each with the action that led to it."""

    def __init__(self, observation: Array, action_size: int, length: int = HISTORY_LENGTH) -> None:
        """Start from first observations, shaped (robots, observations)."""
        robots, self._observation_size = observation.shape
        frame = self._observation_size + action_size
        self._frames = np.zeros((robots, length, frame), np.float32)
        self.reset(np.arange(robots), observation)

    def reset(self, robots: Indices, observation: Array) -> None:
        """Start episodes as if each robot had long seen `observation` and done nothing."""
        self._frames[robots] = 0
        self._frames[robots, :, : self._observation_size] = observation[:, None]

    def push(self, observation: Array, action: Array) -> None:
        self._frames[:, 1:] = self._frames[:, :-1]
        self._frames[:, 0, : self._observation_size] = observation
        self._frames[:, 0, self._observation_size :] = action

    def features(self) -> Array:
        """Return the policy's input, newest frame first, shaped (robots, features)."""
        return self._frames.reshape(len(self._frames), -1).copy()


@dataclass(frozen=True)
class Policy:
    """A tanh network over normalized features. Actions run from −1 to 1."""

    feature_mean: Array
    feature_std: Array
    layers: tuple[tuple[Array, Array], ...]
    """Weights shaped (inputs, outputs), and biases."""
    log_std: Array
    """Of the Gaussian noise that explores in training."""

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, Array]) -> "Policy":
        depth = sum(name.startswith("actor/") for name in arrays) // 2
        return cls(
            feature_mean=arrays["features/mean"],
            feature_std=np.sqrt(arrays["features/variance"]),
            layers=tuple(
                (arrays[f"actor/{layer}/weight"], arrays[f"actor/{layer}/bias"])
                for layer in range(depth)
            ),
            log_std=arrays["log_std"],
        )

    def mean(self, features: Array) -> Array:
        """Return the center of the exploration noise, which may lie beyond ±1."""
        hidden = (features - self.feature_mean) / self.feature_std
        for weight, bias in self.layers[:-1]:
            hidden = np.tanh(hidden @ weight + bias)
        weight, bias = self.layers[-1]
        return hidden @ weight + bias

    def act(self, features: Array) -> Array:
        """Return actions without exploration, shaped (robots, actions)."""
        return np.clip(self.mean(features), -1, 1)
