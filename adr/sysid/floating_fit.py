"""Fits the parameters to logs of a floating base: of a robot's walk, or of an object's tosses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.estimate import Evidence
from adr.core.progress import Progress
from adr.logs.log import Log
from adr.sim.model.catalogue import GAIN, KP, SLIDING_FRICTION
from adr.sim.model.names import quantity_of
from adr.sim.model.physics import Model
from adr.sysid.fit.global_search import search_globally
from adr.sysid.fit.limits import PressedLimits
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.solution import Solution
from adr.sysid.fit.validation import frozen_sensor_fault
from adr.sysid.floating.objective import FloatingObjective
from adr.sysid.floating.toss import fit_tosses
from adr.sysid.floating.validation import misfit_fault, sensor_fault
from adr.sysid.floating.walk import fit_walk
from adr.sysid.floating.windows import (
    FloatingWindow,
    floating_errors,
    usable_windows,
    windows_to_fit,
)
from adr.sysid.motion_fit import MotionFit
from adr.sysid.replay import Simulator, errors_at
from adr.sysid.scores import Scores, floating_score
from adr.sysid.windows import subsample

_SEARCH_WINDOWS, _GENERATIONS = 24, 6
_RUNS, _MIN_WINDOWS, _MAX_WINDOWS = 3000, 32, 150  # The first is for one step of a round.
_FEWEST_WINDOWS = 5
_MODEL_ERRORS = {
    "friction cone": ((SLIDING_FRICTION,), 0.15),  # A pyramid holds up to 29% less than a cone.
    "motor scale": ((GAIN, KP), 0.04),  # Only the light legs tell strong motors from a light trunk.
}
_TIE_RIDGE = 0.01
_NEAR_LIMIT, _MAX_NOTES = 0.75, 3


@dataclass(frozen=True)
class FloatingFitter:
    """The fit of a config to some logs, whose base is free."""

    config: Config
    simulator: Simulator
    logs: Sequence[Log]

    @cached_property
    def windows(self) -> Sequence[FloatingWindow]:
        return windows_to_fit(self._model.rig.robot, self.logs, self.simulator)

    def score(self, values: Array, errors: Sequence[Array]) -> Scores:
        return floating_score(self._model, self.simulator, self.windows, values)

    def run(self, progress: Progress) -> MotionFit:
        space, rig = self.config.space, self._model.rig
        usable = usable_windows(self.windows)
        fault = sensor_fault(rig.robot, self.logs)
        fault = fault or frozen_sensor_fault(self.logs, logged_joints(rig))
        if not fault and len(usable) < _FEWEST_WINDOWS:
            needs = "10 s of walking, at 40 samples a second" if rig.joint_count else "20 tosses"
            fault = f"{self.logs[0].name}: has too little motion. Record {needs} or more."
        if fault:
            return self._result(space.nominal, Evidence([], [], [], fitted=True), fault)

        objective, solution = self._fit(usable, progress)
        limits = PressedLimits(space, rig, solution)
        errors = floating_errors(self.simulator, objective.windows, solution.values)
        faults = misfit_fault(rig.robot, objective.windows, errors), limits.fault()
        fault = " Otherwise ".join(filter(None, faults))
        evidence = self._with_model_errors(limits.evidence)
        notes = [*limits.notes(), *self._bounds_at_limits(evidence)]
        if fault:
            return self._result(solution.values, evidence, " ".join([fault, *notes[:_MAX_NOTES]]))
        return self._result(solution.values, evidence, "", notes)

    @property
    def _model(self) -> Model:
        return self.config.require_model("a fit")

    def _fit(
        self, windows: Sequence[FloatingWindow], progress: Progress
    ) -> tuple[FloatingObjective, Solution]:
        parameters = FreeParameters(self.config.space, self.simulator.affects_replay)
        joints, point = self._model.rig.joint_count, parameters.nominal

        def objective_on(count: int) -> FloatingObjective:
            chosen = subsample(windows, count)
            return FloatingObjective.near(point, self.simulator, parameters, chosen)

        point = search_globally(
            objective_on(_SEARCH_WINDOWS), point, self.config.seed, _GENERATIONS
        )
        count = int(np.clip(_RUNS // (len(point) + 10 + joints), _MIN_WINDOWS, _MAX_WINDOWS))
        if joints:
            return fit_walk(self._model, objective_on(count), point, progress)
        return fit_tosses(objective_on(count), point, progress)

    def _bounds_at_limits(self, evidence: Evidence) -> Iterator[str]:
        space = self.config.space
        for name, bound in evidence.at_least.items():
            if bound > _NEAR_LIMIT * (limit := space.upper[space.index(name)]):
                yield f"{name} presses against its limit of {limit:g}. Raise that."

    def _with_model_errors(self, evidence: Evidence) -> Evidence:
        """Each is a share of some values, and the others follow as the logs tie them."""
        quantities = [quantity_of(name, self._model.rig) for name in evidence.names]
        precision, bias = np.reshape(evidence.precision, (len(quantities),) * 2), {}
        for name, (affected, share) in _MODEL_ERRORS.items():
            own = np.array([quantity in affected for quantity in quantities], bool)
            shift = share * own * evidence.mean
            tied = precision[np.ix_(~own, ~own)]
            tied = tied + np.diag(_TIE_RIDGE * np.diag(tied) + 1e-12)
            shift[~own] = -np.linalg.solve(tied, precision[~own] @ shift)
            bias[name] = shift.tolist()
        return replace(evidence, bias=evidence.bias | bias)

    def _result(
        self, values: Array, evidence: Evidence, fault: str, notes: Sequence[str] = ()
    ) -> MotionFit:
        errors = errors_at(self.simulator, self.windows, values)
        return MotionFit(values, errors, evidence, fault, list(notes))
