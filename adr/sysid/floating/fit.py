"""Fits the parameters to logs of a floating base: of a robot's walk, or of an object's tosses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.core.progress import Progress
from adr.logs.log import Log
from adr.sim.model.catalogue import SLIDING_FRICTION
from adr.sim.model.names import quantity_of
from adr.sim.model.physics import Model
from adr.sysid.fit.confidence_intervals import regularize
from adr.sysid.fit.global_search import search_globally
from adr.sysid.fit.least_squares import levenberg_marquardt
from adr.sysid.fit.limits import PressedLimits
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.solution import solve_finally
from adr.sysid.fit.validation import frozen_sensor_fault
from adr.sysid.floating.friction import FrictionProfile
from adr.sysid.floating.objective import FloatingObjective
from adr.sysid.floating.validation import misfit_fault, sensor_fault
from adr.sysid.floating.windows import SHORT_WINDOW, TOSS, FloatingWindow, cut_floating_windows
from adr.sysid.motion_fit import MotionFit
from adr.sysid.replay import Simulator, errors_at
from adr.sysid.scores import Scores, floating_score
from adr.sysid.windows import subsample, with_motion

_SEARCH_WINDOWS, _GENERATIONS = 24, 6
_ROUNDS, _JACOBIANS = 5, 2
_RUNS, _MIN_WINDOWS, _MAX_WINDOWS = 3000, 32, 150  # The first is for one step of a round.
_MIN_SAMPLES, _FEWEST_WINDOWS = 4, 5
_TOSS_STEP = 0.03  # Of a finite difference. A toss is chaotic, and only wide ones show its trend.
_CONE_ERROR = 0.1  # Friction cones differ by this share between engines, and from a real one.


@dataclass(frozen=True)
class FloatingFitter:
    """The fit of a config to some logs, whose base is free.

    A walk is cut into short windows, since its starts are unsure. A toss has a sure start in
    flight, and is fitted whole, which predicts whole tosses better.
    """

    config: Config
    simulator: Simulator
    logs: Sequence[Log]

    @cached_property
    def windows(self) -> Sequence[FloatingWindow]:
        length = SHORT_WINDOW if self._model.rig.joint_count else TOSS
        return cut_floating_windows(self._model.rig.robot, self.logs, self.simulator, length)

    def score(self, values: Array, errors: Sequence[Array]) -> Scores:
        return floating_score(self._model, self.simulator, self.windows, values)

    def run(self, progress: Progress) -> MotionFit:
        space, rig = self.config.space, self._model.rig
        usable = [each for each in with_motion(self.windows) if len(each.measured) >= _MIN_SAMPLES]
        fault = sensor_fault(rig.robot, self.logs)
        fault = fault or frozen_sensor_fault(self.logs, logged_joints(rig))
        if not fault and len(usable) < _FEWEST_WINDOWS:
            needs = "10 s of walking, at 40 samples a second" if rig.joint_count else "20 tosses"
            fault = f"{self.logs[0].name}: has too little motion. Record {needs} or more."
        if fault:
            return self._result(space.nominal, Evidence([], [], [], fitted=True), fault)

        objective, point = self._fit(usable, progress)
        objective, point, bounds = self._set_open_frictions_aside(objective, point)
        values, evidence, notes = objective.free_parameters.values(point), bounds, []
        if len(point):
            objective = regularize(objective, residuals := objective.residuals_at(point))
            solution = solve_finally(objective, point, residuals, self._model)
            limits = PressedLimits(space, rig, solution)
            values, fault, notes = solution.values, limits.fault(), [*limits.notes()]
            evidence = self._with_cone_error(limits.evidence).joined(bounds)
        misfit = misfit_fault(rig.robot, objective.windows, objective.errors_at(point))
        fault = " Otherwise ".join(filter(None, (misfit, fault)))
        return self._result(values, evidence, fault, [] if fault else notes)

    @property
    def _model(self) -> Model:
        return self.config.require_model("a fit")

    def _fit(
        self, windows: Sequence[FloatingWindow], progress: Progress
    ) -> tuple[FloatingObjective, Array]:
        parameters = FreeParameters(self.config.space, self.simulator.affects_replay)
        joints, point = self._model.rig.joint_count, parameters.nominal

        def objective_on(count: int) -> FloatingObjective:
            near = FloatingObjective.near(
                point, self.simulator, parameters, subsample(windows, count)
            )
            return near if joints else replace(near, difference_step=_TOSS_STEP)

        point = search_globally(
            objective_on(_SEARCH_WINDOWS), point, self.config.seed, _GENERATIONS
        )
        count = int(np.clip(_RUNS // (len(point) + 9 + joints), _MIN_WINDOWS, _MAX_WINDOWS))
        objective = objective_on(count)
        for done in range(_ROUNDS):
            progress((done + 1) / (_ROUNDS + 3))
            objective = objective.with_fitted_starts(point) if joints else objective.rescaled(point)
            objective = regularize(objective, objective.residuals_at(point))
            if done == 1:  # A friction that is too high has no slope to follow.
                for axis in self._frictions(parameters.names):
                    point[axis] = FrictionProfile.of(objective, point, axis).best
            point = levenberg_marquardt(objective, point, _JACOBIANS)
        progress((_ROUNDS + 1) / (_ROUNDS + 3))
        return objective, point

    def _set_open_frictions_aside(
        self, objective: FloatingObjective, point: Array
    ) -> tuple[FloatingObjective, Array, Evidence]:
        """Fix those that nothing bounds from above. Return the rest, and what is known of those."""
        parameters = objective.free_parameters
        space, names = parameters.space, parameters.names
        least, is_open = np.zeros(len(point)), np.zeros(len(point), bool)
        for axis in self._frictions(names):
            profile = FrictionProfile.of(objective, point, axis)
            is_open[axis], least[axis] = not profile.is_bounded_above, profile.lower_bound or 0
        bounds = space.named(parameters.values(least))
        at_least = {
            name: bounds[name] for name in np.compress(is_open & (least > 0), names).tolist()
        }
        values = parameters.values(np.where(least > parameters.nominal, point, parameters.nominal))
        free = parameters.free & ~np.isin(space.names, np.compress(is_open, names))
        rest = FreeParameters(space.with_nominal(np.where(free, space.nominal, values)), free)
        means = [float(values[space.index(name)]) for name in at_least]
        precision = np.zeros((len(means), len(means))).tolist()
        evidence = Evidence([*at_least], means, precision, fitted=True, at_least=at_least)
        return replace(objective, free_parameters=rest), point[~is_open], evidence

    def _with_cone_error(self, evidence: Evidence) -> Evidence:
        shift = np.zeros(len(evidence.names))
        for axis in self._frictions(evidence.names):
            shift[axis] = _CONE_ERROR * evidence.mean[axis]
        return replace(evidence, bias=evidence.bias | {"friction cone": shift.tolist()})

    def _frictions(self, names: Sequence[str]) -> list[int]:
        rig = self._model.rig
        return [at for at, name in enumerate(names) if quantity_of(name, rig) is SLIDING_FRICTION]

    def _result(
        self, values: Array, evidence: Evidence, fault: str, notes: Sequence[str] = ()
    ) -> MotionFit:
        errors = errors_at(self.simulator, self.windows, values)
        return MotionFit(values, errors, evidence, fault, list(notes))
