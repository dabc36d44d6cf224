"""A learned actuator: a small network for each joint, whose torque adds to the analytic motor's.

It has a few heads, and each is multiplied by a *gate*: 1, the direction of motion, or a wave along
the position. So a torque that goes with friction or with ripple takes few weights to learn.
"""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, unpack_arrays
from adr.core.errors import InputError

FORMAT_VERSION = 1
MEMORY = 0.04
"""The time constant of the recent torque and velocity, in seconds."""
SIGNALS = ("position", "torque", "velocity", "recent torque", "recent velocity")
HIDDEN, RIPPLES = 8, 2
INPUTS, GATES = len(SIGNALS) + 3, 2 + 2 * RIPPLES
_CREEP = 0.03
"""The share of the logs' speeds over which the direction of motion turns."""
_FADE = 0.5
"""How far beyond the logs' values the output has faded to 0, in halves of their span."""


@dataclass(frozen=True, eq=False)
class ActuatorNetwork:
    """Every array starts with an axis for the joints. Signals are (joints, samples, SIGNALS)."""

    joints: Sequence[str]
    center: Array
    reach: Array
    """The box that the logs' signals filled: its middle and half its sides."""
    turn: Array
    """After how far a joint is back where it was."""
    frequencies: Array
    """In radians of phase for a unit of position: of a slow wave, and then of the ripples."""
    bound: Array
    """No torque is larger."""
    first: Array
    """Weights from the inputs to the hidden units, and then straight to the heads."""
    second: Array
    """From the hidden units to the heads."""

    def torque(self, signals: Array) -> Array:
        """Return torques shaped (joints, samples)."""
        inputs, gates, ceiling = self.features(signals)
        torque: Array = ceiling * self.activations(inputs, gates)[1]
        return torque

    def features(self, signals: Array) -> tuple[Array, Array, Array]:
        """Return what the weights act on: the inputs, the gates, and the most that may come out."""
        offset, turn = signals - self.center[:, None], self.turn[:, None]
        offset[..., 0] -= turn * np.rint(offset[..., 0] / turn)
        scaled = offset / self.reach[:, None]
        nearness = (1 + _FADE - np.abs(scaled[..., :3]).max(axis=-1)) / _FADE
        ceiling = self.bound[:, None] * np.minimum(np.maximum(nearness, 0), 1)
        phase, sized = signals[..., :1] * self.frequencies[:, None], signals / self.reach[:, None]
        sine, cosine, one = np.sin(phase), np.cos(phase), np.ones_like(phase[..., :1])
        inputs = [one, sine[..., :1], cosine[..., :1], sized[..., 1:], np.abs(sized[..., 1:2])]
        gates = [one, np.tanh(sized[..., 2:3] / _CREEP), sine[..., 1:], cosine[..., 1:]]
        return np.concatenate(inputs, axis=-1), np.concatenate(gates, axis=-1), ceiling

    def activations(self, inputs: Array, gates: Array) -> tuple[Array, Array]:
        """Return those of the hidden units, and the output from −1 to 1."""
        sums = inputs @ self.first
        hidden = np.tanh(sums[..., :HIDDEN])
        return hidden, np.tanh(np.vecdot(hidden @ self.second + sums[..., HIDDEN:], gates))

    def pack(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, format=FORMAT_VERSION, **vars(self))
        return content.getvalue()

    def digest(self) -> str:
        arrays = (np.asarray(each).tobytes() for each in vars(self).values())
        return hashlib.sha256(b"".join(arrays)).hexdigest()[:16]


def unpack_network(content: bytes, joints: Sequence[str]) -> ActuatorNetwork:
    """Read a network for a robot with these joints, which it may list in another order."""
    try:
        arrays = unpack_arrays(content)
        version = int(arrays.pop("format"))
        if version <= FORMAT_VERSION:
            own = arrays.pop("joints").tolist()
            with np.errstate(all="raise"):
                ActuatorNetwork(own, **arrays).torque(np.zeros((len(own), 1, len(SIGNALS))))
            for each in arrays.values():
                np.asarray_chkfinite(each)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise InputError(
            "damaged, or no learned actuator. adr calibrate --learn-actuator writes one."
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f"it has format {version} of a newer adr. Upgrade adr.")
    if sorted(own) != sorted(joints):
        raise InputError(
            f"it was learned for the joints {', '.join(own)}, and this robot has "
            f"{', '.join(joints)}. Learn one from this robot's logs."
        )
    order = [own.index(name) for name in joints]
    return ActuatorNetwork(list(joints), **{name: each[order] for name, each in arrays.items()})
