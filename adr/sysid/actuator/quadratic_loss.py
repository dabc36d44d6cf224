"""The loss of an actuator network: a quadratic in its mean torque over each segment of a window.

Measured torque and measured motion both lead to such a loss, so one trainer serves both.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from adr.core.arrays import Array

SEGMENTS = 12


class QuadraticLoss(NamedTuple):
    """Each window's mean squared error, `mᵀ quadratic m − 2 linearᵀ m + constant`.

    `m` holds the window's mean torques, by joint and then by segment.
    """

    signals: Array
    """What the network reads, shaped (joints, windows, steps, SIGNALS)."""
    quadratic: Array
    linear: Array
    constant: Array

    @classmethod
    def from_least_squares(
        cls, signals: Array, jacobians: Sequence[Array], targets: Sequence[Array]
    ) -> "QuadraticLoss":
        """Return the loss that asks of each window that `jacobian @ m` equal its target."""
        pairs = list(zip(jacobians, targets, strict=True))
        return cls(
            signals,
            np.array([jacobian.T @ jacobian / len(target) for jacobian, target in pairs]),
            np.array([jacobian.T @ target / len(target) for jacobian, target in pairs]),
            np.array([np.mean(target**2) for target in targets]),
        )

    @property
    def samples(self) -> Array:
        """The signals of all windows in a row, shaped (joints, samples, SIGNALS)."""
        return self.signals.reshape(len(self.signals), -1, self.signals.shape[-1])

    def window_errors(self, torque: Any, xp: Any = np) -> Any:
        """Return the errors under torques shaped (joints, samples). `xp` is NumPy or JAX's."""
        means = segment_means(torque.reshape(self.signals.shape[:3]))
        errors = xp.vecdot(means, xp.matvec(self.quadratic, means) - 2 * self.linear)
        return xp.maximum(errors + self.constant, 0)


def segment_membership(steps: int) -> Array:
    """Return 1 where a step is in a segment, shaped (steps, SEGMENTS)."""
    return np.eye(SEGMENTS)[np.arange(steps) * SEGMENTS // steps]


def segment_means(torque: Array) -> Array:
    """Average torques shaped (joints, windows, steps) to (windows, joints × SEGMENTS)."""
    _, windows, steps = torque.shape
    membership = segment_membership(steps)
    means: Array = torque @ (membership / membership.sum(axis=0))
    return means.swapaxes(0, 1).reshape(windows, -1)
