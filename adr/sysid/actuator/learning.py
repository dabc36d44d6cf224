"""Learns an actuator network for a config's robot, and keeps it if it wins on unseen motion."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from adr.config import Config, with_fixed_values
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.core.measurements import LogFiles
from adr.core.progress import Progress
from adr.logs.log import Log, LoggedJoint
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sysid.actuator.loss import ResidualSimulation, mean_log_rmse
from adr.sysid.floating.mounting import base_floats
from adr.sysid.reading import holds_frames, read_logs
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.smoothing import SmoothedMotion
from adr.sysid.windows import WINDOW, Window, cut_windows, holdout_split, subsample, with_motion

_MIN_SECONDS = 10
_MAX_WINDOWS = 160
_MAX_TYPICAL_ERROR_RATIO = 0.85  # What may remain of the error in a typical left-out window.
_MAX_TOTAL_ERROR_RATIO = 1.05  # And in all together, where one push can make up nearly all of it.


@dataclass(frozen=True)
class LearnedActuator:
    """The outcome of learning an actuator network."""

    network: ActuatorNetwork | None  # None if it did not win.
    source: str  # `motion`, `torque`, or `torque and motion`.
    before: float
    after: float  # The geometric mean of the left-out windows' RMSE, beyond what starts explain.

    def __str__(self) -> str:
        change = (
            f"On motion that it has not seen, an actuator learned from {self.source} takes the "
            f"typical position error from {self.before:.3g} to {self.after:.3g}."
        )
        return change if self.network else f"{change} That is no clear win, so it is not kept."


def learn_actuator_network(
    config: Config,
    measurements: Sequence[LogFiles],
    values: Mapping[str, float],
    progress: Progress = lambda _: None,
) -> LearnedActuator:
    """Learn a network on top of the analytic model at these values.

    The baseline that it must beat is the config's model, with the config's network if it has one.
    """
    model = with_fixed_values(config.require_model("a learned actuator"), values)
    joints = logged_joints(model.rig)
    log_files = [files for files in measurements if not holds_frames(files)]
    groups = [[log for log in read_logs(config, files) if log.aligned] for files in log_files]
    logs = [log for group in groups if not base_floats(model, group) for log in group]
    if any(groups) and not logs:
        raise InputError(
            "a learned actuator needs logs of the robot on a stand. In these its base is free, "
            "and the floor's forces would pass for the motors'."
        )
    settings = [log.settings for log in logs]
    if len({frozenset(log.settings) for log in logs}) > 1:
        raise InputError("the logs do not all give the same settings, such as a servo's gain.")
    full_strength = with_fixed_values(model, {catalogue.LEARNED.name("*"): 1.0})

    with closing(ReplaySimulator(model, settings, learning=True)) as baseline:
        left_in, left_out = holdout_split(_moving_windows(logs, baseline))
        training_set = ResidualSimulation(full_strength, left_in, baseline)
        validation_set = ResidualSimulation(full_strength, left_out, baseline)
        baseline_errors = validation_set.errors_in(baseline)
        position, velocity, torque = _measured_by_step(left_in, joints, baseline.time_step)
        signals = training_set.signals(baseline, position, velocity)

    from adr.sysid.actuator import training  # Late, since it loads JAX.

    network = training.blank_network(joints, signals, np.random.default_rng(config.seed))
    if np.isfinite(torque).any():
        source = "torque"
        network = training.train_on_torque(network, signals, np.moveaxis(torque[:, 1:], 2, 0))
        errors = validation_set.errors(network)
        refined = training.train_on_motion(network, training_set, progress)
        refined_errors = validation_set.errors(refined)
        # Refining fits the noise of the windows' starts too, so it is kept only if it wins.
        if _wins(refined_errors, errors):
            source = "torque and motion"
            network, errors = refined, refined_errors
    else:
        source = "motion"
        network = training.train_on_motion(network, training_set, progress)
        errors = validation_set.errors(network)
    kept = network if _wins(errors, baseline_errors) else None
    before = math.exp(mean_log_rmse(baseline_errors))
    return LearnedActuator(kept, source, before, after=math.exp(mean_log_rmse(errors)))


def _wins(errors: Sequence[Array], baseline: Sequence[Array]) -> bool:
    typical_ratio = math.exp(mean_log_rmse(errors) - mean_log_rmse(baseline))
    total_ratio = float(np.linalg.norm(np.hstack(errors)) / np.linalg.norm(np.hstack(baseline)))
    return typical_ratio <= _MAX_TYPICAL_ERROR_RATIO and total_ratio <= _MAX_TOTAL_ERROR_RATIO


def _moving_windows(logs: Sequence[Log], simulator: ReplaySimulator) -> list[Window]:
    """Return windows of the full length in which the robot moves, and refuse too few."""
    windows = [
        window
        for log in logs
        for window in with_motion(cut_windows([log], simulator))
        if window.steps * simulator.time_step >= WINDOW - 1e-9
    ]
    if (seconds := len(windows) * WINDOW) < _MIN_SECONDS:
        raise InputError(
            f"the logs hold {seconds:g} s of motion, and a learned actuator needs "
            f"{_MIN_SECONDS} s. Record more: 40 s under a varied command is better."
        )
    return subsample(windows, _MAX_WINDOWS)


def _measured_by_step(
    windows: Sequence[Window], joints: Sequence[LoggedJoint], time_step: float
) -> Array:
    """Return position, velocity and torque (or NaN), shaped (3, windows, steps + 1, joints)."""
    logs = {window.log for window in windows}
    smoothed = {log: SmoothedMotion(log.time, log.position) for log in logs}
    measured = []
    for window in windows:
        time = window.start + time_step * np.arange(window.steps + 1)
        midpoints = window.log.origin + time - time_step / 2
        torque = np.full((len(time), len(joints)), np.nan)
        for column, joint in enumerate(joints):
            if (signal := window.log.signals.get(f"{joint.name}.torque")) is not None:
                torque[:, column] = np.interp(midpoints, signal.time, signal.values, right=np.nan)
        measured.append([*smoothed[window.log].state(time), torque])
    return np.stack(measured, axis=1)
