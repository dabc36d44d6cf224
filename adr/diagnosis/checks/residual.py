"""What no suspect explains: pushes that spoil a few windows, or a misfit in all of them."""

import itertools

import numpy as np

from adr.core.arrays import Mask
from adr.core.errors import listed
from adr.diagnosis.case import Case, sizes, squares
from adr.diagnosis.findings import Finding, Size
from adr.sysid.fit.validation import unexplained
from adr.sysid.smoothing import sample_noise

MISFIT = 0.12
"""As a share of the motion."""
_OUTSTANDING, _MIN_SHARE_OF_MOTION = 5.0, 0.15
_MIN_SHARE = 0.01
_FROM_NOISE = 3.0
"""Times the noise: the error that it can cause, since it spoils each window's start too."""


def disturbed(case: Case, free: Mask) -> Mask:
    """Tell which of the `free` windows have far more error than the others."""
    errors = sizes(case.after)
    usual = float(np.median(errors[free & case.moving]))
    return free & (errors > max(_OUTSTANDING * usual, _MIN_SHARE_OF_MOTION * case.usual_motion))


def misfit(case: Case, chosen: Mask) -> float:
    return unexplained([(case.windows[i], case.after[i]) for i in np.flatnonzero(chosen).tolist()])


def misfits(case: Case, calm: Mask) -> bool:
    """Tell whether the error is large everywhere, and more than noisy readings account for."""
    errors = list(itertools.compress(case.after, calm & case.moving))
    beyond_noise = sizes(errors) > _FROM_NOISE * sizes([sample_noise(each) for each in errors])
    return bool(misfit(case, calm) > MISFIT and np.mean(beyond_noise) > 0.5)


def remainder_findings(case: Case, pushed: Mask, calm: Mask) -> list[Finding]:
    broad, sentences, blamed = misfits(case, calm), [], pushed
    if case.share(squares(case.after)[pushed].sum()) > _MIN_SHARE:
        firsts = [
            case.windows[i]
            for i in np.flatnonzero(np.diff(pushed.astype(int), prepend=0) > 0).tolist()
        ]
        places = (
            f"{log} near {listed([f'{window.start:.1f}' for window in own], 10)} s"
            for log, own in itertools.groupby(firsts, lambda window: window.log.name)
        )
        sentences.append(
            f"A force that was not logged, such as a push, acts in {'; '.join(places)}."
        )
    if broad:
        left = misfit(case, calm)
        sentences.append(f"With all else mended, the error is still {left:.0%} of the motion.")
        blamed = pushed | calm
    if not sentences:
        return []
    joint = case.worst_joint(blamed)
    usual, worst = float(np.median(sizes(case.after)[calm])), float(sizes(case.after)[blamed].max())
    advice = (
        "If the robot is pushed at work too, randomize world.push. Otherwise record without."
        if not broad
        else "Check that the log is of this robot, in this mode of control, and that the URDF has "
        "every joint and its axis right."
    )
    share = case.share(squares(case.after)[blamed].sum())
    size = Size("The worst window's error", usual, worst, case.robot.joint(joint).unit)
    return [Finding("unexplained", joint, " ".join(sentences), share, [size], advice=advice)]
