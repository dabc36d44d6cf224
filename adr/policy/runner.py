"""Steps a policy. Training, evaluation, diagnosis and real robots all do so through this."""

import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.policy.network import HISTORY_LENGTH, Network


class PolicyRunner:
    """The state of a policy on a batch of robots: their recent observations and actions.

    Call `observe` and then `act` once in each control step. Arrays have a row for each robot.
    """

    def __init__(self, action_size: int, history_length: int = HISTORY_LENGTH) -> None:
        self._action_size = action_size
        self._history_length = history_length
        # Shaped (robots, history, observation and the action that led to it), newest first.
        self._frames = np.empty((0, 0, 0), np.float32)

    def observe(self, observation: Array) -> None:
        """Record the observation that followed the last action. The first starts the episodes."""
        robots, size = observation.shape
        if len(self._frames):
            self._frames[:, 1:] = self._frames[:, :-1]
            self._frames[:, 0, :size] = observation
            self._frames[:, 0, size:] = self._action
        else:
            shape = (robots, self._history_length, size + self._action_size)
            self._frames = np.zeros(shape, np.float32)
            self.reset(np.arange(robots), observation)

    def reset(self, robots: Indices, observation: Array) -> None:
        """Start new episodes, as if these robots had long seen `observation` and done nothing."""
        self._frames[robots] = 0
        self._frames[robots, :, : observation.shape[1]] = observation[:, None]

    def features(self) -> Array:
        """Return the network's input, shaped (robots, features)."""
        return self._frames.reshape(len(self._frames), -1).copy()

    def act(self, network: Network, images: Images | None = None) -> Array:
        """Return the network's actions, without exploration noise."""
        return self.record_action(network.mean(self.features(), images), network.action_limit)

    def record_action(self, action: Array, limit: float = 1.0) -> Array:
        """Clip an action, remember it for the next observation, and return it."""
        self._action: Array = np.clip(action, -limit, limit)
        return self._action
