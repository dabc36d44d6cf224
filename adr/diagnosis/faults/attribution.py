"""A finding for each cause among the mended suspects, with its share of the error."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, squares
from adr.diagnosis.findings import Cause, Finding, Size
from adr.sysid.replay import replay
from adr.sysid.windows import subsample

_WINDOWS = 32
_SUMMARIES: dict[Cause, str] = {
    "delay": "{} answers its commands at another time than in the simulation.",
    "actuator": "The motor of {} gives another torque than the simulation's.",
    "friction": "{} has other friction than in the simulation.",
    "inertia": "{} moves another mass or inertia than in the simulation.",
    "backlash": "The gears of {} have play or give that the simulation's lack.",
    "sensor": "The encoder of {} reads otherwise than the simulation's.",
    "contact": "The ground meets {} otherwise than in the simulation.",
}
_AS_ASSUMED = 0.05
"""A replay ignores the URDF's effort, so a torque limit may be found where training has one."""


def mended_findings(case: Case, also: Mapping[Cause, Sequence[Cause]], calm: Mask) -> list[Finding]:
    nominal, findings = case.space.nominal, []
    off = np.flatnonzero(case.mended != nominal).tolist()
    removed = _removed(case, off, calm)
    for cause in also:
        own = [i for i in sorted(off, key=lambda i: -removed[i]) if case.suspects[i].cause == cause]
        sizes = []
        for suspect, found in ((case.suspects[index], case.mended[index]) for index in own):
            assumed = case.robot.assumed.get(suspect.name, suspect.parameter.nominal)
            if assumed == suspect.parameter.nominal or not math.isclose(
                found, assumed, rel_tol=_AS_ASSUMED
            ):
                sizes.append(Size(suspect.name, assumed, float(found), suspect.unit))
        if sizes:
            joint = case.suspects[own[0]].joint
            summary = _SUMMARIES[cause].format(joint or "the robot")
            findings.append(
                Finding(cause, joint, summary, case.share(removed[own].sum()), sizes, also[cause])
            )
    return findings


def _removed(case: Case, off: list[int], calm: Mask) -> Array:
    """Return the squared error that mending each suspect removes.

    That depends on what has been mended before, so it is the mean of mending it first and last.
    Where the errors are linear, those add up to the whole.
    """
    nominal, removed = case.space.nominal, np.zeros(len(case.suspects))
    if not off:
        return removed
    own = np.eye(len(nominal), dtype=bool)[off]
    picks = subsample(np.flatnonzero(calm & case.moving).tolist(), _WINDOWS)
    gains = squares(case.before) - squares(case.after)
    if len(off) > 1:
        trials = np.vstack(
            [np.where(own, case.mended, nominal), np.where(own, nominal, case.mended)]
        )
        errors = replay(case.simulator, [case.windows[index] for index in picks], trials)
        first, last = np.split(sum(np.sum(each**2, axis=(1, 2)) for each in errors), 2)
        removed[off] = np.maximum((gains[picks].sum() + last - first) / 2, 0)
    parts = removed[off] + 1e-30
    removed[off] = gains[calm].sum() * parts / parts.sum()
    return removed
