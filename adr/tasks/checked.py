"""Checks what a task returns, so that a mistake in a user's task gets a clear error."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.tasks.task import Senses, Task, Truth


class CheckedTask:
    """A wrapper that checks that all a task returns is finite and has the right shape."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def command(self, action: Array, senses: Senses) -> Array:
        return _check_array(self._task.command(action, senses), "command", senses.position.shape)

    def observe(self, senses: Senses) -> Array:
        observation = np.asarray(self._task.observe(senses))
        robots = len(senses.time)
        return _check_array(observation, "observe", (robots, observation.size // robots))

    def target(self, truth: Truth) -> Array:
        shape = (len(truth.time), 3)
        if not hasattr(self._task, "target"):
            return np.zeros(shape)
        return _check_array(self._task.target(truth), "target", shape)

    def reward_and_termination(self, truth: Truth, action: Array) -> tuple[Array, Mask, Mask]:
        """Return each robot's reward, whether it is on track, and whether it has terminated."""
        shape = truth.time.shape
        terminated = self._task.lost(truth) if hasattr(self._task, "lost") else np.zeros(shape)
        return (
            _check_array(self._task.reward(truth, action), "reward", shape),
            _check_array(self._task.on_track(truth), "on_track", shape) != 0,
            _check_array(terminated, "lost", shape) != 0,
        )


def _check_array(returned: object, method: str, shape: tuple[int, ...]) -> Array:
    numbers = np.array(returned, dtype=float)
    if numbers.shape != shape:
        raise InputError(f"the task's {method}() returned the shape {numbers.shape}, not {shape}.")
    if not np.isfinite(numbers).all():  # One NaN would spread to every weight of the policy.
        raise InputError(f"the task's {method}() returned a number that is not finite.")
    return numbers
