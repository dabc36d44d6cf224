"""System identification: what logs say about a config's parameters, and whether to trust it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError, listed
from adr.core.estimate import Evidence
from adr.core.measurements import LogFiles
from adr.core.parameters import Space
from adr.estimation.fleet import estimate_from
from adr.logs.log import Log
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Progress, fit
from adr.sysid.fit.validation import FitValidation, never_moves
from adr.sysid.parallel_replay import ParallelReplay
from adr.sysid.reading import (
    holds_frames,
    read_frames,
    read_logs,
    read_motion_logs,
    require_commands,
    used_columns,
)
from adr.sysid.replay import diverged, errors_at, rmse
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.sensor_evidence import Statistics, pooled_statistics, sensor_evidence, sensor_fault
from adr.sysid.sensors.at_rest import SensorStatistic
from adr.sysid.sensors.camera import fit_camera
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

_MAX_TRACES = 400
_NO_EVIDENCE = Evidence([], [], [], fitted=True)


@dataclass(frozen=True)
class Trace:
    """A window's positions: measured, and replayed before and after a fit, as (samples, joints)."""

    log: str
    time: Array
    measured: Array
    before: Array
    after: Array


@dataclass(frozen=True)
class Calibration:
    """The result of identifying a config's parameters from one set of logs."""

    evidence: Evidence
    values: dict[str, float] = field(default_factory=dict)
    """The best fit, with the priors."""
    fault: str = ""
    """Why the evidence must not count, if it must not."""
    sensors: dict[str, SensorStatistic] = field(default_factory=dict)
    rmse_before: float | None = None
    rmse_after: float | None = None
    rmse_left_out: float | None = None
    median_rmse: tuple[float, float] | None = None
    """The RMSE of the median window with motion, before and after: pushes leave it alone."""
    traces: Sequence[Trace] = ()
    simulator_steps: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    """The part of the mapping that the logs have headers for."""


@dataclass(frozen=True)
class Assessment:
    """The part of a calibration that an experiment keeps."""

    evidence: Evidence | None = None
    fault: str = ""
    columns: dict[str, str] = field(default_factory=dict)


def replay_error(config: Config, files: LogFiles, window: float = WINDOW) -> float:
    """Return the position RMSE at the nominal values."""
    model = config.require_simulation("a replay").model
    logs = read_motion_logs(config, files)
    with closing(ReplaySimulator(model, [log.settings for log in logs])) as simulator:
        windows = cut_windows(logs, simulator, window)
        errors = errors_at(simulator, windows, config.space.nominal)
    if diverged(errors):
        raise InputError(f"{config.source}: the simulation diverged on {files}. Try adr check.")
    return rmse(errors)


def assess(config: Config, files: LogFiles, progress: Progress = lambda _: None) -> Assessment:
    """Calibrate, and return only what an experiment keeps."""
    calibration = calibrate(config, files, progress)
    evidence = calibration.evidence if calibration.evidence.names else None
    return Assessment(evidence, calibration.fault, calibration.columns)


def calibrate(
    config: Config, files: LogFiles, progress: Progress = lambda _: None, cores: int = 1
) -> Calibration:
    """Fit the motion, and measure the sensors wherever the robot is at rest. Or fit a camera."""
    if holds_frames(files):
        evidence, fault = fit_camera(config, read_frames(config, files))
        return Calibration(evidence, _means(evidence), fault)
    logs = read_logs(config, files)
    sensors = pooled_statistics(logs)
    if aligned := [log for log in logs if log.aligned]:
        motion = _fit_motion(config, aligned, progress, cores, has_sensors=bool(sensors))
    elif sensors:
        motion = Calibration(_NO_EVIDENCE)
    else:
        if config.simulation and any(log.has("position") for log in logs):
            require_commands(config, logs)
        return Calibration(_NO_EVIDENCE, fault=f"{files}: the sensors are never at rest for 2 s.")

    at_rest = sensor_evidence(config.space, sensors)
    evidence = Evidence(
        motion.evidence.names + at_rest.names,
        motion.evidence.mean + at_rest.mean,
        block_diag(_precision(motion.evidence), _precision(at_rest)).tolist(),
        fitted=True,
    )
    fault = (
        motion.fault
        or sensor_fault(config.space, sensors)
        or _why_uninformative(config.space, evidence, sensors, moved=bool(motion.values))
    )
    return replace(
        motion,
        evidence=evidence,
        values=motion.values | _means(at_rest),
        fault=fault,
        sensors=sensors,
        columns=used_columns(config, files, logs),
    )


def _fit_motion(
    config: Config, logs: Sequence[Log], progress: Progress, cores: int, has_sensors: bool
) -> Calibration:
    model = config.require_simulation("a fit").model
    joints = logged_joints(model.rig)
    with closing(ParallelReplay(model, [log.settings for log in logs], cores)) as simulator:
        windows = cut_windows(logs, simulator, WINDOW)
        if not any(window.moves.any() for window in windows):
            return Calibration(_NO_EVIDENCE, fault=never_moves(logs, joints))
        if not simulator.affects_replay.any():
            if has_sensors:
                return Calibration(_NO_EVIDENCE)
            raise InputError(
                f"{config.source}: no parameter changes the motion in a way that a log can tell. "
                "List some under parameters, with limits."
            )
        free_parameters = FreeParameters(config.space, simulator.affects_replay)
        result = fit(simulator, logs, free_parameters, config.seed, progress)
        before = errors_at(simulator, windows, config.space.nominal)
        after = errors_at(simulator, windows, result.values)
        validation = FitValidation(simulator, free_parameters, joints, model.rig.control)
        fault = validation.fault(logs, windows, after, result)
    values = config.space.named(result.values)
    traced = subsample(list(zip(windows, before, after, strict=True)), _MAX_TRACES)
    return Calibration(
        result.evidence,
        {name: values[name] for name in result.evidence.names},
        fault,
        rmse_before=rmse(before),
        rmse_after=rmse(after),
        rmse_left_out=result.rmse_left_out,
        median_rmse=(_median_rmse(windows, before), _median_rmse(windows, after)),
        traces=[_trace(*replayed, simulator.time_step) for replayed in traced],
        simulator_steps=simulator.steps_taken,
    )


def _median_rmse(windows: Sequence[Window], errors: Sequence[Array]) -> float:
    moving = (error for window, error in zip(windows, errors, strict=True) if window.moves.any())
    return float(np.median([rmse([error]) for error in moving]))


def _trace(window: Window, before: Array, after: Array, time_step: float) -> Trace:
    time = window.sample_times(time_step)
    measured = window.measured
    return Trace(window.log.name, time, measured, measured + before, measured + after)


def _means(evidence: Evidence) -> dict[str, float]:
    return dict(zip(evidence.names, evidence.mean, strict=True))


def _precision(evidence: Evidence) -> Array:
    """Return the precision as a square matrix, even if it is empty."""
    size = len(evidence.names)
    return np.reshape(evidence.precision, (size, size))


def _why_uninformative(space: Space, evidence: Evidence, sensors: Statistics, moved: bool) -> str:
    if estimate_from(space, evidence).located.any():
        return ""
    if sensors and not moved:
        return (
            f"the robot is at rest, which shows {listed(list(sensors), 4)}, and that determines no "
            "parameter of the config. List one of them, or record the robot in motion."
        )
    return "the logs determine no parameter. Record more motion, with a varied command."
