"""The rules of a task, and how a config's `task` is found."""

import importlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from adr.arrays import Array, Mask
from adr.errors import InputError, suggest
from adr.sim.robot import JointState, Robot
from adr.tasks import pendulum


@runtime_checkable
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


def check_task_name(name: str) -> None:
    module, _, attribute = name.partition(":")
    if name not in BUILT_INS and not (module and attribute):
        raise InputError(
            f'no task is called "{name}". {suggest(name, BUILT_INS, "Built-in tasks")} '
            "Name your own as module:attribute."
        )


def local_module(name: str, folder: Path) -> Path | None:
    """Return the file of a user's task, if it is one that lies in `folder` or here."""
    module, colon, _ = name.partition(":")
    files = (place / f"{module}.py" for place in (folder.resolve(), Path.cwd()))
    return next((file for file in files if colon and file.is_file()), None)


def make_task(name: str, robot: Robot, folder: Path) -> Task:
    """Build a built-in task or `module:attribute`, whose module may lie in `folder` or here."""
    if name in BUILT_INS:
        return BUILT_INS[name].factory(robot)
    module, _, attribute = name.partition(":")
    for place in (folder.resolve(), Path.cwd()):
        if str(place) not in sys.path:
            sys.path.append(str(place))  # Left there, because Ray passes it on to its workers.
    try:
        task = getattr(importlib.import_module(module), attribute)(robot)
    except Exception as error:
        raise InputError(f'cannot build "{name}": {type(error).__name__}: {error}.') from error
    if not isinstance(task, Task):
        members = [*Task.__annotations__, *(key for key in vars(Task) if key[0] != "_")]
        missing = ", ".join(member for member in members if not hasattr(task, member))
        raise InputError(f'"{name}" is not a task. It lacks: {missing}.')
    return task
