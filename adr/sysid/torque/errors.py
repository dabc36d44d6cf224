"""The torque error: a log's torques less its inverse dynamics, both from local cubics."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.signal import savgol_filter

from adr.core.arrays import Array
from adr.logs.log import Log
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sysid.smoothing import SmoothedMotion, interpolate
from adr.sysid.torque.balance import Motion, TorqueBalance, has_torques

_CUBIC_SECONDS = 0.2
_MIN_HALF_WIDTH = 2  # In samples: five, for a cubic's four coefficients
_STRETCH_STEPS = 200


def torque_rmse_by_joint(model: Model, logs: Sequence[Log], values: Array) -> dict[str, float]:
    """Return it for each joint but the mimics, or for none if the logs have no torques."""
    if not has_torques(model.rig, logs):
        return {}
    balance = TorqueBalance(model, logs)
    errors = np.vstack([_errors(balance, log, values) for log in logs])
    names = np.compress(balance.is_free, model.rig.robot.joint_names).tolist()
    return dict(zip(names, np.sqrt(np.mean(errors**2, axis=0)).tolist(), strict=True))


def _errors(balance: TorqueBalance, log: Log, values: Array) -> Array:
    time, period = np.linspace(log.time[0], log.time[-1], len(log.time), retstep=True)
    half_width = max(round(_CUBIC_SECONDS / 2 / period), _MIN_HALF_WIDTH)
    width = 2 * min(half_width, (len(time) - 1) // 2) + 1

    def cubic(samples: Array, derivative: int = 0) -> Array:
        return np.asarray(savgol_filter(samples, width, 3, derivative, period, axis=0))

    measured = interpolate(time, log.time, log.position)
    position, velocity, acceleration = (cubic(measured, order) for order in range(3))
    motion = Motion(position, velocity, acceleration, np.sign(velocity.round(9)))

    physics, step = balance.physics(values[None], log), balance.time_step
    stretch_count = math.ceil((np.ptp(time) / step + 1) / _STRETCH_STEPS)
    steps = time[0] + step * np.arange(stretch_count * _STRETCH_STEPS)
    smoothed = SmoothedMotion(log.time, log.position)
    stretches = balance.cut(log, smoothed, steps[::_STRETCH_STEPS], _STRETCH_STEPS)
    applied = np.vstack(balance.applied(physics, stretches)[0].swapaxes(0, 1))

    bias, gravity = physics[catalogue.BIAS][0], physics.gravity()[0]
    [inertial_values], size = balance.inertial_values(physics), balance.samples_per_regressor
    chunks = (
        Motion(*(each[at : at + size] for each in motion)) for at in range(0, len(time), size)
    )
    rigid = np.vstack([balance.regressor(each, bias, gravity) @ inertial_values for each in chunks])
    [errors] = balance.imbalance(physics, cubic(interpolate(time, steps, applied)), rigid, motion)
    return np.asarray(errors)
