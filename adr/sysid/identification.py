"""All that logs say about a config's parameters, and whether to believe it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError, listed
from adr.core.estimate import Z_95, Evidence
from adr.core.measurements import LogFiles
from adr.core.parameters import Parameter, Space
from adr.estimation.fleet import estimate_from
from adr.logs.log import Log
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Progress, fit
from adr.sysid.fit.validation import FAR_BEYOND, FitValidation, never_moves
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
from adr.sysid.sensors.at_rest import SensorStatistic, sensor_statistics
from adr.sysid.sensors.camera import fit_camera
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

_MAX_TRACES = 400
_MIN_SENSOR_STD = 1e-4
"""As a share of the limits."""
_NOTHING_TO_FIT = Evidence([], [], [], fitted=True)


@dataclass(frozen=True)
class Trace:
    """One window's positions, shaped (samples, joints)."""

    log: str
    time: Array
    measured: Array
    before: Array
    after: Array


@dataclass(frozen=True)
class Calibration:
    evidence: Evidence
    values: dict[str, float] = field(default_factory=dict)
    """The best fit, with the priors."""
    fault: str = ""
    """Why the evidence must not count, if it must not."""
    sensors: dict[str, SensorStatistic] = field(default_factory=dict)
    rmse_before: float | None = None
    rmse_after: float | None = None
    rmse_left_out: float | None = None
    typical: tuple[float, float] | None = None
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
    with closing(ReplaySimulator(model, [log.settings for log in logs])) as playback:
        windows = cut_windows(logs, playback, window)
        errors = errors_at(playback, windows, config.space.nominal)
    if diverged(errors):
        raise InputError(f"{config.source}: the simulation diverged on {files}. Try adr check.")
    return rmse(errors)


def assess(config: Config, logs: LogFiles, progress: Progress = lambda _: None) -> Assessment:
    found = calibrate(config, logs, progress)
    return Assessment(found.evidence if found.evidence.names else None, found.fault, found.columns)


def calibrate(
    config: Config, files: LogFiles, progress: Progress = lambda _: None, cores: int = 1
) -> Calibration:
    """Fit the motion, and measure the sensors wherever the robot is at rest."""
    space = config.space
    if holds_frames(files):
        seen, fault = fit_camera(config, read_frames(config, files))
        return Calibration(seen, dict(zip(seen.names, seen.mean, strict=True)), fault)
    logs = read_logs(config, files)
    aligned = [log for log in logs if log.aligned]
    # The segments of a file share its signals, which must count once.
    sensors = _averaged([sensor_statistics(log.signals) for log in logs if log.segment == 0])
    if not (sensors or aligned):
        if any(log.has("position") for log in logs) and config.simulation:
            require_commands(config, logs)
        return Calibration(
            _NOTHING_TO_FIT, fault=f"{files}: the sensors are never at rest for 2 s."
        )
    result = Calibration(_NOTHING_TO_FIT)
    if aligned:
        result = _fit_motion(config, aligned, progress, cores, at_rest=bool(sensors))

    at_rest = _sensor_evidence(space, sensors)
    evidence = Evidence(
        result.evidence.names + at_rest.names,
        result.evidence.mean + at_rest.mean,
        block_diag(*(_matrix(each) for each in (result.evidence, at_rest))).tolist(),
        fitted=True,
    )
    values = result.values | dict(zip(at_rest.names, at_rest.mean, strict=True))
    fault = (
        result.fault
        or _beyond_limits(space, sensors)
        or _why_uninformative(space, evidence, sensors, bool(result.values))
    )
    result = replace(result, evidence=evidence, values=values, sensors=sensors)
    return replace(result, fault=fault, columns=used_columns(config, files, logs))


