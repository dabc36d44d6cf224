"""A task played by many simulated robots at once."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adr.arrays import Array, Indices
from adr.episodes import Transition
from adr.errors import InputError
from adr.sim.catalogue import Model
from adr.sim.robot import JointState
from adr.sim.sensors import Encoders
from adr.sim.world import LONGEST_STEP, World
from adr.tasks.task import Task


class Environment:
    """Episodes never restart by themselves: reset each robot whose episode is over."""

    def __init__(self, task: Task, model: Model, control_period: float, robots: int) -> None:
        self.robots = robots
        self.action_size = len(model.robot.movable_joints)
        self.episode_steps = max(round(task.duration / control_period), 1)
        self._task = task
        self._model = (
            model if task.joint_limits else replace(model, robot=model.robot.without_limits())
        )
        self._control_period = control_period
        self._substeps = math.ceil(control_period / LONGEST_STEP - 1e-9)
        self._world = World(self._model, robots, control_period / self._substeps)
        self._encoders = Encoders(robots, self.action_size)
        self._steps = np.zeros(robots, dtype=int)
        self._on_track = np.ones(robots, dtype=bool)

    def reset(self, robots: Indices, values: Array, seeds: Sequence[int]) -> tuple[Array, Array]:
        """Start episodes. Return their first observations, as sensed and without noise."""
        generators = [np.random.default_rng(seed) for seed in seeds]
        positions, velocities = zip(*map(self._task.start, generators), strict=True)
        start = JointState(np.array(positions, dtype=float), np.array(velocities, dtype=float))
        physics = self._model.physics(values)
        self._world.reset(robots, physics, start)
        self._encoders.reset(robots, physics, generators)
        self._steps[robots] = 0
        self._on_track[robots] = True
        return self._observe(self._encoders.read(robots, start)), self._observe(start)

    def step(self, action: Array) -> Transition:
        """Advance one control period. Actions are shaped (robots, joints), and clipped to ±1."""
        action = np.clip(action, -1, 1)
        command = action * self._task.torque_limit
        for _ in range(self._substeps):
            self._world.step(command)
        truth = self._world.state()
        self._steps += 1
        self._on_track &= self._task.on_track(truth, self._steps * self._control_period)
        over = self._steps >= self.episode_steps
        return Transition(
            observation=self._observe(self._encoders.read(np.arange(self.robots), truth)),
            state=self._observe(truth),
            reward=_finite(self._task.reward(truth, action), "reward"),
            over=over,
            success=over & self._on_track,
        )

    def close(self) -> None:
        self._world.close()

    def _observe(self, joints: JointState) -> Array:
        return _finite(self._task.observe(joints), "observe")


def _finite(numbers: Array, method: str) -> Array:
    """One NaN would spread to every weight of the policy."""
    if not np.isfinite(numbers).all():
        raise InputError(f"the task's {method}() returned a number that is not finite.")
    return numbers
