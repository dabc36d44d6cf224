"""Probe episodes for testing a config, in which all robots take the same sum of two sines."""

from collections.abc import Iterator

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.episodes import Transition
from adr.sim.model import catalogue
from adr.sim.model.kinematics import joint_inertias, rest_pose, rigid_outline
from adr.sim.model.physics import Model
from adr.tasks.environment import Environment
from adr.tasks.starts import standing_pose
from adr.tasks.task import Senses, Start, Task, Truth

# The motion of a revolute joint at an intensity of 1, in rad/s², rad/s and rad.
_ACCELERATION = 10.0
_SPEED = 2.0
_SWING = 0.3
_METERS_PER_RADIAN = 0.1
_DROP_HEIGHT = 0.02
_TUMBLING_HEIGHT = 2  # Per an object's reach from its origin
_MIN_HZ, _MAX_HZ = 0.3, 2.5


class ProbeTask:
    """A task without a goal, which moves every joint at some intensity and reads every sensor."""

    def __init__(
        self, model: Model, intensity: float, duration: float, values: Array | None = None
    ) -> None:
        """Torques suit the robot of these `values`, or else the one that is easiest to move."""
        self.duration = duration
        self._robot = model.rig.robot
        control = model.rig.control
        joints = self._robot.movable_joints
        unit = np.array([1 if joint.kind == "revolute" else _METERS_PER_RADIAN for joint in joints])
        spans = [np.ptp(joint.limits) if joint.limits else np.inf for joint in joints]
        self._rest = rest_pose(self._robot)
        self._start_spread = np.minimum(_SWING * unit, 0.05 * np.array(spans))
        self._idle_command = self._rest if control == "position" else 0.0
        if control == "torque":

            def of(quantity: catalogue.Quantity) -> Array:
                if values is None:
                    return model.minimum(quantity)
                return np.asarray(model.physics(values[None])[quantity][0])

            inertia = joint_inertias(self._robot, of(catalogue.ARMATURE))
            breakaway = of(catalogue.FRICTION) + of(catalogue.DEADBAND)
            self._amplitude = intensity * (_ACCELERATION * unit * inertia + 2 * breakaway)
        else:
            self._amplitude = intensity**0.5 * (_SWING if control == "position" else _SPEED) * unit

    def start(self, rng: np.random.Generator) -> Start:
        if not self._robot.movable_joints:  # An object falls on a corner, and tumbles.
            height = _TUMBLING_HEIGHT * np.linalg.norm(rigid_outline(self._robot), axis=1).max()
            return Start((), base=(0, 0, height, *rng.uniform(0.2, 0.6, 2), 0))
        position = self._rest + self._start_spread * rng.uniform(-1, 1, len(self._rest))
        return Start(position, base=standing_pose(self._robot, position, _DROP_HEIGHT))

    def command(self, action: Array, senses: Senses) -> Array:
        commands: Array = self._amplitude * action + self._idle_command
        return commands

    def observe(self, senses: Senses) -> Array:
        readings = np.hstack([senses.position, senses.velocity, *senses.sensors.values()])
        return np.asarray(np.nan_to_num(readings, posinf=0, neginf=0))  # A probe may diverge.

    def reward(self, truth: Truth, action: Array) -> Array:
        return np.zeros(len(action))

    def on_track(self, truth: Truth) -> Mask:
        return np.ones(len(truth.time), dtype=bool)


class Probe(Environment):
    """An environment that runs probe episodes, and whose robots may diverge."""

    def __init__(self, task: Task, model: Model, robots: int) -> None:
        super().__init__(task, model, robots)
        self.on_physics_step = lambda: None

    def run(self, values: Array, seed: int) -> Iterator[Transition]:
        """Yield each step of an episode. Odd seeds are gentler, so that robots do not fall."""
        rng = np.random.default_rng(seed)
        period = self._model.rig.control_period
        frequency = _MIN_HZ * (_MAX_HZ / _MIN_HZ) ** rng.random((2, self.action_size))
        amplitude = 0.15 if seed % 2 and self.can_terminate else 0.7
        phase = rng.random(frequency.shape)
        self.reset(np.arange(self.robots), values, [seed] * self.robots)
        for step in range(self.episode_steps):
            action = amplitude * np.sin(2 * np.pi * (frequency * step * period + phase)).sum(axis=0)
            yield self.step(np.tile(action, (self.robots, 1)))
