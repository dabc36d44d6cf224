"""Effects that most real drives have and few configs list."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.parameters import Space
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sysid.replay import Trajectories

# The effects' typical sizes, which the logs correct where they can
_LAG = 0.003  # s
_LOAD_FRICTION = 0.05  # Per unit of torque
_STICTION, _DRAG, _OFFSET, _SPRING = 0.025, 0.006, 0.01, 0.01  # Per unit of the torque's RMS
_GAIN = 0.012  # What a walk's weight on its motors is off by under another contact model
_SLOW = 0.2  # Stiction fades over this share of the speed's RMS.
_RESTING_SPEED = 1e-3

_LISTED_AS = {
    "lag": (catalogue.LAG, catalogue.DELAY),
    "load_friction": (catalogue.LOAD_FRICTION,),
    "stiction": (),
    "drag": (),
    "offset": (catalogue.TORQUE_OFFSET,),
    "spring": (),
    "gain": (catalogue.GAIN,),
}


class UnmodeledEffects:
    """Each of the effects in each driven joint, but for those that the config varies."""

    def __init__(self, model: Model, walks: bool = False) -> None:
        """If it `walks`, no replay tells the joints apart, and each effect is in all at once."""
        self._model, joints = model, model.rig.robot.joint_names
        lacks = np.tile(~np.isin(joints, model.rig.passive), (len(_LISTED_AS), 1))
        for row, quantities in zip(lacks, _LISTED_AS.values(), strict=True):
            for quantity in quantities:
                row &= model.minimum(quantity) == model.maximum(quantity)
        lacks[-1] &= walks
        self._kinds, columns = np.nonzero(lacks)
        self.joints: Mask = np.eye(len(joints), dtype=bool)[columns]  # Shaped (effects, joints)
        kinds = [*_LISTED_AS]
        self.names = [f"{joints[j]}.{kinds[k]}" for k, j in zip(self._kinds, columns, strict=True)]
        if walks:
            self._kinds = np.unique(self._kinds)
            self.joints, self.names = lacks[self._kinds], [f"*.{kinds[k]}" for k in self._kinds]

    def torques_along(self, paths: Trajectories, time_step: float) -> Array:
        """Return what each adds along simulated runs, shaped (effects, steps, runs, joints)."""
        position, velocity, torque = (each[:, 1:].swapaxes(0, 1) for each in paths[:3])
        direction = np.clip(velocity / _RESTING_SPEED, -1, 1)
        return self.torques(position, velocity, direction, torque, time_step)

    def torques(
        self, position: Array, velocity: Array, direction: Array, torque: Array, time_step: float
    ) -> Array:
        """Return what each adds at its typical size, along a motion (steps, windows, joints)."""

        def rms(signal: Array) -> Array:
            return np.asarray(np.sqrt(np.mean(signal**2, axis=(0, 1))) + 1e-12)

        speed, angle = np.abs(velocity) / rms(velocity), position - position.mean(axis=(0, 1))
        by_kind = [
            -_LAG * np.gradient(torque, time_step, axis=0),
            -_LOAD_FRICTION * np.abs(torque) * direction,
            -_STICTION * rms(torque) * np.exp(-speed / _SLOW) * direction,
            -_DRAG * rms(torque) * speed**2 * direction,
            _OFFSET * rms(torque) * np.ones_like(torque),
            -_SPRING * rms(torque) * angle / rms(angle),
            _GAIN * torque,
        ]
        return np.asarray(np.array(by_kind)[self._kinds] * self.joints[:, None, None])

    def lag_in_delays(self, space: Space, values: Array) -> Array:
        """Return how much of each value may be a lag, which looks just like a delay."""
        joints = np.compress(~self._model.uses(catalogue.LAG), self._model.rig.robot.joint_names)
        delays = set(map(catalogue.DELAY.name, joints))
        is_delay = [not delays.isdisjoint(parameter.targets) for parameter in space.parameters]
        return np.where(is_delay, np.minimum(values / 2, _LAG), 0)
