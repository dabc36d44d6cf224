"""The first moment when real and simulated motion part, and what happened then."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case
from adr.diagnosis.checks.actuator import demand
from adr.diagnosis.findings import Cell, Check
from adr.logs.log import Log
from adr.sysid.replay import Simulator, replay
from adr.sysid.smoothing import SmoothedMotion, sample_noise
from adr.sysid.windows import Window, cut_windows

_SECONDS, _MAX_LOGS = 8.0, 4
_APART, _NOISES, _LEAST = 0.15, 6.0, 0.005
"""A share of the joint's spread, a multiple of its noise, and in rad or m."""
_ONSET = 0.25
"""The share of that distance at which the parting is taken to have begun."""
_NEAR = 0.1
"""In seconds."""


@dataclass(frozen=True)
class Parting:
    """One replay without restarts. Positions are shaped (samples, joints)."""

    log: str
    time: Array
    real: Array
    simulated: Array
    mended: Array
    moment: float | None
    joint: str | None
    event: str | None
    mended_moment: float | None


def partings(case: Case, simulator: Simulator, events: dict[str, Mask]) -> list[Parting]:
    """Replay each log from its first motion. `events` name what is known to happen in windows."""
    firsts = {
        w.log.name: w
        for w, moves in zip(case.windows[::-1], case.moving[::-1], strict=True)
        if moves
    }
    starts = list(firsts.values())[::-1][:_MAX_LOGS]
    logs = [_from(window.log, window.start) for window in starts]
    windows = [
        w for w in cut_windows(logs, simulator, _SECONDS) if w.start == firsts[w.log.name].start
    ]
    errors = replay(simulator, windows, np.array([case.space.nominal, case.mended]))
    return [_parting(case, *each, events) for each in zip(windows, errors, strict=True)]


def check_divergence(found: Sequence[Parting]) -> Check:
    rows: list[dict[str, Cell]] = [
        {"Log": each.log, "From, s": each.time[0], "They part at, s": each.moment}
        | {"Joint": each.joint, "Event": each.event, "Mended, at": each.mended_moment}
        for each in found
    ]
    first = next((each for each in found if each.moment is not None), None)
    if first is None:
        return Check("Divergence", "Replayed without restarts, the two stay together.", rows)
    verdict = (
        f"In {first.log}, the two part at {first.moment:.2f} s, in {first.joint}: {first.event}."
    )
    return Check("Divergence", verdict, rows)


def _from(log: Log, start: float) -> Log:
    first = min(int(np.searchsorted(log.time, start)), len(log.time) - 10)
    return log.crop(slice(first, int(np.searchsorted(log.time, start + _SECONDS))))


def _parting(case: Case, window: Window, errors: Array, events: dict[str, Mask]) -> Parting:
    time, real = case.times(window), window.measured
    allowed = np.maximum(
        np.maximum(_APART * real.std(axis=0), _NOISES * sample_noise(errors[1])), _LEAST
    )
    before, after = (_onset(np.abs(each) / allowed) for each in errors)
    paths = (window.log.name, time, real, real + errors[0], real + errors[1])
    later = None if after is None else float(time[after[0]])
    if before is None:
        return Parting(*paths, None, None, None, later)
    moment, column = float(time[before[0]]), before[1]
    known = [
        event
        for event, windows in events.items()
        for each in (case.windows[index] for index in np.flatnonzero(windows).tolist())
        if each.log.name == window.log.name and each.start - _NEAR <= moment <= case.times(each)[-1]
    ]
    event = known[0] if known else _event(case, window.log, column, moment)
    return Parting(*paths, moment, case.robot.joints[column].name, event, later)


def _onset(distance: Array) -> tuple[int, int] | None:
    """Return the sample at which the first distance above 1 began to grow, and its joint."""
    for sample, column in np.argwhere(distance > 1)[:1].tolist():
        close = np.flatnonzero(distance[:sample, column] < _ONSET)
        return int(close[-1]) if len(close) else 0, column
    return None


def _event(case: Case, log: Log, column: int, moment: float) -> str:
    name, time = (
        case.robot.joints[column].name,
        np.linspace(moment - 2 * _NEAR, moment + _NEAR, 61),
    )
    asked = demand(case.robot, log, column, time)
    if np.abs(asked).max() > case.value(f"actuator.{name}.torque_limit"):
        return "the motor saturates"
    smoothed = SmoothedMotion(log.time, log.position[:, [column]])
    speed, usual = smoothed.state(time)[1][:, 0], np.abs(smoothed.state(log.time)[1]).mean()
    if speed.max() > 0.05 * usual and speed.min() < -0.05 * usual:
        return "it reverses"
    if abs(speed[0]) < 0.05 * usual:
        return "it starts from rest"
    if abs(speed[-1]) < 0.05 * usual:
        return "it comes to rest"
    if np.abs(np.diff(asked)).max() > 0.5 * np.abs(asked).max():
        return "its command jumps"
    return "the error builds up in free motion"
