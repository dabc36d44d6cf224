"""A learned actuator: a small network for each joint, whose torque adds to the analytic motor's.

It has a few heads, and each is multiplied by a *gate*: 1, the direction of motion, or a wave along
the position. So a torque that goes with friction or with ripple takes few weights to learn.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array, pack_arrays, unpack_arrays
from adr.core.errors import InputError

FORMAT_VERSION = 1
FILTER_TIME_CONSTANT = 0.04  # In seconds, for the low-pass filters on torque and velocity.
SIGNALS = ("position", "torque", "velocity", "filtered torque", "filtered velocity")
POSITION, TORQUE, VELOCITY = range(3)
INPUTS = len(SIGNALS) + 3
HIDDEN = 8
RIPPLES = 2
GATES = 2 + 2 * RIPPLES
_DIRECTION_WIDTH = 0.03  # The fraction of the logs' speeds over which the direction gate flips.
_FADE_WIDTH = 0.5  # How far outside the logs' range the output has faded to 0, in units of `reach`.

Features = tuple[Array, Array, Array]  # The inputs, gates and largest torque, by joint and sample.


@dataclass(frozen=True, eq=False)
class ActuatorNetwork:
    """The networks of a robot's joints. Every array starts with an axis for the joints.

    The fields' names are those of the arrays in a saved file.
    """

    joints: Sequence[str]
    center: Array  # The middle of each signal's range in the logs.
    reach: Array  # Half of that range.
    turn: Array  # The period of the position: after how far a joint is back where it was.
    frequencies: Array  # The base frequency and then the ripples', in radians per unit position.
    bound: Array  # The largest torque.
    first: Array  # The weights from the inputs to the hidden units, and then straight to the heads.
    second: Array  # The weights from the hidden units to the heads.

    def torque(self, signals: Array) -> Array:
        """Map signals shaped (joints, samples, SIGNALS) to torques shaped (joints, samples)."""
        torque: Array = forward(self.first, self.second, self.features(signals))
        return torque

    def features(self, signals: Array) -> Features:
        """Return the part of the forward pass that does not depend on the weights."""
        offset = signals - self.center[:, None]
        period = self.turn[:, None]
        offset[..., POSITION] -= period * np.rint(offset[..., POSITION] / period)
        distance = np.abs((offset / self.reach[:, None])[..., : VELOCITY + 1]).max(axis=-1)
        fade = (1 + _FADE_WIDTH - distance) / _FADE_WIDTH
        max_torque = self.bound[:, None] * np.minimum(np.maximum(fade, 0), 1)

        phase = signals[..., POSITION, None] * self.frequencies[:, None]
        sine, cosine = np.sin(phase), np.cos(phase)
        one = np.ones_like(phase[..., :1])
        scaled = signals / self.reach[:, None]
        load = np.abs(scaled[..., TORQUE, None])
        direction = np.tanh(scaled[..., VELOCITY, None] / _DIRECTION_WIDTH)
        inputs = [one, sine[..., :1], cosine[..., :1], scaled[..., TORQUE:], load]
        gates = [one, direction, sine[..., 1:], cosine[..., 1:]]
        return np.concatenate(inputs, axis=-1), np.concatenate(gates, axis=-1), max_torque

    def pack(self) -> bytes:
        """Return the content of an `.npz` file."""
        return pack_arrays({"format": np.array(FORMAT_VERSION), **vars(self)})

    def digest(self) -> str:
        arrays = (np.asarray(array).tobytes() for array in vars(self).values())
        return hashlib.sha256(b"".join(arrays)).hexdigest()[:16]


def forward(first: Any, second: Any, features: Features, xp: Any = np) -> Any:
    """Return the torques under these weights. `xp` is NumPy, or `jax.numpy` in training."""
    inputs, gates, max_torque = features
    first_layer = inputs @ first
    hidden = xp.tanh(first_layer[..., :HIDDEN])
    heads = hidden @ second + first_layer[..., HIDDEN:]
    return max_torque * xp.tanh(xp.vecdot(heads, gates))


def unpack_network(content: bytes, joints: Sequence[str]) -> ActuatorNetwork:
    """Read a network for a robot with these joints, which it may list in another order."""
    try:
        arrays = unpack_arrays(content)
        version = int(arrays.pop("format"))
        if version <= FORMAT_VERSION:
            saved_joints = arrays.pop("joints").tolist()
            # One forward pass shows whether the arrays fit together.
            signals = np.zeros((len(saved_joints), 1, len(SIGNALS)))
            with np.errstate(all="raise"):
                ActuatorNetwork(saved_joints, **arrays).torque(signals)
            for array in arrays.values():
                np.asarray_chkfinite(array)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise InputError(
            "damaged, or no learned actuator. adr calibrate --learn-actuator writes one."
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f"it has format {version} of a newer adr. Upgrade adr.")
    if sorted(saved_joints) != sorted(joints):
        raise InputError(
            f"it was learned for the joints {', '.join(saved_joints)}, and this robot has "
            f"{', '.join(joints)}. Learn one from this robot's logs."
        )
    order = [saved_joints.index(name) for name in joints]
    return ActuatorNetwork(list(joints), **{name: array[order] for name, array in arrays.items()})
