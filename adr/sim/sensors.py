"""Sensors: what each would read if it were perfect, and the faults that it has instead."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from adr.core.arrays import Array, Indices
from adr.core.episode_rng import EpisodeRng
from adr.sim.delay import DelayLine
from adr.sim.model import catalogue
from adr.sim.model.catalogue import Quantity
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState


class Sensors:
    """Read once a control period. Columns are the rig's channels, then the joints' velocities.

    An encoder's velocity shares the delay and the dropouts of its position.
    """

    def __init__(self, model: Model, robots: int) -> None:
        self._rig = rig = model.rig
        self._joints, channels = len(rig.robot.movable_joints), len(rig.channels)
        self._channel_of = np.r_[:channels, : self._joints]
        axes = [axis for each in rig.sensors.values() for axis in each]
        self._yaws = [self._joints + index for index, axis in enumerate(axes) if axis == "yaw"]
        shape = (robots, channels + self._joints)
        faults = (each for each in catalogue.CATALOGUE if each.kind == "sensor")
        self._levels = {each: np.zeros(shape) for each in faults if model.uses(each).any()}
        if self._levels.pop(catalogue.VELOCITY_NOISE, None) is not None:
            self._levels[catalogue.NOISE] = np.zeros(shape)
        random = (catalogue.DRIFT, catalogue.NOISE, catalogue.DROPOUT)
        self._dice = {
            each: EpisodeRng(robots, shape[1], each.attribute)
            for each in random
            if each in self._levels
        }
        steps = model.maximum(catalogue.SENSOR_DELAY).max() / model.minimum(catalogue.PERIOD)[0]
        self._line = DelayLine(*shape, steps) if steps else None
        self._everyone = np.arange(robots)
        self._period = np.ones((robots, 1))
        self._gravity, self._base_velocity = np.zeros((2, robots, 3))
        self._perfect, self._drift, self._last = np.zeros((3, *shape))

    def reset(
        self,
        robots: Indices,
        physics: Physics,
        seeds: Sequence[int],
        joints: JointState,
        bodies: BodyState,
    ) -> tuple[Array, Array]:
        """Start anew, and return these robots' first readings: as sensed, and perfect."""
        self._period[robots] = physics[catalogue.PERIOD]
        for fault, level in self._levels.items():
            level[robots] = self._level(fault, physics)
        for dice in self._dice.values():
            dice.reset(robots, seeds)
        if self._rig.robot.floating:
            self._gravity[robots] = physics.gravity()
            self._base_velocity[robots] = bodies.velocity[:, 0]
        self._perfect[robots] = self._drift[robots] = 0
        perfect = self._measure(robots, joints, bodies)
        if self._line is not None:
            self._line.reset(robots, self._levels[catalogue.SENSOR_DELAY][robots], perfect)
        self._last[robots] = sensed = self._distort(robots, perfect)
        return sensed, perfect

    def read(self, joints: JointState, bodies: BodyState) -> tuple[Array, Array]:
        """Return every robot's next readings: as sensed, and perfect."""
        perfect = self._measure(self._everyone, joints, bodies)
        if catalogue.DRIFT in self._dice:
            self._drift += self._levels[catalogue.DRIFT] * self._dice[catalogue.DRIFT].normal()
        delayed = perfect if self._line is None else self._line.advance(perfect)
        sensed = self._distort(self._everyone, delayed)
        if catalogue.DROPOUT in self._dice:
            rolls = self._dice[catalogue.DROPOUT].normal()[:, self._channel_of]
            sensed = np.where(rolls < self._levels[catalogue.DROPOUT], self._last, sensed)
            self._last[:] = sensed
        return sensed, perfect

    def split(self, readings: Array) -> tuple[Array, Array, dict[str, Array]]:
        """Return the joints' positions and velocities, and every other sensor's axes by name."""
        others, first = {}, self._joints
        for name, axes in self._rig.sensors.items():
            others[name], first = readings[:, first : first + len(axes)], first + len(axes)
        return readings[:, : self._joints], readings[:, first:], others

    def _level(self, fault: Quantity, physics: Physics) -> Array:
        """Return a fault's size for every column, in the form in which it is applied."""
        level, period = physics[fault], physics[catalogue.PERIOD]
        if fault is catalogue.NOISE:
            return np.hstack([level, physics[catalogue.VELOCITY_NOISE]])
        if fault is catalogue.SENSOR_DELAY:
            return level[:, self._channel_of] / period
        if fault is catalogue.DROPOUT:
            threshold: Array = ndtri(level[:, self._channel_of])
            return threshold
        spared = np.full((len(level), self._joints), fault.default)
        return np.hstack([level * np.sqrt(period) if fault is catalogue.DRIFT else level, spared])

    def _measure(self, robots: Indices, joints: JointState, bodies: BodyState) -> Array:
        if not self._rig.sensors:
            return np.concatenate([joints.position, joints.velocity], axis=1)
        columns, floating, attitude = [joints.position], self._rig.robot.floating, bodies.attitude
        if floating:
            base = bodies[:, 0]
            acceleration = (base.velocity - self._base_velocity[robots]) / self._period[robots]
            self._base_velocity[robots] = base.velocity
            felt = acceleration - self._gravity[robots]
            columns += [base.local(base.spin), base.local(felt), attitude[:, 0]]
        for index in range(floating, len(self._rig.free_bodies)):
            columns += [bodies.position[:, index], attitude[:, index, 2:]]
        perfect = np.concatenate([*columns, joints.velocity], axis=1)
        # Unwrapped, since a delay interpolates.
        turns = (self._perfect[robots][:, self._yaws] - perfect[:, self._yaws]) / (2 * np.pi)
        perfect[:, self._yaws] += 2 * np.pi * np.rint(turns)
        self._perfect[robots] = perfect
        return perfect

    def _distort(self, robots: Indices, signal: Array) -> Array:
        levels = {fault: level[robots] for fault, level in self._levels.items()}
        if catalogue.BIAS in levels:
            signal = signal + levels[catalogue.BIAS]
        if catalogue.DRIFT in levels:
            signal = signal + self._drift[robots]
        if catalogue.NOISE in levels:
            signal = signal + levels[catalogue.NOISE] * self._dice[catalogue.NOISE].normal(robots)
        if (step := levels.get(catalogue.QUANTIZATION)) is not None:
            signal = np.where(step > 0, step * np.rint(signal / np.maximum(step, 1e-30)), signal)
        if (most := levels.get(catalogue.SATURATION)) is not None:
            signal = np.clip(signal, -most, most)
        return signal
