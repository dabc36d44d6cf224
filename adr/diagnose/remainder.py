"""What no suspect explains: pushes that spoil a few windows, or a misfit in all of them."""

import itertools

import numpy as np

from adr.arrays import Mask
from adr.calibrate.scrutiny import unexplained
from adr.diagnose.case import Case, sizes, squares
from adr.diagnose.findings import Finding, Size
from adr.errors import listed

MISFIT = 0.12
"""As a share of the motion."""
_OUTSTANDING, _LEAST_SHARE_OF_MOTION = 5.0, 0.15
_LEAST_SHARE = 0.01


def disturbed(case: Case, free: Mask) -> Mask:
    """Tell which of the `free` windows have far more error than the others."""
    errors = sizes(case.after)
    usual = float(np.median(errors[free & case.moving]))
    return free & (errors > max(_OUTSTANDING * usual, _LEAST_SHARE_OF_MOTION * case.usual_motion))


def misfit(case: Case, chosen: Mask) -> float:
    return unexplained([(case.windows[i], case.after[i]) for i in np.flatnonzero(chosen).tolist()])


def remainder_findings(case: Case, pushed: Mask, calm: Mask) -> list[Finding]:
    broad, sentences, blamed = misfit(case, calm), [], pushed
    if case.share(squares(case.after)[pushed].sum()) > _LEAST_SHARE:
        firsts = [
            case.windows[i]
            for i in np.flatnonzero(np.diff(pushed.astype(int), prepend=0) > 0).tolist()
        ]
        places = (
            f"{log} near {listed([f'{window.start:.1f}' for window in own], 10)} s"
            for log, own in itertools.groupby(firsts, lambda window: window.log)
        )
        sentences.append(
            f"A force that was not logged, such as a push, acts in {'; '.join(places)}."
        )
    if broad > MISFIT:
        sentences.append(f"With all else mended, the error is still {broad:.0%} of the motion.")
        blamed = pushed | calm
    if not sentences:
        return []
    joint = case.worst_joint(blamed)
    usual, worst = float(np.median(sizes(case.after)[calm])), float(sizes(case.after)[blamed].max())
    advice = (
        "If the robot is pushed at work too, randomize world.push. Otherwise record without."
        if broad <= MISFIT
        else "Check that the log is of this robot, in this mode of control, and that the URDF has "
        "every joint and its axis right."
    )
    share = case.share(squares(case.after)[blamed].sum())
    size = Size("The worst window's error", usual, worst, case.record.joint(joint).unit)
    return [Finding("unexplained", joint, " ".join(sentences), share, [size], advice=advice)]
