"""One joint at a time, while the others follow the log: a local fault stays, and coupling goes."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import listed
from adr.diagnosis.case import Case
from adr.diagnosis.findings import Cell, Check
from adr.sysid.replay import errors_at
from adr.sysid.smoothing import SmoothedMotion
from adr.sysid.windows import subsample

_NAME = "One joint at a time"
_WINDOWS = 16
_FAULTY = 2.0
"""Times the error that the joint has after mending."""


def check_isolation(case: Case) -> Check:
    joints, simulator = case.robot.joints, case.simulator
    if len(joints) == 1:
        return Check(_NAME, "The robot has one joint, so every fault is local.")
    picks = subsample(np.flatnonzero(case.moving).tolist(), _WINDOWS)
    smoothed = {log: SmoothedMotion(log.time, log.position) for log in case.robot.logs}
    guided = []
    for window in (case.windows[index] for index in picks):
        steps = 1 + np.arange(window.steps)
        velocity = smoothed[window.log].state(window.start + steps * simulator.time_step)[1]
        for free in np.eye(len(joints), dtype=bool):
            guided.append(replace(window, forced_velocity=np.where(free, np.nan, velocity)))

    def typical(errors: list[Array]) -> Array:
        return np.asarray(np.median([np.sqrt(np.mean(e**2, axis=0)) for e in errors], axis=0))

    def alone(values: Array) -> Array:
        errors = errors_at(simulator, guided, values)
        return np.array([typical(errors[j :: len(joints)])[j] for j in range(len(joints))])

    together, mended = (typical([each[i] for i in picks]) for each in (case.before, case.after))
    single, single_mended = alone(case.space.nominal), alone(case.mended)
    local = single > _FAULTY * single_mended
    coupled = ~local & (together > _FAULTY * mended)
    rows: list[dict[str, Cell]] = [
        {
            "Joint": joint.name,
            "Unit": f"m{joint.unit}",
            "Error, all free": 1e3 * together[column],
            "Alone": 1e3 * single[column],
            "Alone, mended": 1e3 * single_mended[column],
            "Fault": "local" if local[column] else "coupling" if coupled[column] else None,
        }
        for column, joint in enumerate(joints)
    ]
    own, others = (
        [row["Joint"] for row in rows if row["Fault"] == kind] for kind in ("local", "coupling")
    )
    verdict = (
        f"Alone, the error stays in {listed(list(map(str, own)))}."
        if own
        else "No joint is off on its own."
    )
    verdict += f" That of {listed(list(map(str, others)))} comes from the other joints." * bool(
        others
    )
    return Check(_NAME, verdict, rows)
