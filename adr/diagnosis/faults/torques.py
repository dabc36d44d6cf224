"""The diagnosis of an arm whose replay says little, since its commands mostly hold its weight."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from adr.diagnosis.case import MIN_WINDOWS, Candidate, Case, window_rmse
from adr.diagnosis.checks.residual import OUTLIER_RATIO, misfit_finding, push_finding
from adr.diagnosis.faults.attribution import fault_findings
from adr.diagnosis.faults.comparisons import ByTorque
from adr.diagnosis.faults.search import correct_faults
from adr.diagnosis.findings import Finding
from adr.sim.model.physics import Model
from adr.sysid.fit.unexplained import MAX_UNEXPLAINED, unexplained_share
from adr.sysid.torque.residuals import is_long_enough

# The error's RMS in the median window, over the torques' variation
_NOTABLE_MISFIT, _MAX_MISFIT = 0.08, 0.2
_SHRINKING, _SHRINKING_PENALTY = (".deadband", ".torque_limit", ".gain"), 3.0


def diagnose_by_torque(
    case: Case, model: Model, tick: Callable[[], None]
) -> tuple[Case, list[Finding]] | None:
    """Return the corrected case and its findings, or None if a replay has more to tell."""
    rig = case.robot.rig
    is_arm = rig.control == "torque" and case.robot.has_many_joints
    if not is_arm or rig.passive or rig.robot.extras:
        return None
    if unexplained_share(list(zip(case.windows, case.before, strict=True))) < MAX_UNEXPLAINED:
        return None
    usable = case.moving & [is_long_enough(window.log) for window in case.windows]
    if usable.sum() < MIN_WINDOWS:
        return None
    case = replace(case, candidates=[*map(_weighed, case.candidates)])
    comparison = ByTorque(case, model)
    case = correct_faults(case, comparison, usable, tick)
    both = comparison.errors(case.windows, np.array([case.space.nominal, case.corrected]))
    before, after = zip(*both, strict=True)
    errors = window_rmse(after)
    median = np.median(errors[usable])
    variation = np.sqrt(np.mean(comparison.torques.var(axis=(0, 1))))
    if median > _MAX_MISFIT * variation:
        return None
    in_torques = replace(case, before=before, after=after)
    pushed = usable & (errors > max(OUTLIER_RATIO * median, _MAX_MISFIT * variation))
    findings = fault_findings(in_torques, comparison, usable & ~pushed)
    findings += push_finding(in_torques, pushed, usable & ~pushed, in_torques=True)
    if median > _NOTABLE_MISFIT * variation:
        misfit = f"{median / variation:.0%} of the torques' variation"
        findings.append(
            misfit_finding(in_torques, usable & ~pushed, usable & ~pushed, misfit, in_torques=True)
        )
    return case, findings


def _weighed(candidate: Candidate) -> Candidate:
    """What shrinks a logged torque also shrinks that reading's own errors, which is no evidence."""
    factor = _SHRINKING_PENALTY if candidate.name.endswith(_SHRINKING) else 1
    return replace(candidate, penalty=factor * candidate.penalty)
