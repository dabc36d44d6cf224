"""What happens to one robot's controls on their way: delay, and a servo's biased encoder."""

import math
from typing import Any

import numpy as np

from adr.adapters.mujoco.model import NamedModel
from adr.adapters.mujoco.motors import law
from adr.adapters.quantities import Quantities
from adr.core.arrays import Array


class Commands:
    """A delay line for the controls. A fraction of a step is interpolated."""

    def __init__(self, named: NamedModel, quantities: Quantities) -> None:
        model = named.model
        delayed = quantities.parts("actuator.delay")
        named.actuators(delayed)  # Refuses a joint without one.
        driven = {model.joint(id).name for id in model.actuator_trnid[:, 0] if id < model.njnt}
        biased = [part for part in quantities.parts("sensor.bias") if part in driven]
        joints = list(dict.fromkeys(delayed + biased))
        self._actuators, places = named.actuators(joints)
        names = [joints[place] for place in places]
        self._delay = quantities.column("actuator.delay", names)
        self._bias = quantities.column("sensor.bias", names)
        self._addresses = model.jnt_qposadr[named.joints(names)]
        per_input, _, stiffness, _ = law(named, self._actuators)
        # The control that asks a position servo for one unit of its joint. For others it is 0.
        self._per_position = model.actuator_gear[self._actuators, 0] * stiffness / per_input
        self.is_needed = bool(delayed or self._per_position.any())
        self._size = model.nu

    def reset(self, values: Array, data: Any) -> None:
        """Start with a past in which the motors were idle, and the servos held their places."""
        self._seconds, self._shift, self._idle = np.zeros((3, self._size))
        self._seconds[self._actuators] = self._delay(values[None])[0]
        self._shift[self._actuators] = self._bias(values[None])[0] * self._per_position
        self._idle[self._actuators] = data.qpos[self._addresses] * self._per_position
        self._weights: Array | None = None

    def advance(self, control: Array, steps: int, step_seconds: float) -> Array:
        """Take the control of the next `steps` steps, and return what arrives in each of them."""
        if self._weights is None:
            shares = _shares(self._seconds / step_seconds, steps)
            # One matrix from the flat past to the flat steps, since each call of NumPy costs time.
            by_actuator = shares[:, None] * np.eye(self._size)[:, None]
            self._weights = by_actuator.reshape(steps * self._size, -1)
            self._past = np.tile(self._idle, shares.shape[1])
        self._past = np.concatenate((control - self._shift, self._past[: -self._size]))
        arriving: Array = self._weights.dot(self._past)
        return arriving.reshape(steps, -1)


def _shares(delays: Array, steps: int) -> Array:
    """Return the share of each past control in each step, shaped (steps, past, actuators)."""
    past = np.arange(math.ceil(delays.max() / steps) + 1)[:, None]
    arrival = delays - steps * past  # In steps from now. Each then lasts for `steps`.
    step = np.arange(steps)[:, None, None]
    overlap = np.minimum(step + 1, arrival + steps) - np.maximum(step, arrival)
    return np.asarray(np.maximum(overlap, 0))
