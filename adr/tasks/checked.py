"""Stands between a task and the simulation, so that a mistake in the task gets a clear error."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.tasks.task import Senses, Task, Truth


class CheckedTask:
    """Checks the shape of all that the task returns, and that it is finite."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def command(self, action: Array, senses: Senses) -> Array:
        command = self._task.command(action, senses)
        return _numbers(command, "command", senses.position.shape)

    def observe(self, senses: Senses) -> Array:
        observation, robots = np.asarray(self._task.observe(senses)), len(senses.time)
        return _numbers(observation, "observe", (robots, observation.size // robots))

    def target(self, truth: Truth) -> Array:
        task, shape = self._task, (len(truth.time), 3)
        return (
            _numbers(task.target(truth), "target", shape)
            if hasattr(task, "target")
            else np.zeros(shape)
        )

    def reward_and_termination(self, truth: Truth, action: Array) -> tuple[Array, Mask, Mask]:
        """Return the reward, who is on track, and who is lost."""
        task, shape = self._task, truth.time.shape
        lost = task.lost(truth) if hasattr(task, "lost") else np.zeros(shape)
        return (
            _numbers(task.reward(truth, action), "reward", shape),
            _numbers(task.on_track(truth), "on_track", shape) != 0,
            _numbers(lost, "lost", shape) != 0,
        )


def _numbers(returned: object, method: str, shape: tuple[int, ...]) -> Array:
    numbers = np.array(returned, dtype=float)
    if numbers.shape != shape:
        raise InputError(f"the task's {method}() returned the shape {numbers.shape}, not {shape}.")
    if not np.isfinite(numbers).all():  # One NaN would spread to every weight of the policy.
        raise InputError(f"the task's {method}() returned a number that is not finite.")
    return numbers
