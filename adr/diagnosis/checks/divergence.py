"""Finds the first moment when real and simulated motion diverge, and what happened then."""

from dataclasses import replace
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case
from adr.diagnosis.findings import Check, Divergence, Row
from adr.logs.log import Log
from adr.sysid.replay import Simulator, replay
from adr.sysid.smoothing import SmoothedMotion, sample_noise
from adr.sysid.windows import Window, cut_windows

_SECONDS = 8.0
_MAX_LOGS = 4
_TOLERANCE_IN_STDS = 0.15  # In standard deviations of the joint's position.
_TOLERANCE_IN_NOISES = 6.0
_MIN_TOLERANCE = 0.005  # In rad or m.
_ONSET = 0.25  # The fraction of the tolerance at which a divergence is taken to have begun.
_NEAR = 0.1  # In seconds.


def check_divergence(
    case: Case, simulator: Simulator, events: dict[str, Mask]
) -> tuple[Check, list[Divergence]]:
    """Replay each log from its first motion. `events` name what is known to happen in windows."""
    moving = list(compress(case.windows, case.moving))
    first_windows = {window.log.name: window for window in reversed(moving)}
    logs = [_log_from(window) for window in reversed(first_windows.values())][:_MAX_LOGS]
    windows = cut_windows(logs, simulator, _SECONDS)
    windows = [window for window in windows if window.start == first_windows[window.log.name].start]
    errors = replay(simulator, windows, np.array([case.space.nominal, case.corrected]))
    divergences = [_divergence(case, *pair, events) for pair in zip(windows, errors, strict=True)]
    verdict = "Replayed without restarts, the two stay together."
    if first := next((found for found in divergences if found.moment is not None), None):
        where = f"at {first.moment:.2f} s, in {first.joint}"
        verdict = f"In {first.log}, the two part {where}: {first.event}."
    rows: list[Row] = [
        {"Log": found.log, "From, s": found.time[0], "They part at, s": found.moment}
        | {"Joint": found.joint, "Event": found.event, "Mended, at": found.corrected_moment}
        for found in divergences
    ]
    return Check("Divergence", verdict, rows), divergences


def _log_from(window: Window) -> Log:
    first, end = np.searchsorted(window.log.time, [window.start, window.start + _SECONDS])
    return window.log.crop(slice(min(first, len(window.log.time) - 10), end))


def _divergence(case: Case, window: Window, errors: Array, events: dict[str, Mask]) -> Divergence:
    log, real = window.log, window.measured
    time = window.sample_times(case.simulator.time_step)
    before, after = errors
    noise_tolerance = np.maximum(_TOLERANCE_IN_NOISES * sample_noise(after), _MIN_TOLERANCE)
    tolerance = np.maximum(_TOLERANCE_IN_STDS * real.std(axis=0), noise_tolerance)
    corrected_moment, _ = _onset(time, np.abs(after) / tolerance)
    divergence = Divergence(log.name, time, real, real + before, real + after, corrected_moment)
    moment, column = _onset(time, np.abs(before) / tolerance)
    if moment is None:
        return divergence
    event = _known_event(case, log, moment, events) or _joint_event(case, log, column, moment)
    return replace(divergence, moment=moment, joint=case.robot.joints[column].name, event=event)


def _onset(time: Array, distance: Array) -> tuple[float | None, int]:
    """Return when the first distance above 1 began to grow, and its joint's column."""
    if not (distance > 1).any():
        return None, 0
    sample, column = np.argwhere(distance > 1)[0].tolist()
    last_close = np.flatnonzero(distance[:sample, column] < _ONSET).max(initial=0)
    return float(time[last_close]), column


def _known_event(case: Case, log: Log, moment: float, events: dict[str, Mask]) -> str | None:
    for event, selected in events.items():
        for window in compress(case.windows, selected):
            end = window.sample_times(case.simulator.time_step)[-1]
            if window.log.name == log.name and window.start - _NEAR <= moment <= end:
                return event
    return None


def _joint_event(case: Case, log: Log, column: int, moment: float) -> str:
    """Describe what a joint does around a moment."""
    time = np.linspace(moment - 2 * _NEAR, moment + _NEAR, 61)
    torque = case.robot.commanded_torque(log, column, time)
    if np.abs(torque).max() > case.value(f"actuator.{case.robot.joints[column].name}.torque_limit"):
        return "the motor saturates"
    smoothed = SmoothedMotion(log.time, log.position[:, [column]])
    velocity = smoothed.state(time)[1][:, 0]
    slow = 0.05 * np.abs(smoothed.state(log.time)[1]).mean()
    if velocity.max() > slow and velocity.min() < -slow:
        return "it reverses"
    if abs(velocity[0]) < slow:
        return "it starts from rest"
    if abs(velocity[-1]) < slow:
        return "it comes to rest"
    if np.abs(np.diff(torque)).max() > 0.5 * np.abs(torque).max():
        return "its command jumps"
    return "the error builds up in free motion"
