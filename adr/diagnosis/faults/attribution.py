"""Turns the corrected candidates into a finding for each cause, with its share of the error."""

import math

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, indices, window_squares
from adr.diagnosis.faults.comparisons import Comparison
from adr.diagnosis.findings import Cause, Discrepancy, Finding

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


def fault_findings(case: Case, comparison: Comparison, usable: Mask) -> list[Finding]:
    """Return a finding for each cause corrected. Shares are measured in the `usable` windows."""
    changed = np.flatnonzero(case.corrected != case.space.nominal).tolist()
    removed = _removed_error(case, comparison, changed, usable)
    changed.sort(key=lambda index: -removed[index])
    findings = []
    for cause, alternatives in case.causes.items():
        members = [index for index in changed if case.candidates[index].cause == cause]
        sizes = []
        for index in members:
            candidate, found = case.candidates[index], float(case.corrected[index])
            assumed = case.robot.assumed.get(candidate.name, candidate.nominal)
            # A replay ignores the URDF's effort, so it may find the torque limit that training has.
            if assumed == candidate.nominal or not math.isclose(found, assumed, rel_tol=0.05):
                sizes.append(Discrepancy(candidate.name, assumed, found, candidate.unit))
        if sizes:
            joint = case.candidates[members[0]].joint
            summary = _SUMMARIES[cause].format(joint or "the robot")
            summary = summary if joint else summary.capitalize()
            share = case.share(removed[members].sum())
            findings.append(Finding(cause, joint, summary, share, sizes, alternatives))
    return findings


def _removed_error(case: Case, comparison: Comparison, changed: list[int], usable: Mask) -> Array:
    """Return the squared error that correcting each candidate removes.

    That depends on the order of the corrections, so it is the mean of correcting it first and last.
    Where the errors are linear, those add up to the whole.
    """
    removed = np.zeros(len(case.candidates))
    improvement = window_squares(case.before) - window_squares(case.after)
    if len(changed) > 1:
        single = np.eye(len(removed), dtype=bool)[changed]
        only_one = np.where(single, case.corrected, case.space.nominal)
        all_but_one = np.where(single, case.space.nominal, case.corrected)
        sample = indices(usable & case.moving, _WINDOWS)
        windows = [case.windows[index] for index in sample]
        errors = comparison.errors(windows, np.vstack([only_one, all_but_one]))
        first, last = np.split(sum(np.sum(error**2, axis=(1, 2)) for error in errors), 2)
        removed[changed] = np.maximum((improvement[sample].sum() + last - first) / 2, 0)
    weights = removed[changed] + 1e-30
    removed[changed] = improvement[usable].sum() * weights / weights.sum()
    return removed
