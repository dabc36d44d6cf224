"""Runs the checks that need nothing but logs and a simulator, and ranks what they find."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Mask
from adr.core.errors import InputError, listed
from adr.diagnosis.case import Case, LoggedRobot, Suspect, space_of
from adr.diagnosis.checks.actuator import Motors, check_actuators, informed, measure_motors
from adr.diagnosis.checks.contact import Scene, check_contact, find_contacts
from adr.diagnosis.checks.divergence import Parting, check_divergence, partings
from adr.diagnosis.checks.isolation import check_isolation
from adr.diagnosis.checks.residual import MISFIT, disturbed, misfit, remainder_findings
from adr.diagnosis.checks.sensors import bridged, measure_sensors, sensor_findings
from adr.diagnosis.checks.timing import check_timing
from adr.diagnosis.faults import search
from adr.diagnosis.faults.attribution import mended_findings
from adr.diagnosis.findings import Cause, Check, Finding, Size
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Progress
from adr.sysid.fit.validation import FitValidation, never_moves
from adr.sysid.replay import Simulator, errors_at
from adr.sysid.windows import WINDOW, cut_windows, subsample

_MAX_WINDOWS, _MIN_WINDOWS = 192, 4
_SEARCHED_WINDOWS = 32
"""For one joint, and half as many for more."""
_BASIC = ("mass", "friction", "damping", "armature")
_LATE = 0.5
"""The share of a delay that a measured torque must show, to clear the encoder."""


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    """The most important first."""
    checks: list[Check]
    case: Case
    partings: list[Parting]
    sensors: list[Size]


def run_checklist(
    robot: LoggedRobot,
    simulator: Simulator,
    for_long_runs: Simulator,
    suspects: Sequence[Suspect],
    scene: Scene,
    progress: Progress,
) -> Outcome:
    ticks = itertools.count(1)

    def tick() -> None:
        progress(min(next(ticks) / (search.ROUNDS + 2), 0.95))

    def mend(case: Case, usable: Mask) -> tuple[Case, dict[Cause, list[Cause]]]:
        count = _SEARCHED_WINDOWS // min(len(robot.joints), 2)
        windows = subsample(list(itertools.compress(case.windows, usable & case.moving)), count)
        found = search.explain(simulator, case.suspects, windows, tick)
        after = errors_at(simulator, case.windows, found.values) if found.also else case.before
        return replace(case, mended=found.values, after=after), found.also

    robot = replace(robot, logs=list(map(bridged, robot.logs)))
    motors = measure_motors(robot)
    case = _opened(robot, simulator, informed(suspects, motors))
    case, also = mend(case, case.moving)
    contacts = find_contacts(case, scene)
    free = ~contacts.unmodeled
    if np.sum(free & case.moving) < _MIN_WINDOWS:  # Nothing else can be told from the contact.
        case, also = replace(case, mended=case.space.nominal, after=case.before), {}
    elif also and not free.all():
        case, also = mend(case, free)
    tick()
    free = ~contacts.touching if np.any(~contacts.touching & case.moving) else case.moving
    pushed = disturbed(case, free)
    calm = free & ~pushed
    sensors = measure_sensors(case, calm)
    timing, findings = check_timing(case)
    contact, touched = check_contact(case, contacts)
    if slip := _slip(case, calm):
        # Whatever else seems wrong may follow from this alone.
        case = replace(case, mended=case.space.nominal, after=case.before)
        findings = [Finding("sensor", case.worst_joint(case.moving), slip, 1.0)]
    else:
        also = {cause: _with_encoder(case, cause, others, motors) for cause, others in also.items()}
        findings += mended_findings(case, also, ~(pushed | contacts.unmodeled)) + touched
        findings += sensor_findings(case, sensors, calm)
        findings += remainder_findings(case, pushed, calm)
    tick()
    parted = partings(case, for_long_runs, {"a contact": contacts.touching, "a push": pushed})
    checks = [timing, check_actuators(case, motors), check_isolation(case), contact]
    return Outcome(_ranked(findings), [*checks, check_divergence(parted)], case, parted, sensors)


def _opened(robot: LoggedRobot, simulator: Simulator, suspects: Sequence[Suspect]) -> Case:
    windows = cut_windows(robot.logs, simulator, WINDOW)
    moving = np.array([window.moves.any() for window in windows])
    logs = listed(robot.log_names)
    if not moving.any():
        raise InputError(
            never_moves(robot.logs, robot.joints)
            or f"{logs}: the robot is at rest, and a diagnosis needs motion. Record it under a "
            "command from adr excite. To measure its sensors at rest, use adr calibrate."
        )
    if moving.sum() < _MIN_WINDOWS:
        seconds = sum(window.sample_steps[-1] for window in itertools.compress(windows, moving))
        raise InputError(
            f"{logs}: too short. The robot moves for {seconds * simulator.time_step:.1f} s, and a "
            f"diagnosis needs {_MIN_WINDOWS * WINDOW:g} s. Record 10 s or more."
        )
    # Windows at rest may be as many as those with motion.
    picks = subsample(np.flatnonzero(moving).tolist(), _MAX_WINDOWS)
    picks += subsample(np.flatnonzero(~moving).tolist(), len(picks))
    windows, nominal = [windows[index] for index in sorted(picks)], space_of(suspects).nominal
    errors = errors_at(simulator, windows, nominal)
    return Case(robot, simulator, suspects, nominal, windows, errors, errors)


def _slip(case: Case, calm: Mask) -> str:
    """Look for wrong units, signs or columns, and for a stuck sensor, if nothing else fits."""
    if misfit(case, calm) < MISFIT:
        return ""
    basic = np.array([name.endswith(_BASIC) for name in case.space.names])
    robot = case.robot
    scrutiny = FitValidation(
        case.simulator, FreeParameters(case.space, basic), robot.joints, robot.control
    )
    replays = list(zip(case.windows, case.after, strict=True))
    return scrutiny.slip(robot.logs, replays, case.mended)


def _with_encoder(case: Case, cause: Cause, others: list[Cause], motors: Motors) -> list[Cause]:
    """In a replay, a late reading is the same as a late command. A measured torque tells which."""
    if cause != "delay" or "sensor" in others:
        return others
    for joint in case.robot.joints:
        name = f"actuator.{joint.name}.delay"
        assumed, measured = case.robot.assumed[name], motors.get(joint.name)
        if (change := case.value(name) - assumed) and not (
            measured and (measured["delay"] - assumed) / change > _LATE
        ):
            return [*others, "sensor"]
    return others


def _ranked(findings: Sequence[Finding]) -> list[Finding]:
    """Make one finding of those with one cause."""
    merged: dict[Cause, Finding] = {}
    for each in sorted(findings, key=lambda finding: -finding.share):
        if (first := merged.setdefault(each.cause, each)) is not each:
            merged[each.cause] = replace(
                first,
                share=min(first.share + each.share, 1.0),
                sizes=[*first.sizes, *each.sizes],
                advice=first.advice or each.advice,
            )
    return sorted(merged.values(), key=lambda finding: -finding.share)
