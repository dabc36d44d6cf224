"""The two ways to compare a model with logs in a search: by replay, and by inverse dynamics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Protocol

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case
from adr.sim.model.physics import Model
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.replay_objective import ReplayObjective
from adr.sysid.replay import replay
from adr.sysid.torque.balance import TorqueBalance
from adr.sysid.torque.residuals import LogResiduals
from adr.sysid.windows import Window

_SIMULATOR_ERROR = 5e-4  # In rad or m.
_RELATIVE_SIMULATOR_ERROR = 0.003  # As a fraction of the motion.
_TORQUE_ERROR = 0.01  # As a fraction of the torques.
_LEAST_SCALE = 0.25  # A joint's errors count per its torque, or per this fraction of the largest.


@dataclass(frozen=True)
class Residuals:
    """Some windows' residuals as a function of the candidates."""

    at: Callable[[Array], list[Array]]  # From points to each window's (points, residuals)
    floors: Array  # For each window, the sum of squares that even a faithful model may have


class Comparison(Protocol):
    """A measure of how far the logs are from the model, at any values of the candidates."""

    influence: Mask  # Which joints' errors each candidate can change

    def errors(self, windows: Sequence[Window], values: Array) -> list[Array]:
        """Return each window's, shaped (rows of values, samples, joints)."""

    def residuals_near(self, windows: Sequence[Window], point: Array) -> Residuals: ...


class ByReplay:
    """The errors in position."""

    def __init__(self, case: Case) -> None:
        self._simulator, self.influence = case.simulator, case.simulator.influence
        self._parameters = FreeParameters(case.space, np.ones(len(case.space), bool))

    def errors(self, windows: Sequence[Window], values: Array) -> list[Array]:
        return replay(self._simulator, windows, values)

    def residuals_near(self, windows: Sequence[Window], point: Array) -> Residuals:
        objective = ReplayObjective.near(point, self._simulator, self._parameters, windows)
        objective = objective.with_start_projection(point)
        motions = np.sqrt([np.mean(window.position_std**2) for window in windows])
        floors = _SIMULATOR_ERROR**2 + (_RELATIVE_SIMULATOR_ERROR * motions) ** 2
        return Residuals(objective.residuals, floors / objective.scale**2)


class ByTorque:
    """The imbalance of torques, in which the gears' play and an encoder's scale do not show."""

    def __init__(self, case: Case, model: Model) -> None:
        self._space, self._modeled = case.space, len(model.space)
        self._balance = TorqueBalance(model, case.robot.logs, from_commands=True)
        self._parts = lru_cache(3)(self._parts_of)
        self.torques = np.concatenate(
            [part.torques(model.space.nominal) for part in self._parts(tuple(case.windows))]
        )
        """What is applied in the case's windows, shaped (windows, samples, joints)."""
        self.influence = np.ones((len(case.space), self.torques.shape[2]), bool)

    def errors(self, windows: Sequence[Window], values: Array) -> list[Array]:
        parts, values = self._parts(tuple(windows)), values[:, : self._modeled]
        errors = np.concatenate([part.beyond_stiction(values) for part in parts], axis=1)
        return list(errors.swapaxes(0, 1))

    def residuals_near(self, windows: Sequence[Window], point: Array) -> Residuals:
        sizes = np.sqrt(np.mean(np.sum(self.torques**2, axis=1), axis=0))
        scales = np.hypot(sizes, _LEAST_SCALE * sizes.max())

        def at(points: Array) -> list[Array]:
            errors = self.errors(windows, self._space.from_unit(points))
            return [(error / scales).reshape(len(points), -1) for error in errors]

        return Residuals(at, np.full(len(windows), np.sum((_TORQUE_ERROR * sizes / scales) ** 2)))

    def _parts_of(self, windows: tuple[Window, ...]) -> list[LogResiduals]:
        by_log = groupby(windows, lambda window: window.log)
        return [
            LogResiduals.covering(self._balance, log, np.array([window.start for window in own]))
            for log, own in by_log
        ]
