"""Fits the parameters to a log's torques, with the model file as the prior. It needs no engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.logs.log import Log
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sysid.fit import confidence_intervals as intervals
from adr.sysid.fit.least_squares import levenberg_marquardt
from adr.sysid.fit.objective import FreeParameters, Objective
from adr.sysid.fit.solution import Solution, solve_finally
from adr.sysid.fit.unmodeled import UnmodeledEffects
from adr.sysid.torque.balance import TorqueBalance, has_torques
from adr.sysid.torque.residuals import LogResiduals, residuals_of

_MIN_WINDOWS = 4
_ROUNDS, _JACOBIANS = 3, 2
_MIN_SCALE = 1e-3  # A joint's typical error, as a share of the largest torque's RMS


@dataclass(frozen=True, kw_only=True)
class TorqueObjective(Objective):
    """Each joint's imbalance, in units of what is typical for that joint."""

    parts: Sequence[LogResiduals]
    scales: Array  # Shaped (windows, rows, joints)

    @property
    def joint_count(self) -> int:
        return int(self.scales.shape[-1])

    def errors(self, points: Array) -> Array:
        """Return them in N m, shaped (points, windows, rows, joints)."""
        values = self.free_parameters.values(points)
        return np.concatenate([part.at(values) for part in self.parts], axis=1)

    def residuals(self, points: Array) -> list[Array]:
        return self._scaled(self.errors(points))

    def effect_jacobians(self, point: Array, effects: UnmodeledEffects) -> list[Array]:
        values = self.free_parameters.values(point)
        added = np.concatenate([part.effects_at(values, effects) for part in self.parts], axis=1)
        return [each.T for each in self._scaled(added)]

    def model_error_share(self, residuals: Sequence[Array]) -> float:
        """Smoothing has left little of the noise, and nothing to tell it by."""
        return 1.0

    def _scaled(self, errors: Array) -> list[Array]:
        scaled = (errors / self.scales).reshape(len(errors), len(self.scales), -1)
        return list(scaled.swapaxes(0, 1) / np.sqrt(scaled.shape[-1]))


@dataclass(frozen=True)
class Regression:
    """What a log's torques say."""

    solution: Solution
    unexplained: float  # The error's RMS in the median window, over the torques' variation


def regress(
    model: Model, logs: Sequence[Log], parameters: FreeParameters, from_commands: bool = False
) -> Regression | None:
    """Return None for logs that have no torques, or are too short.

    `from_commands` takes what the actuators would make of the commands, a servo's too.
    """
    follows_commands = not model.rig.robot.extras and all(log.servo_terms is None for log in logs)
    if not (follows_commands if from_commands else has_torques(model.rig, logs)):
        return None
    balance = TorqueBalance(model, logs, from_commands)
    parts = residuals_of(balance, logs)
    if sum(len(part.resting) for part in parts) < _MIN_WINDOWS:
        return None
    resting = np.concatenate([part.resting for part in parts])
    torques = np.concatenate([part.torques(parameters.space.nominal) for part in parts])
    if not (variation := float(np.linalg.norm(torques.std(axis=(0, 1))))):
        return None
    floor = _MIN_SCALE * np.sqrt(np.mean(torques**2, axis=(0, 1))).max()
    point = parameters.nominal
    objective = TorqueObjective(free_parameters=parameters, parts=parts, scales=resting + 1)
    for _ in range(_ROUNDS):
        typical = np.median(np.mean(objective.errors(point[None])[0] ** 2, axis=1), axis=0)
        physics = balance.physics(parameters.values(point[None]), logs[0])
        # A joint at rest may be held by any part of its friction.
        held = resting * physics[catalogue.FRICTION][0, balance.is_free] ** 2 / 3
        objective = replace(objective, scales=np.sqrt(typical + held + floor**2))
        objective = intervals.regularize(objective, objective.residuals_at(point))
        point = levenberg_marquardt(objective, point, _JACOBIANS)
    solution = solve_finally(objective, point, objective.residuals_at(point), model)
    errors = objective.errors(solution.point[None])[0]
    typical_error = np.median(np.sqrt(np.mean(errors**2, axis=1).sum(axis=1)))
    return Regression(solution, float(typical_error / variation))
