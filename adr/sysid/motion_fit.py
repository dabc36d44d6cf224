"""Fits a robot's dynamics: to the logs' torques if they have any, and by replay if that helps."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.core.progress import Progress
from adr.estimation.likelihood import Likelihood
from adr.logs.log import Log
from adr.sim.model.physics import Model
from adr.sim.model.robot import MIN_JOINTS_OF_AN_ARM
from adr.sysid.fit.limits import PressedLimits
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import fit
from adr.sysid.fit.unexplained import MAX_UNEXPLAINED, unexplained_share
from adr.sysid.fit.validation import FitValidation, frozen_sensor_fault
from adr.sysid.replay import Simulator, errors_at, median_rmse
from adr.sysid.scores import Scores, score
from adr.sysid.torque.balance import measures_torques
from adr.sysid.torque.regression import Regression, regress
from adr.sysid.windows import Window, cut_windows

# What a regression may leave unexplained: to be used at all, and to be the answer. Torques from
# the currents of an arm's geared drives are rougher than those of a joint or two.
_USABLE, _CONCLUSIVE, _CONCLUSIVE_FOR_AN_ARM = 0.5, 0.1, 0.2
_MAX_COMMAND_RATIO = 1.5  # What the commands leave unexplained, over what measured torques do
_NO_PRECISION = 1e-9  # Per span squared. It is only rounding.
_SHARE_OF_FIT = 0.6  # Of the progress. The rest is the validation's.


@dataclass(frozen=True)
class MotionFit:
    """The best values for some logs of motion, and whether to trust them."""

    values: Array  # All parameters, in SI units
    errors: list[Array]  # Those of the windows' replays at these
    evidence: Evidence
    fault: str
    notes: list[str]
    rmse_left_out: float | None = None


@dataclass(frozen=True)
class MotionFitter:
    """The fits of a config to some logs, whose base is held."""

    config: Config
    simulator: Simulator
    logs: Sequence[Log]

    @cached_property
    def windows(self) -> Sequence[Window]:
        return cut_windows(self.logs, self.simulator)

    def score(self, values: Array, errors: Sequence[Array]) -> Scores:
        return score(self._model, self.logs, values, errors)

    @property
    def _model(self) -> Model:
        return self.config.require_model("a fit")

    def run(self, progress: Progress) -> MotionFit:
        model, logs = self._model, self.logs
        parameters = FreeParameters(self.config.space, self.simulator.affects_replay)
        regression = regress(model, logs, parameters)
        if model.rig.control != "torque":
            return self._of_servos(regression, parameters, progress)
        if regression is None:
            return self._by_replay(parameters, None, progress)
        commanded = regression
        if measures_torques(model.rig, logs):  # These say nothing of a fault in the commands.
            commanded = regress(model, logs, parameters, from_commands=True) or regression
            if not self._is_conclusive(regression):
                regression = commanded
        agree = commanded.unexplained < max(
            _CONCLUSIVE, _MAX_COMMAND_RATIO * regression.unexplained
        )
        if agree and self._is_conclusive(regression) and self._says_little(commanded):
            return self._by_regression(regression)
        return self._by_replay(parameters, commanded, progress)

    def _is_conclusive(self, regression: Regression) -> bool:
        is_arm = self._model.rig.joint_count >= MIN_JOINTS_OF_AN_ARM
        return regression.unexplained < (_CONCLUSIVE_FOR_AN_ARM if is_arm else _CONCLUSIVE)

    def _says_little(self, regression: Regression) -> bool:
        errors = errors_at(self.simulator, self.windows, regression.solution.values)
        return unexplained_share(list(zip(self.windows, errors, strict=True))) > MAX_UNEXPLAINED

    def _by_regression(self, regression: Regression) -> MotionFit:
        """Where torques mostly hold a weight, their least error soon outgrows a replayed motion."""
        rig, solution = self._model.rig, regression.solution
        limits = PressedLimits(self.config.space, rig, solution)
        fault = frozen_sensor_fault(self.logs, logged_joints(rig)) or limits.fault()
        errors = errors_at(self.simulator, self.windows, solution.values)
        return MotionFit(solution.values, errors, limits.evidence, fault, [*limits.notes()])

    def _of_servos(
        self, regression: Regression | None, parameters: FreeParameters, progress: Progress
    ) -> MotionFit:
        """Measured torques tell of all that follows the motor, and a replay of what precedes it."""
        model = self._model
        if regression is None or not self._is_conclusive(regression):
            start = regress(model, self.logs, parameters, from_commands=True)
            result = self._by_replay(parameters, start, progress)
            if regression is not None:
                result.notes.append("the torques do not fit the motion, and were not used.")
            return result
        space, dynamics = self.config.space, self._by_regression(regression)
        evidence = regression.solution.evidence
        precision = np.diag(Likelihood.from_evidence(space, evidence).precision)
        informed = np.compress(precision > _NO_PRECISION, space.names)
        rest = self.simulator.affects_replay & ~np.isin(space.names, informed)
        if dynamics.fault or not rest.any():
            return dynamics
        parameters = FreeParameters(space.with_nominal(dynamics.values), rest)
        start = regress(model, self.logs, parameters, from_commands=True)
        servo = self._by_replay(parameters, start, progress)
        joined = dynamics.evidence.about(informed.tolist()).joined(servo.evidence)
        return replace(servo, evidence=joined, notes=dynamics.notes + servo.notes)

    def _best_start(self, parameters: FreeParameters, regression: Regression | None) -> Array:
        def error(point: Array) -> float:
            errors = errors_at(self.simulator, self.windows, parameters.values(point))
            return median_rmse(self.windows, errors)

        if regression is None or regression.unexplained > _USABLE:
            return parameters.nominal
        return min(parameters.nominal, regression.solution.point, key=error)

    def _by_replay(
        self, parameters: FreeParameters, regression: Regression | None, progress: Progress
    ) -> MotionFit:
        start = self._best_start(parameters, regression)
        rig, simulator, seed = self._model.rig, self.simulator, self.config.seed

        def of_fit(done: float) -> None:
            progress(_SHARE_OF_FIT * done)

        result = fit(self._model, simulator, self.logs, parameters, start, seed, of_fit)
        values = result.solution.values
        errors = errors_at(simulator, self.windows, values)
        limits = PressedLimits(self.config.space, rig, result.solution)
        shares = (1 - (1 - _SHARE_OF_FIT) / (1 + count / 4) for count in itertools.count())
        validation = FitValidation(
            simulator, parameters, logged_joints(rig), rig.control, lambda: progress(next(shares))
        )
        fault = validation.fault(self.logs, self.windows, errors, result, limits)
        notes = [] if fault else [*limits.notes()]
        return MotionFit(values, errors, limits.evidence, fault, notes, result.rmse_left_out)
