"""What the logs show of each encoder: noise, step and dropped samples."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, squares
from adr.diagnosis.checks.residual import misfits
from adr.diagnosis.findings import Finding, Size
from adr.logs.log import Log
from adr.sysid.sensors.at_rest import quantization_step
from adr.sysid.smoothing import sample_noise

_LEAST = {"noise": 0.005, "quantization": 0.01, "dropout": 0.05, "velocity_noise": 0.5}
"""Less than this is what every robot has, and no finding."""
_BEYOND_ASSUMED = 1.5
_LONGEST_DROPOUT = 0.1
_IN_MOTION = 4.0
"""In steps of the encoder, from one sample to the next."""


def bridged(log: Log) -> Log:
    """Interpolate over dropped samples, which would pass for a delay and spoil each start."""
    position = log.position.copy()
    for column in position.T:
        if _dropout([column]) > _LEAST["dropout"]:
            fresh = np.r_[True, np.diff(column) != 0]
            age = log.time - log.time[fresh][np.cumsum(fresh) - 1]
            kept = fresh | (age > _LONGEST_DROPOUT)
            column[:] = np.interp(log.time, log.time[kept], column[kept])
    return replace(log, position=position)


def measure_sensors(case: Case, calm: Mask) -> list[Size]:
    """Return every figure, whether or not it is off. `calm` windows have no push or contact."""
    robot, found = case.robot, []
    longest = max(robot.logs, key=lambda log: len(log.time))
    noises = np.median(
        [sample_noise(case.after[i]) for i in np.flatnonzero(calm & case.moving).tolist()], axis=0
    )
    for column, joint in enumerate(robot.joints):
        logged = longest.signals[f"{joint.name}.position"]
        step = _step(logged.values)
        # Apart, since the robot may have been put elsewhere between two segments.
        starts = [log.origin + log.time[0] for log in robot.logs if log.name == longest.name]
        stretches = np.split(logged.values, np.searchsorted(logged.time, np.add(starts, -1e-6)))
        figures = {
            "noise": (math.sqrt(max(noises[column] ** 2 - step**2 / 12, 0)), joint.unit),
            "quantization": (step, joint.unit),
            "dropout": (_dropout(stretches), ""),
        }
        if (speed := longest.signals.get(f"{joint.name}.velocity")) is not None:
            figures["velocity_noise"] = float(sample_noise(speed.values)), f"{joint.unit}/s"
        for attribute, (value, unit) in figures.items():
            name = f"sensor.{joint.name}.{attribute}"
            found.append(Size(name, robot.assumed[name], value, unit))
    return found


def sensor_findings(case: Case, figures: Sequence[Size], calm: Mask) -> list[Finding]:
    def excess(size: Size) -> float:
        return size.found / max(_LEAST[_attribute(size)], _BEYOND_ASSUMED * size.assumed)

    if not (off := sorted((s for s in figures if excess(s) > 1), key=excess, reverse=True)):
        return []
    # What a faulty reading leaves is all that no model can remove. Velocities are not replayed.
    replayed = any(_attribute(each) != "velocity_noise" for each in off)
    share = case.share(squares(case.after)[calm].sum()) * (replayed and not misfits(case, calm))
    joint = off[0].name.removeprefix("sensor.").rpartition(".")[0]
    summary = f"The encoder of {joint} is worse than the simulation's."
    return [Finding("sensor", joint, summary, share, off)]


def _attribute(size: Size) -> str:
    return size.name.rpartition(".")[2]


def _step(position: Array) -> float:
    return figure.value if (figure := quantization_step(position)) else 0.0


def _dropout(stretches: Sequence[Array]) -> float:
    """Return the share of the readings that repeat the last although the joint moves fast."""
    reach = 5
    if not (changes := [np.diff(each) for each in stretches if len(each) > 4 * reach]):
        return 0.0
    mean, change = np.ones(2 * reach + 1) / (2 * reach + 1), np.hstack(changes)
    pace = np.abs(np.hstack([np.convolve(each, mean, "same") for each in changes]))
    fast = pace > max(_IN_MOTION * _step(np.hstack(stretches)), np.percentile(pace, 50), 1e-6)
    return float(np.mean(change[fast] == 0)) if fast.sum() > 4 * reach else 0.0
