"""Measures each encoder's noise, quantization and dropped samples from logs of motion."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case
from adr.diagnosis.checks.residual import fits_poorly
from adr.diagnosis.findings import Discrepancy, Finding
from adr.logs.log import Log
from adr.sysid.sensors.at_rest import quantization_step
from adr.sysid.smoothing import sample_noise

_NORMAL = {"noise": 0.005, "quantization": 0.01, "dropout": 0.05, "velocity_noise": 0.5}
"""The levels that are normal on any robot. Only more is a finding."""
_MAX_RATIO = 1.5  # A measured figure over its assumed value.
_MAX_DROPOUT_SECONDS = 0.1
_MIN_SPEED = 4.0  # In steps of the encoder, from one sample to the next.
_SPEED_SAMPLES = 11  # The speed is averaged over this many.
_MIN_SAMPLES = 20


def interpolate_dropouts(log: Log) -> Log:
    """Interpolate over dropped samples, which would pass for a delay and spoil each start."""
    position = log.position.copy()
    for column in position.T:
        if _dropout([column]) > _NORMAL["dropout"]:
            fresh = np.r_[True, np.diff(column) != 0]
            age = log.time - log.time[fresh][np.cumsum(fresh) - 1]
            kept = fresh | (age > _MAX_DROPOUT_SECONDS)
            column[:] = np.interp(log.time, log.time[kept], column[kept])
    return replace(log, position=position)


def measure_sensors(case: Case, undisturbed: Mask) -> list[Discrepancy]:
    """Return every figure of every encoder, whether or not it is a fault."""
    robot = case.robot
    longest = max(robot.logs, key=lambda log: len(log.time))
    starts = [log.origin + log.time[0] - 1e-6 for log in robot.logs if log.name == longest.name]
    errors = compress(case.after, undisturbed & case.moving)
    noises = np.median([sample_noise(error) for error in errors], axis=0)
    figures = []
    for joint, noise in zip(robot.joints, noises, strict=True):
        position = longest.signals[f"{joint.name}.position"]
        step = _step(position.values)
        # Segments stay apart, since the robot may have been put elsewhere between two.
        segments = np.split(position.values, np.searchsorted(position.time, starts))
        measured = {
            "noise": (math.sqrt(max(noise**2 - step**2 / 12, 0)), joint.unit),
            "quantization": (step, joint.unit),
            "dropout": (_dropout(segments), ""),
        }
        if velocity := longest.signals.get(f"{joint.name}.velocity"):
            measured["velocity_noise"] = float(sample_noise(velocity.values)), f"{joint.unit}/s"
        for attribute, (value, unit) in measured.items():
            name = f"sensor.{joint.name}.{attribute}"
            figures.append(Discrepancy(name, robot.assumed[name], value, unit))
    return figures


def sensor_findings(case: Case, figures: list[Discrepancy], undisturbed: Mask) -> list[Finding]:
    faults = [figure for figure in figures if _excess(figure) > 1]
    faults.sort(key=_excess, reverse=True)
    if not faults:
        return []
    # A faulty reading leaves all the error that no model can remove. Velocities are not replayed.
    share = 0.0
    replayed = any(not fault.name.endswith(".velocity_noise") for fault in faults)
    if replayed and not fits_poorly(case, undisturbed):
        share = case.remaining_share(undisturbed)
    joint = faults[0].name.removeprefix("sensor.").rpartition(".")[0]
    summary = f"The encoder of {joint} is worse than the simulation's."
    return [Finding("sensor", joint, summary, share, faults)]


def _excess(figure: Discrepancy) -> float:
    return figure.found / max(_NORMAL[figure.name.rpartition(".")[2]], _MAX_RATIO * figure.assumed)


def _step(position: Array) -> float:
    return step.value if (step := quantization_step(position)) else 0.0


def _dropout(segments: Sequence[Array]) -> float:
    """Return the fraction of the readings that repeat the last although the joint moves fast."""
    changes = [np.diff(segment) for segment in segments if len(segment) > _MIN_SAMPLES]
    if not changes:
        return 0.0
    kernel = np.ones(_SPEED_SAMPLES) / _SPEED_SAMPLES
    speed = np.abs(np.hstack([np.convolve(change, kernel, "same") for change in changes]))
    fast = speed > max(_MIN_SPEED * _step(np.hstack(segments)), np.percentile(speed, 50), 1e-6)
    return float(np.mean(np.hstack(changes)[fast] == 0)) if fast.sum() > _MIN_SAMPLES else 0.0
