"""The task by which a config that has none is tested."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model import catalogue
from adr.sim.model.kinematics import joint_inertias, rest_pose
from adr.sim.model.physics import Model
from adr.tasks.starts import standing_pose
from adr.tasks.task import Senses, Start, Truth

# The motion of a revolute joint at an intensity of 1, in rad/s², rad/s and rad.
_ACCELERATION = 10.0
_SPEED = 2.0
_SWING = 0.3
_METERS_PER_RADIAN = 0.1
_DROP_HEIGHT = 0.02


class ProbeTask:
    """A task without a goal, which moves every joint at some intensity and reads every sensor."""

    def __init__(self, model: Model, intensity: float, duration: float) -> None:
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
            inertia = joint_inertias(self._robot) + model.minimum(catalogue.ARMATURE)
            breakaway = model.minimum(catalogue.FRICTION) + model.minimum(catalogue.DEADBAND)
            self._amplitude = intensity * (_ACCELERATION * unit * inertia + 2 * breakaway)
        else:
            self._amplitude = intensity**0.5 * (_SWING if control == "position" else _SPEED) * unit

    def start(self, rng: np.random.Generator) -> Start:
        position = self._rest + self._start_spread * rng.uniform(-1, 1, len(self._rest))
        return Start(position, base=standing_pose(self._robot, position, _DROP_HEIGHT))

    def command(self, action: Array, senses: Senses) -> Array:
        commands: Array = self._amplitude * action + self._idle_command
        return commands

    def observe(self, senses: Senses) -> Array:
        return np.hstack([senses.position, senses.velocity, *senses.sensors.values()])

    def reward(self, truth: Truth, action: Array) -> Array:
        return np.zeros(len(action))

    def on_track(self, truth: Truth) -> Mask:
        return np.ones(len(truth.time), dtype=bool)
