"""The cart-pole swing-up of the DORAEMON paper (Tiboni and others, ICLR 2024), in NumPy.

Its pole changes length, which no parameter of a URDF does, so it has a simulation of its own.
"""

from collections.abc import Sequence

import numpy as np

from adr.core.episodes import Transition

PARAMETERS = {
    "gravity": {"limits": [2.39, 17.21], "nominal": 9.8},
    "half_length": {"limits": [0.12, 0.88], "nominal": 0.5},
}
PERIOD = 0.02
REWARD_SCALE = 0.1  # The built-in learner expects rewards of about 1.
SUCCESS_RETURN = 4200 * REWARD_SCALE
_CART_MASS, _POLE_MASS = 1.0, 0.1
_MAX_FORCE = 10.0
_RAIL_END = 2.4


class SwingUp:
    """A batch of cart-poles, with as much of an `Environment` as a sampler needs."""

    action_size = 1
    episode_steps = 500
    image_size = (0, 0)

    def __init__(self, robots: int) -> None:
        self.robots = robots
        self._state = np.zeros((robots, 4))  # The cart's position and speed, then the pole's
        self._values = np.ones((robots, 2))
        self._steps = np.zeros(robots)
        self._returns = np.zeros(robots)

    def reset(self, robots: np.ndarray, values: np.ndarray, seeds: Sequence[int]) -> tuple:
        offsets = [np.random.default_rng(seed).uniform(-0.05, 0.05, 4) for seed in seeds]
        self._state[robots] = np.add(offsets, [0, 0, np.pi, 0])
        self._values[robots] = values
        self._steps[robots] = self._returns[robots] = 0
        return self._observe()[robots], self._observe()[robots]

    def step(self, action: np.ndarray) -> Transition:
        _, speed, angle, spin = self._state.T
        gravity, length = self._values.T
        mass, cos, sin = _CART_MASS + _POLE_MASS, np.cos(angle), np.sin(angle)
        force = _MAX_FORCE * np.clip(action[:, 0], -1, 1)
        push = (force + _POLE_MASS * length * spin**2 * sin) / mass
        spin_rate = (gravity * sin - cos * push) / (length * (4 / 3 - _POLE_MASS * cos**2 / mass))
        acceleration = push - _POLE_MASS * length * spin_rate * cos / mass
        self._state += PERIOD * np.column_stack([speed, acceleration, spin, spin_rate])

        position, _, angle, spin = self._state.T
        tilt = (angle + np.pi) % (2 * np.pi) - np.pi
        reward = REWARD_SCALE * (10 - tilt**2 - 0.1 * spin**2 - 0.001 * spin_rate**2)
        self._steps += 1
        self._returns += reward
        terminated = np.abs(position) > _RAIL_END
        done = terminated | (self._steps >= self.episode_steps)
        success = done & (self._returns >= SUCCESS_RETURN)
        return Transition(self._observe(), self._observe(), reward, done, terminated, success)

    def render(self, robots: np.ndarray) -> np.ndarray:
        return np.empty((len(robots), 0, 0, 3), np.uint8)

    def close(self) -> None:
        pass

    def _observe(self) -> np.ndarray:
        position, speed, angle, spin = self._state.T
        return np.column_stack([position, speed, np.cos(angle), np.sin(angle), spin])
