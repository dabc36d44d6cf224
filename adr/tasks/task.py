"""The rules of a task, and how a config's `task` is found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from adr import plugins
from adr.arrays import Array, Mask
from adr.sim.robot import JointState, Robot
from adr.tasks import pendulum


class Task(Protocol):
    """Arrays have a row for each robot. A task keeps no state between calls."""

    duration: float
    """Of an episode, in seconds."""
    torque_limit: float
    """The command at an action of ±1, in N·m or N."""
    joint_limits: bool
    """Whether the URDF's position limits apply."""

    def start(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw one robot's first positions and velocities, each shaped (joints,)."""

    def observe(self, joints: JointState) -> Array:
        """Turn sensor readings into observations, shaped (robots, observations)."""

    def reward(self, joints: JointState, action: Array) -> Array:
        """Score one control step, with values of about 0 to 1, shaped (robots,)."""

    def on_track(self, joints: JointState, time: Array) -> Mask:
        """Judge the true state. An episode succeeds if it is on track after every step."""


TaskFactory = Callable[[Robot], Task]


@dataclass(frozen=True)
class BuiltIn:
    """A task that comes with a robot and default parameters."""

    factory: TaskFactory
    urdf: Path
    parameters: Callable[[Robot], Mapping[str, Any]]
    """Makes the `parameters` section of a config that has none."""


BUILT_INS = {"pendulum": BuiltIn(pendulum.Pendulum, pendulum.URDF, pendulum.default_parameters)}


def make_task(name: str, robot: Robot) -> Task:
    task: Task = (
        BUILT_INS[name].factory(robot) if name in BUILT_INS else plugins.build(name, Task, robot)
    )
    return task
