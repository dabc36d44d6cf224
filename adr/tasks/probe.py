"""Stands in for the task of a config that has none: moves every joint, and reads every sensor."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model import catalogue
from adr.sim.model.kinematics import joint_inertias, lowest_points, rest_pose
from adr.sim.model.physics import Model
from adr.tasks.task import Senses, Start, Truth

_ACCELERATION, _SPEED, _SWING = 10.0, 2.0, 0.3
"""Of a revolute joint, at a vigor of 1."""
_METERS_PER_RADIAN = 0.1
_DROP = 0.02


class ProbeTask:
    def __init__(self, model: Model, vigor: float, duration: float) -> None:
        self.duration = duration
        self._rig = rig = model.rig
        joints = rig.robot.movable_joints
        unit = np.array([1 if joint.kind == "revolute" else _METERS_PER_RADIAN for joint in joints])
        spans = [np.ptp(joint.limits) if joint.limits else np.inf for joint in joints]
        self._rest = rest_pose(rig.robot)
        self._swing = np.minimum(_SWING * unit, 0.05 * np.array(spans))
        if rig.control == "torque":
            inertia = joint_inertias(rig.robot) + model.minimum(catalogue.ARMATURE)
            stuck = model.minimum(catalogue.FRICTION) + model.minimum(catalogue.DEADBAND)
            self._amplitude = vigor * (_ACCELERATION * unit * inertia + 2 * stuck)
        else:
            self._amplitude = vigor**0.5 * (_SWING if rig.control == "position" else _SPEED) * unit

    def start(self, rng: np.random.Generator) -> Start:
        position = self._rest + self._swing * rng.uniform(-1, 1, len(self._rest))
        lowest = min(lowest_points(self._rig.robot, position).values(), default=0)
        return Start(position, base=(0, 0, _DROP - lowest, 0, 0, 0))

    def command(self, action: Array, senses: Senses) -> Array:
        commands: Array = self._amplitude * action + self._rest * (self._rig.control == "position")
        return commands

    def observe(self, senses: Senses) -> Array:
        return np.hstack([senses.position, senses.velocity, *senses.sensors.values()])

    def reward(self, truth: Truth, action: Array) -> Array:
        return np.zeros(len(action))

    def on_track(self, truth: Truth) -> Mask:
        return np.ones(len(truth.time), dtype=bool)
