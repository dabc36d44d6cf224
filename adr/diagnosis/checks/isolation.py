"""Replays each joint while the others follow the log, to tell its own faults from coupling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.diagnosis.case import Case, indices
from adr.diagnosis.findings import Check, Row
from adr.sysid.replay import errors_at
from adr.sysid.smoothing import SmoothedMotion

_NAME = "One joint at a time"
_WINDOWS = 16
_MAX_ERROR_RATIO = 2.0  # A joint's error before correcting, over that after.


def check_isolation(case: Case) -> Check:
    count = len(case.robot.joints)
    if count == 1:
        return Check(_NAME, "The robot has one joint, so every fault is local.")
    sample = indices(case.moving, _WINDOWS)
    smoothed = {log: SmoothedMotion(log.time, log.position) for log in case.robot.logs}
    isolated = []
    for window in (case.windows[index] for index in sample):
        time = window.start + (1 + np.arange(window.steps)) * case.simulator.time_step
        _, velocity = smoothed[window.log].state(time)
        for free in np.eye(count, dtype=bool):
            isolated.append(replace(window, forced_velocity=np.where(free, np.nan, velocity)))
    errors_before = errors_at(case.simulator, isolated, case.space.nominal)
    errors_after = errors_at(case.simulator, isolated, case.corrected)

    rows: list[Row] = []
    local, coupled = [], []
    for column, joint in enumerate(case.robot.joints):
        together = _median_rmse([case.before[index] for index in sample], column)
        together_corrected = _median_rmse([case.after[index] for index in sample], column)
        alone = _median_rmse(errors_before[column::count], column)
        alone_corrected = _median_rmse(errors_after[column::count], column)
        row: Row = {"Joint": joint.name, "Unit": f"m{joint.unit}"}
        row["Error, all free"] = 1e3 * together
        row["Alone"] = 1e3 * alone
        row["Alone, mended"] = 1e3 * alone_corrected
        row["Fault"] = None
        if alone > _MAX_ERROR_RATIO * alone_corrected:
            row["Fault"] = "local"
            local.append(joint.name)
        elif together > _MAX_ERROR_RATIO * together_corrected:
            row["Fault"] = "coupling"
            coupled.append(joint.name)
        rows.append(row)
    verdict = "No joint is off on its own."
    if local:
        verdict = f"Alone, the error stays in {join_names(local)}."
    if coupled:
        verdict += f" That of {join_names(coupled)} comes from the other joints."
    return Check(_NAME, verdict, rows)


def _median_rmse(errors: Sequence[Array], column: int) -> float:
    return float(np.median([np.sqrt(np.mean(error**2, axis=0))[column] for error in errors]))
