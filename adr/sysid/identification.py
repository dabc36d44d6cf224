"""System identification: what logs say about a config's parameters, and whether to trust it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError, join_names
from adr.core.estimate import Evidence
from adr.core.measurements import LogFiles
from adr.core.progress import Progress
from adr.estimation.fleet import estimate_from
from adr.logs.log import Log
from adr.sim.model.physics import Model
from adr.sysid import reading
from adr.sysid.fit.validation import no_motion_fault
from adr.sysid.floating.mounting import base_floats
from adr.sysid.floating_fit import FloatingFitter
from adr.sysid.motion_fit import MotionFitter
from adr.sysid.parallel_replay import ParallelReplay
from adr.sysid.reading import Contents
from adr.sysid.replay import errors_at, median_rmse
from adr.sysid.scores import Scores, replay_logs
from adr.sysid.sensors.at_rest import SensorStatistic, pooled_statistics, sensor_evidence
from adr.sysid.sensors.camera import fit_camera
from adr.sysid.velocity_fusion import with_fused_velocities
from adr.sysid.windows import WINDOW, Window, subsample, with_motion

_MAX_TRACES = 400
_FUSED = (
    "the positions of {} are very noisy, so their fast motion is taken from the velocities. "
    "Any lag of those adds to the delay."
)
_ON_A_STAND = "the legs bear no weight, so the robot is taken to be on a stand."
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

    evidence: Evidence = _NO_EVIDENCE
    values: dict[str, float] = field(default_factory=dict)  # The best fit, with the priors.
    fault: str = ""  # Why the evidence must not count, if it must not.
    sensors: dict[str, SensorStatistic] = field(default_factory=dict)
    before: Scores | None = None
    after: Scores | None = None
    rmse_left_out: float | None = None
    median_rmse: tuple[float, float] | None = None
    """The RMSE of the median window with motion, before and after. A push hardly changes it."""
    traces: Sequence[Trace] = ()
    simulator_steps: int = 0
    contents: Contents = field(default_factory=Contents)


@dataclass(frozen=True)
class Assessment:
    """The part of a calibration that an experiment keeps, small enough to send to a process."""

    evidence: Evidence | None = None
    fault: str = ""
    contents: Contents | None = None  # None if the files could not be read


def replay_error(config: Config, files: LogFiles, window: float = WINDOW) -> float:
    """Return the position RMSE at the nominal values."""
    return replay_logs(config, reading.read_motion_logs(config, files), window).position_rmse


def assess(config: Config, files: LogFiles, progress: Progress = lambda _: None) -> Assessment:
    calibration = calibrate(config, files, progress)
    evidence = calibration.evidence if calibration.evidence.names else None
    return Assessment(evidence, calibration.fault, calibration.contents)


def calibrate(
    config: Config, files: LogFiles, progress: Progress = lambda _: None, cores: int = 1
) -> Calibration:
    """Identify the dynamics from motion and the sensors at rest, or a camera from its frames."""
    if reading.holds_frames(files):
        evidence, fault = fit_camera(config, reading.read_frames(config, files))
        return Calibration(evidence, _means(evidence), fault)
    logs = reading.read_logs(config, files)
    contents = reading.contents_of(config, files, logs)
    sensors = pooled_statistics(logs)
    aligned = [log for log in logs if log.aligned]
    if not aligned and not sensors:
        if config.simulation and any(log.has("position") for log in logs):
            reading.read_motion_logs(config, files)  # Its refusal names the missing commands.
        return Calibration(
            fault=f"{files}: the sensors are never at rest for 2 s.", contents=contents
        )

    motion = Calibration()
    if aligned:
        motion = _fit_motion(config, aligned, progress, cores, has_sensors=bool(sensors))
    at_rest, sensor_fault = sensor_evidence(config.space, sensors)
    evidence = motion.evidence.joined(at_rest)
    fault = motion.fault or sensor_fault
    if not (fault or evidence.at_least or estimate_from(config.space, evidence).constrained.any()):
        fault = "the logs determine no parameter. Record more motion, with a varied command."
        if sensors and not motion.values:
            shown = join_names(list(sensors), 4)
            fault = (
                f"the robot is at rest, which shows {shown}, and that determines no parameter of "
                "the config. List one of them, or record the robot in motion."
            )
    values = motion.values | _means(at_rest)
    contents = replace(contents, notes=contents.notes + motion.contents.notes)
    return replace(
        motion, evidence=evidence, values=values, fault=fault, sensors=sensors, contents=contents
    )


def _fit_motion(
    config: Config, logs: Sequence[Log], progress: Progress, cores: int, has_sensors: bool
) -> Calibration:
    model = config.require_model("a fit")
    joints, settings = logged_joints(model.rig), [log.settings for log in logs]
    logs, fused = zip(*(with_fused_velocities(log, joints) for log in logs), strict=True)
    floats = base_floats(model, logs)
    notes = [_ON_A_STAND] * (not floats and any(log.base_channels for log in logs))
    if noisy := sorted({name for names in fused for name in names}):
        notes.append(_FUSED.format(join_names(noisy)))
    with closing(ParallelReplay(model, settings, cores, floating=floats)) as simulator:
        fitter = (FloatingFitter if floats else MotionFitter)(config, simulator, logs)
        windows = fitter.windows
        if not with_motion(windows):
            return Calibration(fault=no_motion_fault(logs, joints))
        if not simulator.affects_replay.any():
            if has_sensors:
                return Calibration()
            raise InputError(
                f"{config.source}: no parameter changes the motion in a way that a log can tell. "
                "List some under parameters, with limits."
            )
        before = errors_at(simulator, windows, config.space.nominal)
        result = fitter.run(progress)
        scores = (
            fitter.score(config.space.nominal, before),
            fitter.score(result.values, result.errors),
        )
    progress(1)
    values, after = config.space.named(result.values), result.errors
    traced = subsample(list(zip(windows, before, after, strict=True)), _MAX_TRACES)
    return Calibration(
        result.evidence,
        {name: values[name] for name in result.evidence.names},
        result.fault and result.fault + _walking_hint(model, logs),
        before=scores[0],
        after=scores[1],
        contents=Contents(notes=result.notes + notes),
        rmse_left_out=result.rmse_left_out,
        median_rmse=(median_rmse(windows, before), median_rmse(windows, after)),
        traces=[_trace(*replayed, simulator.time_step) for replayed in traced],
        simulator_steps=simulator.steps_taken,
    )


def _walking_hint(model: Model, logs: Sequence[Log]) -> str:
    if not model.rig.robot.floating or any(log.base_channels for log in logs):
        return ""
    return " It was taken to be on a stand. If it walked, log its attitude as base.qw to base.qz."


def _trace(window: Window, before: Array, after: Array, time_step: float) -> Trace:
    time = window.sample_times(time_step)
    measured = window.measured
    return Trace(window.log.name, time, measured, measured + before, measured + after)


def _means(evidence: Evidence) -> dict[str, float]:
    return dict(zip(evidence.names, evidence.mean, strict=True))
