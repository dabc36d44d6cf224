"""The rate, the jitter and the missed deadlines of a log's commands."""

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, squares
from adr.diagnosis.findings import Cell, Check, Finding, Size
from adr.logs.log import Log
from adr.sysid.replay import errors_at
from adr.sysid.smoothing import interpolate
from adr.sysid.windows import WINDOW, cut_windows

_NAME = "Timing"
_MIN_UPDATES = 20
_OFF_RATE, _JITTERY, _MISSING = 0.1, 0.2, 0.02
"""What counts as a fault: of the period, of the period again, and of the deadlines."""
_LONGEST_LOOP, _STEP_PERIODS, _UNRELATED = 0.15, 3.5, 0.3
_PAUSE = 8
"""In periods. A command that holds for longer was meant to."""
_SMALLEST_CHANGES = 3.5
_EVERY_ROW = 0.75
"""Of the period. Rows that are further apart are each written by the loop."""


@dataclass(frozen=True)
class _Loop:
    period: float
    jitter: float
    missed: float


def check_timing(case: Case) -> tuple[Check, list[Finding]]:
    assumed = _Loop(
        *(case.robot.assumed[f"control.{key}"] for key in ("period", "jitter", "missed"))
    )
    # A gap splits a file into several logs, and the longest speaks for it.
    logs = {log.name: log for log in sorted(case.robot.logs, key=lambda log: len(log.command_time))}
    loops = {name: loop for name, log in logs.items() if (loop := _loop(log, assumed.period))}
    if not loops:
        return Check(
            _NAME,
            lacks="The commands change too seldom to show the loop's rate. Record the policy or "
            "a smooth command, with a row for every command at the time when it was sent.",
        ), []
    real = _Loop(
        *np.median([list(vars(each).values()) for each in loops.values()], axis=0).tolist()
    )
    faults = {
        "period": abs(real.period / assumed.period - 1) > _OFF_RATE,
        "jitter": real.jitter > assumed.jitter + _JITTERY * real.period,
        "missed": real.missed > 1.5 * assumed.missed + _MISSING,
    }
    phrases = {
        "period": f"runs at {1 / real.period:.3g} Hz instead of {1 / assumed.period:.3g}",
        "jitter": f"is up to {1e3 * real.jitter:.2g} ms late",
        "missed": f"misses {real.missed:.0%} of its deadlines",
    }
    wrong = [key for key, fault in faults.items() if fault]
    verdict = f"The loop {', and '.join(phrases[key] for key in wrong)}."
    rows: list[dict[str, Cell]] = [
        {
            "Source": name,
            "Rate, Hz": 1 / each.period,
            "Jitter, ms": round(1e3 * each.jitter, 1),
            "Missed, %": 100 * each.missed,
        }
        for name, each in (("the simulation", assumed), *loops.items())
    ]
    if not wrong:
        return Check(_NAME, "The commands come as the simulation assumes.", rows), []
    sizes = [
        Size(f"control.{key}", getattr(assumed, key), getattr(real, key), "s" * (key != "missed"))
        for key in wrong
    ]
    advice = "If the policy's own loop runs otherwise, record that loop." * faults["period"]
    share = _share(case, assumed.period, loops)
    return Check(_NAME, verdict, rows), [
        Finding("control_rate", None, verdict, share, sizes, advice=advice)
    ]


def _updates(log: Log) -> Mask:
    return np.asarray(np.r_[True, np.diff(log.command, axis=0).any(axis=1)])


def _loop(log: Log, assumed: float) -> _Loop | None:
    """A command shows that it is new only by differing from the last."""
    updates = _updates(log)
    time, command = log.command_time[updates], log.command[updates]
    gaps = np.diff(time)
    row, telling = float(np.median(np.diff(log.command_time))), _telling(command)
    if len(gaps) and row > _EVERY_ROW * np.median(gaps):
        telling &= ~_same_readings(log, time)
    if (gaps := gaps[telling] if telling.sum() >= _MIN_UPDATES else gaps).size < _MIN_UPDATES:
        return None
    period = float(np.median(gaps))
    centered = command - command.mean(axis=0)
    unrelated = np.sum(centered[1:] * centered[:-1]) < _UNRELATED * np.sum(centered**2)
    if period > _STEP_PERIODS * assumed and (unrelated or period > _LONGEST_LOOP):
        return None  # Steps, which a loop of any rate may have sent.
    if telling.sum() < _MIN_UPDATES:
        return _Loop(period, 0.0, 0.0) if abs(period / assumed - 1) < _OFF_RATE else None
    gaps = gaps[gaps < _PAUSE * period]
    # Jitter makes gaps shorter as often as longer, and a missed deadline only longer.
    late = max(0.5 * period, 1.3 * (period - float(np.percentile(gaps, 3))))
    counts = np.where(gaps > period + late, np.maximum(np.rint(gaps / period), 2), 1)
    period = float(gaps.sum() / counts.sum())
    # Rows between the commands round their times, which is no jitter.
    part = period / row % 1
    rounding = part * (1 - part) * row**2 if row < _EVERY_ROW * period else 0.0
    # The difference of two lateness that are even from 0 to the jitter has a sixth of its square.
    jitter = np.sqrt(6 * max(np.mean((gaps - counts * period) ** 2) - rounding, 0))
    return _Loop(period, float(jitter), float(1 - len(gaps) / counts.sum()))


def _telling(command: Array) -> Mask:
    """Tell which commands cannot have been held because they were saturated, idle or rounded."""
    held, change = command[:-1], np.abs(np.diff(command, axis=0))
    inside = (held > command.min(axis=0)) & (held < command.max(axis=0)) & (held != 0)
    smallest = np.where(change > 0, change, np.inf).min(axis=0, initial=np.inf)
    return np.asarray((inside & (change > _SMALLEST_CHANGES * smallest)).any(axis=1))


def _same_readings(log: Log, time: Array) -> Mask:
    """Tell for each gap whether a reading repeats in it, to which a loop gives the same answer."""
    repeats = [
        signal.time[1:][np.diff(signal.values) == 0] - log.origin
        for channel, signal in log.signals.items()
        if channel.endswith((".position", ".velocity"))
    ]
    # A command follows the reading in its own row, or that in the row before.
    return np.asarray(np.histogram(np.concatenate(repeats), time - 1e-9)[0] > 0)


def _share(case: Case, period: float, loops: Container[str]) -> float:
    """A replay has the log's own timing. So see how much worse it is with the simulation's."""
    logs = [_retimed(log, period) if log.name in loops else log for log in case.robot.logs]
    wanted = {(window.log.name, window.start) for window in case.windows}
    windows = [
        w for w in cut_windows(logs, case.simulator, WINDOW) if (w.log.name, w.start) in wanted
    ]
    errors = errors_at(case.simulator, windows, case.mended)
    added = squares([error - after for error, after in zip(errors, case.after, strict=True)]).sum()
    return float(added / (added + squares(case.before).sum() + 1e-30))


def _retimed(log: Log, period: float) -> Log:
    updates, sent = _updates(log), log.command_time
    if updates.sum() < 2:
        return log
    time = np.arange(sent[0], sent[-1] + period, period)
    longest = _PAUSE * np.median(np.diff(sent[updates]))
    # A command that was meant to hold is not blended into the next.
    kept = updates | (sent - sent[updates][np.cumsum(updates) - 1] > longest)
    powered = log.powered[np.searchsorted(sent, time, side="right") - 1]
    command = interpolate(time, sent[kept], log.command[kept])
    return replace(log, command_time=time, command=command, powered=powered)
