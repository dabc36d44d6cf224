"""The diagnosis of logs whose base floats: of a walk, or of an object's tosses."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.errors import InputError, join_names
from adr.core.parameters import Range
from adr.diagnosis.case import Case, Diagnosis, LoggedRobot
from adr.diagnosis.checks.timing import check_timing
from adr.diagnosis.faults.attribution import fault_findings
from adr.diagnosis.faults.candidates import candidate_model
from adr.diagnosis.faults.floating import ByFloatingReplay, floating_candidates
from adr.diagnosis.faults.search import correct_faults
from adr.diagnosis.findings import Check, Divergence, Finding, Row, rank_by_cause
from adr.sim.model.physics import Model
from adr.sysid.floating.validation import misfit_fault, sensor_fault
from adr.sysid.floating.windows import floating_errors, usable_windows, windows_to_fit
from adr.sysid.parallel_replay import ParallelReplay
from adr.sysid.replay import errors_at
from adr.sysid.scores import floating_score
from adr.sysid.windows import subsample

_MIN_WINDOWS, _SEARCHED, _MAX_WINDOWS = 12, 48, 120
_SHOWN_SECONDS, _MAX_LOGS = 3.0, 4
_ON_A_STAND = "This needs a log of the robot on a stand."


def diagnose_floating(
    model: Model,
    robot: LoggedRobot,
    ranges: Mapping[str, Range],
    cores: int,
    tick: Callable[[], None],
) -> Diagnosis:
    candidates = floating_candidates(model, robot, ranges)
    replayed, settings = (
        candidate_model(model, candidates, robot),
        [log.settings for log in robot.logs],
    )
    with closing(ParallelReplay(replayed, settings, cores, floating=True)) as simulator:
        every = windows_to_fit(model.rig.robot, robot.logs, simulator)
        windows = subsample(usable_windows(every), _MAX_WINDOWS)
        if len(windows) < _MIN_WINDOWS:
            raise InputError(
                f"{join_names(robot.log_names)}: too little motion for a diagnosis. "
                "Record 10 s of walking, or 20 tosses."
            )
        nominal = replayed.space.nominal
        before = errors_at(simulator, windows, nominal)
        case = Case(robot, simulator, candidates, windows, before, before, nominal)
        if fault := sensor_fault(model.rig.robot, robot.logs):
            findings = [Finding("sensor", None, fault, 1.0)]
        else:
            case, findings = _search(case, tick)
        lacks = _ON_A_STAND if robot.joints else "An object has no joints."
        timing, late = check_timing(case) if robot.joints else (Check("Timing", lacks=lacks), [])
        checks = [
            timing,
            Check("Actuator", lacks=lacks),
            Check("One joint at a time", lacks=lacks),
            _check_contact(replayed, case, windows, findings),
            Check("Divergence", lacks="Contact soon parts any replay from its log."),
        ]
        motions = [_motion(case, name, every) for name in robot.log_names[:_MAX_LOGS]]
    real = {
        target: value * parameter.unit(target)
        for parameter, value in zip(case.space.parameters, case.corrected.tolist(), strict=True)
        for target in parameter.targets * (value != parameter.nominal)
    }
    return Diagnosis(case, rank_by_cause(findings + late), checks, motions, real)


def _search(case: Case, tick: Callable[[], None]) -> tuple[Case, list[Finding]]:
    comparison, robot = ByFloatingReplay(case), case.robot.rig.robot
    case = correct_faults(case, comparison, case.moving, tick, _SEARCHED)
    tick()
    # The errors that remain from the starts as measured would hide those of the model.
    windows = comparison.objective_near(case.windows, case.space.to_unit(case.corrected)).windows
    if fault := misfit_fault(
        robot, windows, floating_errors(case.simulator, windows, case.corrected)
    ):
        return case.uncorrected(), [Finding("unexplained", None, fault, 1.0)]
    before, after = (
        errors_at(case.simulator, windows, values)
        for values in (case.space.nominal, case.corrected)
    )
    case = replace(case, windows=windows, before=before, after=after)
    return case, fault_findings(case, comparison, case.moving)


def _check_contact(
    model: Model, case: Case, windows: Sequence[Any], findings: Sequence[Finding]
) -> Check:
    if any(finding.cause in ("sensor", "unexplained") for finding in findings):
        return Check("Contact", lacks="The finding above hides any fault of the floor.")
    rows: list[Row] = []
    for name, values in (("as assumed", case.space.nominal), ("corrected", case.corrected)):
        scores = floating_score(model, case.simulator, windows, values)
        rows.append(
            {
                "Simulation": name,
                "The base's position error, m": scores.base_position_error,
                "Its rotation error, rad": scores.base_rotation_error,
            }
        )
    differs = any(finding.cause == "contact" for finding in findings)
    verdict = (
        "The floor differs from the simulation's." if differs else "No fault of the floor shows."
    )
    return Check("Contact", verdict, rows[: 1 + bool(case.causes)])


def _motion(case: Case, name: str, windows: Sequence[Any]) -> Divergence:
    """Join the first windows with motion of one recording."""
    own = [window for window in windows if window.log.name == name]
    first = next((window for window in own if window.moves.any()), own[0])
    shown = [
        window
        for window in own
        if window.log is first.log and 0 <= window.start - first.start < _SHOWN_SECONDS
    ]
    time = np.concatenate([window.sample_times(case.simulator.time_step) for window in shown])
    real = np.vstack([window.measured for window in shown])
    simulated, corrected = (
        real + np.vstack(errors_at(case.simulator, shown, values))
        for values in (case.space.nominal, case.corrected)
    )
    restart = first.steps * case.simulator.time_step if len(shown) > 1 else None
    return Divergence(name, time, real, simulated, corrected, None, restarts_every=restart)
