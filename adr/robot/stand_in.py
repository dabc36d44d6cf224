"""Hardware that is really MuJoCo, with hidden values and with effects that the config lacks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adr.config import Config, with_fixed_values
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.robot.commands import resting_pose
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sysid.replay_simulator import fixed_base_model
from adr.tasks.environment import Environment
from adr.tasks.probe import ProbeTask
from adr.tasks.task import Start, Task

_OF_JOINTS = {
    catalogue.LAG: {"revolute": 0.005, "prismatic": 0.005},
    catalogue.LOAD_FRICTION: {"revolute": 0.03, "prismatic": 0.03},
    catalogue.QUANTIZATION: {"revolute": 2 * math.pi / 4096, "prismatic": 1e-4},
    catalogue.VELOCITY_NOISE: {"revolute": 0.05, "prismatic": 0.01},
}
_OF_TIMING = {catalogue.JITTER.key: 0.001, catalogue.MISSED.key: 0.01}
_PAUSE = 1.0
"""Seconds that it takes to put the robot back."""


def hidden_model(config: Config, values: Mapping[str, float]) -> Model:
    """Return the robot at these values, with each of the effects that the config does not name."""
    model = config.require_task("a stand-in robot")[1].model
    effects = _OF_TIMING | {
        quantity.name(joint.name): sizes[joint.kind]
        for quantity, sizes in _OF_JOINTS.items()
        for joint in model.rig.robot.movable_joints
    }
    varied = {name for each in model.space.parameters for name in each.targets}
    return with_fixed_values(
        replace(model, fixed=_without(effects, varied) | {**model.fixed}), values
    )


class StandIn:
    """A `Hardware`. Its time is simulated, and so passes faster than a real robot's."""

    def __init__(self, config: Config, values: Mapping[str, float], seed: int | None) -> None:
        self._task, simulation = config.require_task("a stand-in robot")
        self._model, self._rng = hidden_model(config, values), np.random.default_rng(seed)
        self._period = simulation.model.nominal(catalogue.PERIOD).item()
        self.joints: Sequence[str] = [each.name for each in self._model.rig.robot.movable_joints]
        self.control: str = self._model.rig.control
        self._at_task = self._environment = Environment(self._task, self._model, 1, "mujoco")
        self._outcome: bool | None = None
        self._began = 0.0

    def begin_episode(self, period: float) -> None:
        if not math.isclose(period, self._period):
            raise InputError(
                f"the policy acts every {period:g} s, and the robot every {self._period:g} s."
            )
        self._start(self._at_task)

    def come_to_rest(self, period: float) -> None:
        model = fixed_base_model(self._model, ())
        of_the_task = {name for name in model.fixed if name.startswith("world.push")}
        fixed = _without(model.fixed, of_the_task) | {catalogue.PERIOD.key: period}
        model = Model(replace(model.rig, control_period=period), model.space, fixed)
        self._start(Environment(_Resting(model, self._task), model, 1, "mujoco"))

    def sense(self) -> Mapping[str, ArrayLike]:
        senses = self._environment.senses()
        readings: dict[str, NDArray[Any]] = {
            "position": senses.position,
            "velocity": senses.velocity,
            "goal": senses.goal,
        }
        readings |= {f"sensor_{name}": each for name, each in senses.sensors.items()}
        if all(self._environment.image_size):
            readings["image"] = self._environment.render(np.arange(1))
        return {name: each[0] for name, each in readings.items()}

    def drive(self, command: ArrayLike) -> None:
        transition = self._environment.drive(np.array([command], dtype=float))
        self._outcome = bool(transition.success[0]) if transition.done[0] else None

    def time(self) -> float:
        return self._began + float(self._environment.senses().time[0])

    def outcome(self) -> bool | None:
        return self._outcome

    def _start(self, environment: Environment) -> None:
        self._began = self.time() and self.time() + _PAUSE
        self._environment, self._outcome = environment, None
        environment.reset(np.arange(1), np.empty((1, 0)), [int(self._rng.integers(2**32))])


class _Resting(ProbeTask):
    def __init__(self, model: Model, task: Task) -> None:
        super().__init__(model, vigor=0, duration=task.duration)
        self._pose: Array = resting_pose(task, model.rig)

    def start(self, rng: np.random.Generator) -> Start:
        return Start(self._pose)


def _without(values: Mapping[str, float], names: set[str]) -> dict[str, float]:
    return {name: value for name, value in values.items() if name not in names}
