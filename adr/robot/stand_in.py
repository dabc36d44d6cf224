"""The stand-in for hardware: MuJoCo, with hidden values and with effects the config lacks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from adr.config import Config, with_fixed_values
from adr.core.errors import InputError
from adr.robot.commands import resting_pose
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sim.model.rig import EngineName
from adr.sysid.replay_simulator import fixed_base_model
from adr.tasks.environment import Environment
from adr.tasks.probe import ProbeTask
from adr.tasks.task import Start, Task

_JOINT_EFFECTS = {
    catalogue.LAG: {"revolute": 0.005, "prismatic": 0.005},
    catalogue.LOAD_FRICTION: {"revolute": 0.03, "prismatic": 0.03},
    catalogue.QUANTIZATION: {"revolute": 2 * math.pi / 4096, "prismatic": 1e-4},
    catalogue.VELOCITY_NOISE: {"revolute": 0.05, "prismatic": 0.01},
}
_TIMING_EFFECTS = {catalogue.JITTER.key: 0.001, catalogue.MISSED.key: 0.01}
_RESET_SECONDS = 1.0  # The time that it takes to put the robot back between episodes.


def hidden_model(config: Config, values: Mapping[str, float]) -> Model:
    """Return the robot at these values, with each of the effects that the config does not name."""
    _, simulation = config.require_task("a stand-in robot")
    model = simulation.model
    effects = _TIMING_EFFECTS | {
        quantity.name(joint.name): sizes[joint.kind]
        for quantity, sizes in _JOINT_EFFECTS.items()
        for joint in model.rig.robot.movable_joints
    }
    varied = {name for parameter in model.space.parameters for name in parameter.targets}
    unmodeled = {name: value for name, value in effects.items() if name not in varied}
    return with_fixed_values(replace(model, fixed={**unmodeled, **model.fixed}), values)


class StandIn:
    """A simulated `Hardware`. Its time passes faster than a real robot's."""

    def __init__(
        self,
        config: Config,
        values: Mapping[str, float],
        seed: int | None,
        engine: EngineName = "mujoco",
    ) -> None:
        self._engine = engine
        self._task, simulation = config.require_task("a stand-in robot")
        self._model = hidden_model(config, values)
        self._rng = np.random.default_rng(seed)
        self._period = simulation.model.nominal(catalogue.PERIOD).item()
        self.joints: Sequence[str] = self._model.rig.robot.joint_names
        self.control: str = self._model.rig.control
        self._task_environment = Environment(
            self._task, self._model, 1, engine, success_return=config.adaptation.success_return
        )
        self._environment = self._task_environment
        self._outcome: bool | None = None
        self._start_time = 0.0

    def begin_episode(self, period: float) -> None:
        if not math.isclose(period, self._period):
            raise InputError(
                f"the policy acts every {period:g} s, and the robot every {self._period:g} s."
            )
        self._start(self._task_environment)

    def come_to_rest(self, period: float) -> None:
        model = fixed_base_model(self._model, ())
        # Pushes belong to the task, and not to a robot on a stand.
        fixed = {
            name: value for name, value in model.fixed.items() if not name.startswith("world.push")
        }
        fixed[catalogue.PERIOD.key] = period
        model = Model(replace(model.rig, control_period=period), model.space, fixed)
        self._start(Environment(_RestingTask(model, self._task), model, 1, self._engine))

    def sense(self) -> Mapping[str, ArrayLike]:
        senses = self._environment.senses()
        batch = {"position": senses.position, "velocity": senses.velocity, "goal": senses.goal}
        batch |= {f"sensor_{name}": rows for name, rows in senses.sensors.items()}
        batch["base_velocity"] = senses.base_velocity
        readings = {name: rows[0] for name, rows in batch.items()}
        if all(self._environment.image_size):
            readings["image"] = self._environment.render(np.arange(1))[0]
        return readings

    def drive(self, command: ArrayLike) -> None:
        transition = self._environment.drive(np.array([command], dtype=float))
        self._outcome = bool(transition.success[0]) if transition.done[0] else None

    def time(self) -> float:
        return self._start_time + float(self._environment.senses().time[0])

    def outcome(self) -> bool | None:
        return self._outcome

    def _start(self, environment: Environment) -> None:
        if self.time() > 0:
            self._start_time = self.time() + _RESET_SECONDS
        self._environment = environment
        self._outcome = None
        seed = int(self._rng.integers(2**32))
        environment.reset(np.arange(1), np.empty((1, 0)), [seed])


class _RestingTask(ProbeTask):
    """A task that starts at the robot's resting pose, for recording a log."""

    def __init__(self, model: Model, task: Task) -> None:
        super().__init__(model, intensity=0, duration=task.duration)
        self._pose = resting_pose(task, model.rig)

    def start(self, rng: np.random.Generator) -> Start:
        return Start(self._pose)
