"""Examines the error that no candidate explains: pushes, a misfit everywhere, or wrong columns."""

from dataclasses import replace
from itertools import compress, groupby

import numpy as np

from adr.core.arrays import Mask
from adr.core.errors import join_names
from adr.diagnosis.case import Case, window_rmse
from adr.diagnosis.findings import Discrepancy, Finding
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.unexplained import MAX_UNEXPLAINED, unexplained_share
from adr.sysid.fit.validation import FitValidation
from adr.sysid.smoothing import sample_noise

_MAX_MISFIT = 0.12  # As a fraction of the motion.
OUTLIER_RATIO = 5.0  # A window's error over the median.
_MIN_OUTLIER_ERROR = 0.15  # As a fraction of the typical motion.
_MIN_PUSH_SHARE = 0.01
_NOISE_GAIN = 3.0  # The error that noise can cause, since it spoils each window's start too.
_BASIC_QUANTITIES = ("mass", "friction", "damping", "armature")


def find_disturbed(case: Case, free: Mask) -> Mask:
    """Tell which of the windows in `free` motion have far more error than the others."""
    errors = window_rmse(case.after)
    median = float(np.median(errors[free & case.moving]))
    return free & (errors > max(OUTLIER_RATIO * median, _MIN_OUTLIER_ERROR * case.typical_motion))


def find_mapping_error(case: Case, undisturbed: Mask) -> str:
    """If the model fits poorly, describe any wrong units, signs or columns, or a stuck sensor."""
    if _misfit(case, undisturbed) < _max_misfit(case):
        return ""
    basic = np.array([name.endswith(_BASIC_QUANTITIES) for name in case.space.names])
    parameters = FreeParameters(case.space, basic)
    robot = case.robot
    validation = FitValidation(case.simulator, parameters, robot.joints, robot.rig.control)
    replays = list(zip(case.windows, case.after, strict=True))
    return validation.sensor_or_mapping_fault(robot.logs, replays, case.corrected)


def fits_poorly(case: Case, undisturbed: Mask) -> bool:
    """Tell whether the error is large everywhere, and more than noisy readings account for."""
    errors = list(compress(case.after, undisturbed & case.moving))
    noises = [sample_noise(error) for error in errors]
    beyond_noise = window_rmse(errors) > _NOISE_GAIN * window_rmse(noises)
    return bool(_misfit(case, undisturbed) > _max_misfit(case) and np.mean(beyond_noise) > 0.5)


def residual_findings(case: Case, disturbed: Mask, undisturbed: Mask) -> list[Finding]:
    pushes = push_finding(case, disturbed, undisturbed)
    if not fits_poorly(case, undisturbed):
        return pushes
    misfit = f"{_misfit(case, undisturbed):.0%} of the motion"
    finding = misfit_finding(case, disturbed | undisturbed, undisturbed, misfit)
    return [replace(finding, summary=" ".join(each.summary for each in (*pushes, finding)))]


def misfit_finding(
    case: Case, affected: Mask, undisturbed: Mask, misfit: str, in_torques: bool = False
) -> Finding:
    summary = f"With all else corrected, the error is still {misfit}."
    advice = (
        "If many values are a little off, adr calibrate fits them together. Otherwise check that "
        "the log is of this robot, in this mode of control, and that the model file has every "
        "joint and its axis right."
    )
    return _unexplained(case, affected, undisturbed, summary, advice, in_torques)


def push_finding(
    case: Case, disturbed: Mask, undisturbed: Mask, in_torques: bool = False
) -> list[Finding]:
    if case.remaining_share(disturbed) <= _MIN_PUSH_SHARE:
        return []
    onsets = compress(case.windows, np.diff(disturbed.astype(int), prepend=0) > 0)
    places = "; ".join(
        f"{log} near {join_names([f'{window.start:.1f}' for window in windows], 10)} s"
        for log, windows in groupby(onsets, lambda window: window.log.name)
    )
    summary = f"A force that was not logged, such as a push, acts in {places}."
    advice = "If the robot is pushed at work too, randomize world.push. Otherwise record without."
    return [_unexplained(case, disturbed, undisturbed, summary, advice, in_torques)]


def _unexplained(
    case: Case, affected: Mask, usual: Mask, summary: str, advice: str, in_torques: bool = False
) -> Finding:
    joint, errors = case.worst_joint(affected), window_rmse(case.after)
    median, worst = float(np.median(errors[usual])), float(errors[affected].max())
    unit = joint.torque_unit if in_torques else joint.unit
    size = Discrepancy("The worst window's error", median, worst, unit)
    share = case.remaining_share(affected)
    return Finding("unexplained", joint.name, summary, share, [size], advice=advice)


def _max_misfit(case: Case) -> float:
    """The small errors of many drives add up, so such a robot gets a fit's allowance."""
    return MAX_UNEXPLAINED if case.robot.has_many_joints else _MAX_MISFIT


def _misfit(case: Case, selected: Mask) -> float:
    """Return the remaining error in these windows, as a fraction of their motion."""
    return unexplained_share(list(compress(zip(case.windows, case.after, strict=True), selected)))
