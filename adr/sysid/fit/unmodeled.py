"""Effects that most real drives have and few configs list, and the bias that they give a fit.

A fit absorbs the part of such an effect that looks like its parameters, which leaves no trace in
the residuals. The effects are therefore *consider parameters*, as in orbit determination: they are
not fitted, but their likely sizes widen the intervals.
"""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sysid.fit.least_squares import ByWindow, normal_equations, normal_equations_by_window
from adr.sysid.fit.objective import FreeParameters, outlier_weight

# The effects' typical sizes, which the logs correct where they can
_LAG = 0.003  # s
_LOAD_FRICTION = 0.05  # Per unit of torque
_STICTION, _DRAG, _OFFSET, _SPRING = 0.025, 0.006, 0.01, 0.01  # Per unit of the torque's RMS
_SLOW = 0.2  # Stiction fades over this share of the speed's RMS.

_LISTED_AS = {
    "lag": (catalogue.LAG, catalogue.DELAY),
    "load_friction": (catalogue.LOAD_FRICTION,),
    "stiction": (),
    "drag": (),
    "offset": (catalogue.TORQUE_OFFSET,),
    "spring": (),
}
_ROUNDS, _PRIOR_WEIGHT = 4, 0.1


class UnmodeledEffects:
    """Each of the effects in each driven joint, but for those that the config varies."""

    def __init__(self, model: Model) -> None:
        self._model, joints = model, model.rig.robot.joint_names
        lacks = np.tile(~np.isin(joints, model.rig.passive), (len(_LISTED_AS), 1))
        for row, quantities in zip(lacks, _LISTED_AS.values(), strict=True):
            for quantity in quantities:
                row &= model.minimum(quantity) == model.maximum(quantity)
        self._kinds, columns = np.nonzero(lacks)
        self.joints: Mask = np.eye(len(joints), dtype=bool)[columns]  # Shaped (effects, joints)
        kinds = [*_LISTED_AS]
        self.names = [f"{joints[j]}.{kinds[k]}" for k, j in zip(self._kinds, columns, strict=True)]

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
        ]
        return np.asarray(np.array(by_kind)[self._kinds] * self.joints[:, None, None])

    def lag_in_delays(self, parameters: FreeParameters, point: Array) -> Array:
        """Return how much of each coordinate may be a lag, which looks just like a delay."""
        delays = np.compress(
            ~self._model.uses(catalogue.LAG),
            [catalogue.DELAY.name(joint) for joint in self._model.rig.robot.joint_names],
        )
        is_delay = [np.isin(each.targets, delays).any() for each in parameters.space.parameters]
        lags = is_delay * np.minimum(parameters.values(point) / 2, _LAG)
        return np.asarray(lags[parameters.free] / parameters.si_per_unit(point))


def effect_biases(residuals: ByWindow, jacobians: ByWindow, effects: Sequence[Array]) -> Array:
    """Return as columns independent shifts of the fit, each at one standard deviation.

    `effects` are the Jacobians for their typical sizes. Those of the fit have full rank.
    """
    hessian, _ = normal_equations(residuals, jacobians)
    windows = [*zip(map(outlier_weight, residuals), jacobians, effects, strict=True)]
    absorbed = np.linalg.solve(hessian, sum(weight * fit.T @ own for weight, fit, own in windows))
    visible = [own - fit @ absorbed for _, fit, own in windows]

    # What stays visible tells each size, as surely as the windows agree on it.
    hessians, gradients = normal_equations_by_window(residuals, visible)
    hessian = hessians.sum(axis=0)
    noise = np.sum(gradients**2, axis=0) / (np.diag(hessian) + 1e-12) + 1e-12
    precision, pull = hessian / np.sqrt(np.outer(noise, noise)), -gradients.sum(axis=0) / noise
    # The prior has heavy tails: an effect is often absent, and at times far larger than typical.
    variance = np.ones(len(pull))
    for _ in range(_ROUNDS + 1):
        covariance = np.linalg.inv(precision + np.diag(1 / variance))
        second_moment = covariance + np.outer(covariance @ pull, covariance @ pull)
        variance = (np.diag(second_moment) + _PRIOR_WEIGHT) / (1 + _PRIOR_WEIGHT)
    # The symmetric root keeps each column to its own effect, so that two fits can be compared.
    eigenvalues, directions = np.linalg.eigh(second_moment)
    return np.asarray(absorbed @ directions * np.sqrt(np.maximum(eigenvalues, 0)) @ directions.T)
