"""Encoders, the IMU and object trackers: their ideal readings, and their faults."""

import numpy as np
from scipy.special import ndtri

from adr.core.arrays import Array, Indices
from adr.core.episode_rng import EpisodeRng
from adr.sim.delay import DelayLine
from adr.sim.model import catalogue
from adr.sim.model.catalogue import BIAS, DRIFT, DROPOUT, NOISE, PERIOD, SENSOR_DELAY, Quantity
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState, Seeds


class Sensors:
    """The sensors of every robot, read once a control period.

    A reading's columns are the rig's channels, then the joints' velocities. An encoder's velocity
    shares the delay and the dropouts of its position.
    """

    def __init__(self, model: Model, robots: int) -> None:
        self._rig = rig = model.rig
        self._joint_count = joints = rig.joint_count
        self._channel_of = np.r_[: len(rig.channels), :joints]  # The channel of each column.
        axes = [axis for sensor_axes in rig.sensors.values() for axis in sensor_axes]
        self._yaws = [joints + index for index, axis in enumerate(axes) if axis == "yaw"]
        shape = (robots, len(self._channel_of))

        faults = (quantity for quantity in catalogue.CATALOGUE if quantity.kind == "sensor")
        self._levels = {fault: np.zeros(shape) for fault in faults if model.uses(fault).any()}
        if catalogue.VELOCITY_NOISE in self._levels:  # It is the noise of the last columns.
            self._levels[NOISE] = self._levels.pop(catalogue.VELOCITY_NOISE)
        random = [fault for fault in (DRIFT, NOISE, DROPOUT) if fault in self._levels]
        self._rngs = {fault: EpisodeRng(*shape, fault.attribute) for fault in random}
        steps = model.maximum(SENSOR_DELAY).max() / model.minimum(PERIOD)[0]
        self._delay = DelayLine(*shape, steps) if steps else None

        self._all_robots = np.arange(robots)
        self._period = np.ones((robots, 1))
        self._gravity, self._base_velocity = np.zeros((2, robots, 3))
        self._last_ideal, self._last_sensed, self._drift = np.zeros((3, *shape))

    def reset(
        self, robots: Indices, physics: Physics, seeds: Seeds, joints: JointState, bodies: BodyState
    ) -> tuple[Array, Array]:
        """Start anew, and return these robots' first readings: as sensed, and ideal."""
        self._period[robots] = physics[PERIOD]
        for fault, level in self._levels.items():
            level[robots] = self._level(fault, physics)
        for rng in self._rngs.values():
            rng.reset(robots, seeds)
        if self._rig.robot.floating:
            self._gravity[robots] = physics.gravity()
            self._base_velocity[robots] = bodies.velocity[:, 0]
        self._last_ideal[robots] = self._drift[robots] = 0
        ideal = self._ideal_readings(robots, joints, bodies)
        if self._delay is not None:
            self._delay.reset(robots, self._levels[SENSOR_DELAY][robots], ideal)
        self._last_sensed[robots] = sensed = self._add_faults(robots, ideal)
        return sensed, ideal

    def read(self, joints: JointState, bodies: BodyState) -> tuple[Array, Array]:
        """Return every robot's next readings: as sensed, and ideal."""
        ideal = self._ideal_readings(self._all_robots, joints, bodies)
        if DRIFT in self._rngs:
            self._drift += self._levels[DRIFT] * self._rngs[DRIFT].normal()
        delayed = ideal if self._delay is None else self._delay.advance(ideal)
        sensed = self._add_faults(self._all_robots, delayed)
        if DROPOUT in self._rngs:
            draws = self._rngs[DROPOUT].normal()[:, self._channel_of]
            sensed = np.where(draws < self._levels[DROPOUT], self._last_sensed, sensed)
            self._last_sensed[:] = sensed
        return sensed, ideal

    def split(self, readings: Array) -> tuple[Array, Array, dict[str, Array]]:
        """Return the joints' positions and velocities, and every other sensor's axes by name."""
        others = {}
        column = self._joint_count
        for name, axes in self._rig.sensors.items():
            others[name] = readings[:, column : column + len(axes)]
            column += len(axes)
        return readings[:, : self._joint_count], readings[:, column:], others

    def _level(self, fault: Quantity, physics: Physics) -> Array:
        """Return a fault's size for every column, in the form in which it is applied."""
        level = physics[fault]
        if fault is NOISE:
            return np.hstack([level, physics[catalogue.VELOCITY_NOISE]])
        if fault is SENSOR_DELAY:
            return level[:, self._channel_of] / physics[PERIOD]
        if fault is DROPOUT:  # A normal draw falls below this with that probability.
            return np.asarray(ndtri(level[:, self._channel_of]))
        if fault is DRIFT:
            level = level * np.sqrt(physics[PERIOD])
        unaffected_velocities = np.full((len(level), self._joint_count), fault.default)
        return np.hstack([level, unaffected_velocities])

    def _ideal_readings(self, robots: Indices, joints: JointState, bodies: BodyState) -> Array:
        if not self._rig.sensors:
            return np.concatenate([joints.position, joints.velocity], axis=1)
        columns = [joints.position]
        attitude = bodies.attitude
        if self._rig.robot.floating:
            base = bodies[:, 0]
            acceleration = (base.velocity - self._base_velocity[robots]) / self._period[robots]
            self._base_velocity[robots] = base.velocity
            specific_force = acceleration - self._gravity[robots]
            columns += [base.local(base.spin), base.local(specific_force), attitude[:, 0]]
        for index in range(-len(self._rig.objects), 0):  # The objects are the last free bodies.
            columns += [bodies.position[:, index], attitude[:, index, 2:]]
        ideal = np.concatenate([*columns, joints.velocity], axis=1)
        # Yaw is unwrapped, since a delay interpolates.
        turns = (self._last_ideal[robots][:, self._yaws] - ideal[:, self._yaws]) / (2 * np.pi)
        ideal[:, self._yaws] += 2 * np.pi * np.rint(turns)
        self._last_ideal[robots] = ideal
        return ideal

    def _add_faults(self, robots: Indices, signal: Array) -> Array:
        levels = {fault: level[robots] for fault, level in self._levels.items()}
        if BIAS in levels:
            signal = signal + levels[BIAS]
        if DRIFT in levels:
            signal = signal + self._drift[robots]
        if NOISE in levels:
            signal = signal + levels[NOISE] * self._rngs[NOISE].normal(robots)
        if (step := levels.get(catalogue.QUANTIZATION)) is not None:
            signal = np.where(step > 0, step * np.rint(signal / np.maximum(step, 1e-30)), signal)
        if (limit := levels.get(catalogue.SATURATION)) is not None:
            signal = np.clip(signal, -limit, limit)
        return signal
