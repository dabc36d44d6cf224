"""The faults of one robot's encoders and gyroscope, as errors in the state that is observed."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import mujoco
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from adr.adapters.mujoco.model import NamedModel
from adr.adapters.quantities import GYRO, Quantities
from adr.core.arrays import Array

_KEYS = [
    f"sensor.{fault}" for fault in ("noise", "velocity_noise", "bias", "delay", "quantization")
]
_VELOCITY_NOISE = "sensor.velocity_noise"
_BLOCK = 64  # Steps of noise that are drawn at once


class Sensors:
    """Shows an environment's own observation function a state with the sensors' faults.

    The state is `qpos` and then `qvel`. A free base's last three velocities are its gyroscope's.
    """

    def __init__(self, named: NamedModel, quantities: Quantities) -> None:
        model, channels = named.model, quantities.channels(*_KEYS)
        free = np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE))
        gyro = [name for name in channels if name in GYRO and len(free)]
        joints = [name for name in channels if name not in gyro]
        ids, self._nq = named.joints(joints), model.nq
        spins = [model.nq + model.jnt_dofadr[free[0]] + 3 + GYRO.index(name) for name in gyro]
        self._readings = np.array([*model.jnt_qposadr[ids], *spins], np.intp)
        self._velocities = model.nq + model.jnt_dofadr[ids]
        self._columns = {key: quantities.column(key, joints + gyro) for key in _KEYS}
        self._size = model.nq + model.nv
        self.is_needed = bool(channels)
        self.channels = joints + gyro
        of_reading = quantities.parts(*(key for key in _KEYS if key != _VELOCITY_NOISE))
        of_velocity = quantities.parts(_VELOCITY_NOISE, "sensor.delay")
        self._faulty_entries = [
            [self._readings[at]] * (name in of_reading)
            + self._velocities[at : at + 1].tolist() * (name in of_velocity)
            for at, name in enumerate(self.channels)
        ]
        self.has_delay = bool(self._columns["sensor.delay"].highest.any())

    def reset(self, values: Array, rng: np.random.Generator, period: float) -> None:
        noise, velocity_noise, bias, delay, step = (
            column(values[None])[0] for column in self._columns.values()
        )
        joints = len(self._velocities)
        self._std, self._bias, lag, self._step = levels = np.zeros((4, self._size))
        levels[:, self._readings] = noise, bias, delay / period, step
        self._std[self._velocities] = velocity_noise[:joints]
        lag[self._velocities] = delay[:joints] / period
        self._fraction, whole = np.modf(lag)
        self._newer = whole.astype(np.intp) * self._size + np.arange(self._size)
        self._past_steps = math.floor(lag.max()) + 2
        self._past: Array | None = None
        self._quantized = np.flatnonzero(self._step)
        self._rng = rng
        self._errors: list[Array] = []

    def observe(self, data: Any, observe: Callable[[], Any]) -> Any:
        """Return the next observation. The state is left as it was."""
        qpos, qvel = data.qpos, data.qvel
        true = np.concatenate((qpos, qvel))
        if not self._errors:
            self._errors = list(
                self._bias + self._std * self._rng.normal(size=(_BLOCK, self._size))
            )
        sensed = (self._delayed(true) if self.has_delay else true) + self._errors.pop()
        if len(rounded := self._quantized):
            sensed[rounded] = self._step[rounded] * np.rint(sensed[rounded] / self._step[rounded])
        return self._observe_at(sensed, true, qpos, qvel, observe)

    def unobserved(self, data: Any, observe: Callable[[], Any]) -> list[str]:
        """Return the channels whose faults the observation does not depend on."""
        true = np.concatenate((data.qpos, data.qvel))
        before, unseen = self._observe_at(true, true, data.qpos, data.qvel, observe), []
        for name, entries in zip(self.channels, self._faulty_entries, strict=True):
            moved = true + 0.1 * np.isin(np.arange(self._size), entries)
            if data_equivalence(
                before, self._observe_at(moved, true, data.qpos, data.qvel, observe)
            ):
                unseen.append(name)
        return unseen

    def _observe_at(
        self, state: Array, true: Array, qpos: Array, qvel: Array, observe: Callable[[], Any]
    ) -> Any:
        qpos[:], qvel[:] = state[: self._nq], state[self._nq :]
        try:
            observation = observe()
            # It may be a view of the state, which is about to change back.
            return (
                observation.copy() if isinstance(observation, np.ndarray) else deepcopy(observation)
            )
        finally:
            qpos[:], qvel[:] = true[: self._nq], true[self._nq :]

    def _delayed(self, state: Array) -> Array:
        if self._past is None:
            self._past = np.tile(state, self._past_steps)
        self._past[self._size :] = self._past[: -self._size]
        self._past[: self._size] = state
        newer, older = self._past[self._newer], self._past[self._newer + self._size]
        return np.asarray(newer + self._fraction * (older - newer))