def _fit_motion(
    config: Config, logs: Sequence[Log], progress: Progress, cores: int, at_rest: bool
) -> Calibration:
    model, space = config.require_simulation("a fit").model, config.space
    joints = logged_joints(model.rig)
    with closing(ParallelReplay(model, [each.settings for each in logs], cores)) as playback:
        windows = cut_windows(logs, playback, WINDOW)
        if not any(window.moves.any() for window in windows):
            return Calibration(_NOTHING_TO_FIT, fault=never_moves(logs, joints))
        if not playback.affects_replay.any():
            if at_rest:
                return Calibration(_NOTHING_TO_FIT)
            raise InputError(
                f"{config.source}: no parameter changes the motion in a way that a log can tell. "
                "List some under parameters, with limits."
            )
        unknowns = FreeParameters(space, playback.affects_replay)
        found = fit(playback, logs, unknowns, config.seed, progress)
        before, after = (errors_at(playback, windows, at) for at in (space.nominal, found.values))
        scrutiny = FitValidation(playback, unknowns, joints, model.rig.control)
        fault = scrutiny.fault(logs, windows, after, found)
    replays = subsample(list(zip(windows, before, after, strict=True)), _MAX_TRACES)
    return Calibration(
        found.evidence,
        {name: space.named(found.values)[name] for name in found.evidence.names},
        fault,
        rmse_before=rmse(before),
        rmse_after=rmse(after),
        rmse_left_out=found.rmse_left_out,
        typical=(_typical(windows, before), _typical(windows, after)),
        traces=[_trace(*each, playback.time_step) for each in replays],
        simulator_steps=playback.steps_taken,
    )


def _typical(windows: Sequence[Window], errors: Sequence[Array]) -> float:
    moving = (error for window, error in zip(windows, errors, strict=True) if window.moves.any())
    return float(np.median([rmse([error]) for error in moving]))


def _trace(window: Window, before: Array, after: Array, time_step: float) -> Trace:
    time, measured = window.sample_times(time_step), window.measured
    return Trace(window.log.name, time, measured, measured + before, measured + after)


def _averaged(logs: Sequence[Mapping[str, SensorStatistic]]) -> dict[str, SensorStatistic]:
    names = dict.fromkeys(name for log in logs for name in log)
    return {name: _average([log[name] for log in logs if name in log]) for name in names}


def _average(figures: Sequence[SensorStatistic]) -> SensorStatistic:
    """The error is never below the best one's, nor below the figures' own scatter."""
    values, errors = np.transpose([(each.value, each.stderr) for each in figures])
    weights = 1 / np.maximum(errors, 1e-12) ** 2
    mean = np.average(values, weights=weights)
    scatter = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    return SensorStatistic(float(mean), float(max(errors.min(), scatter)))


def _measured(
    space: Space, sensors: Mapping[str, SensorStatistic]
) -> Iterator[tuple[Parameter, float, SensorStatistic]]:
    """Yield each parameter that the sensors' figures bear on, with the span of its limits."""
    for parameter, span in zip(space.parameters, space.span, strict=True):
        if found := [sensors[n] for n in parameter.targets or [parameter.name] if n in sensors]:
            yield parameter, span, _average(found)


def _sensor_evidence(space: Space, sensors: Mapping[str, SensorStatistic]) -> Evidence:
    names, means, precisions = [], [], []
    for parameter, span, figure in _measured(space, sensors):
        names.append(parameter.name)
        means.append(float(np.clip(figure.value, *parameter.limits)))
        precisions.append(max(figure.stderr, _MIN_SENSOR_STD * span) ** -2)
    return Evidence(names, means, np.diag(precisions).tolist())


def _beyond_limits(space: Space, sensors: Mapping[str, SensorStatistic]) -> str:
    for parameter, span, figure in _measured(space, sensors):
        limit = np.clip(figure.value, *parameter.limits)
        if abs(figure.value - limit) > FAR_BEYOND * span + Z_95 * figure.stderr:
            return (
                f"at rest, {parameter.name} is {figure.value:.3g}, far beyond its limit of "
                f"{limit:g}. Check the log's units, or widen the limits."
            )
    return ""


def _matrix(evidence: Evidence) -> Array:
    return np.reshape(evidence.precision, (len(evidence.names),) * 2)


def _why_uninformative(
    space: Space, evidence: Evidence, sensors: Mapping[str, SensorStatistic], moved: bool
) -> str:
    if estimate_from(space, evidence).located.any():
        return ""
    if sensors and not moved:
        return (
            f"the robot is at rest, which shows {listed(list(sensors), 4)}, and that determines no "
            "parameter of the config. List one of them, or record the robot in motion."
        )
    return "the logs determine no parameter. Record more motion, with a varied command."
