"""Checks the rate, the jitter and the missed deadlines of a log's commands."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, window_squares
from adr.diagnosis.findings import Check, Discrepancy, Finding, Row
from adr.logs.log import Log
from adr.sysid.replay import errors_at
from adr.sysid.smoothing import interpolate
from adr.sysid.windows import HeldCommands

_NAME = "Timing"
_MIN_UPDATES = 20
_PERIOD_TOLERANCE = 0.1  # As a fraction of the period.
_JITTER_TOLERANCE = 0.2  # As a fraction of the period.
_MISSED_TOLERANCE = 0.02  # As a fraction of the deadlines.
_MAX_PERIOD = 0.15  # In seconds.
_MIN_STEP_PERIODS = 3.5  # Commands that hold for longer may be step inputs.
_MAX_STEP_CORRELATION = 0.3  # Between one step input and the next.
_PAUSE_PERIODS = 8  # A command that holds for longer was meant to.
_MIN_CHANGE = 3.5  # In multiples of a command's smallest change.
_ROW_PER_COMMAND = 0.75  # In periods. Rows that are further apart are each written by the loop.
_TOO_SELDOM = (
    "The commands change too seldom to show the loop's rate. Record the policy or a smooth "
    "command, with a row for every command at the time when it was sent."
)


class _Loop(NamedTuple):
    """The timing of a control loop, named as the `control.*` quantities are."""

    period: float
    jitter: float
    missed: float

    def row(self, source: str) -> Row:
        row: Row = {"Source": source, "Rate, Hz": 1 / self.period}
        return row | {"Jitter, ms": round(1e3 * self.jitter, 1), "Missed, %": 100 * self.missed}


def check_timing(case: Case) -> tuple[Check, list[Finding]]:
    assumed = _Loop(*(case.robot.assumed[f"control.{field}"] for field in _Loop._fields))
    # A gap splits a file into several logs, and the longest speaks for it.
    logs = {log.name: log for log in sorted(case.robot.logs, key=lambda log: len(log.command_time))}
    loops = {name: loop for name, log in logs.items() if (loop := _measure(log, assumed.period))}
    if not loops:
        return Check(_NAME, lacks=_TOO_SELDOM), []
    real = _Loop(*np.median(list(loops.values()), axis=0).tolist())
    if not case.robot.rig.is_period_stated and assumed.period == case.robot.rig.control_period:
        assumed = assumed._replace(period=real.period)
    rows = [assumed.row("the simulation"), *(loop.row(name) for name, loop in loops.items())]
    phrases, sizes = [], []
    advice = ""
    if abs(real.period / assumed.period - 1) > _PERIOD_TOLERANCE:
        phrases.append(f"runs at {1 / real.period:.3g} Hz instead of {1 / assumed.period:.3g}")
        sizes.append(Discrepancy("control.period", assumed.period, real.period, "s"))
        advice = "If the policy's own loop runs otherwise, record that loop."
    if real.jitter > assumed.jitter + _JITTER_TOLERANCE * real.period:
        phrases.append(f"is up to {1e3 * real.jitter:.2g} ms late")
        sizes.append(Discrepancy("control.jitter", assumed.jitter, real.jitter, "s"))
    if real.missed > 1.5 * assumed.missed + _MISSED_TOLERANCE:
        phrases.append(f"misses {real.missed:.0%} of its deadlines")
        sizes.append(Discrepancy("control.missed", assumed.missed, real.missed, ""))
    if not sizes:
        return Check(_NAME, "The commands come as the simulation assumes.", rows), []
    verdict = f"The loop {', and '.join(phrases)}."
    share = _share(case, assumed.period, loops)
    finding = Finding("control_rate", None, verdict, share, sizes, advice=advice)
    return Check(_NAME, verdict, rows), [finding]


def _updates(log: Log) -> Mask:
    """Tell which commands are new, which they show only by differing from the last."""
    return np.asarray(np.r_[True, np.diff(log.command, axis=0).any(axis=1)])


def _measure(log: Log, assumed_period: float) -> _Loop | None:
    """Estimate the loop's timing from the gaps between new commands, if they show it."""
    updates = _updates(log)
    time, command = log.command_time[updates], log.command[updates]
    gaps = np.diff(time)
    row_gap = float(np.median(np.diff(log.command_time)))
    if len(gaps) < _MIN_UPDATES:
        return None
    reliable = _reliable_gaps(command)
    if row_gap > _ROW_PER_COMMAND * np.median(gaps):
        reliable &= ~_has_repeated_reading(log, time)
    enough_reliable = reliable.sum() >= _MIN_UPDATES
    period = float(np.median(gaps[reliable] if enough_reliable else gaps))
    centered = command - command.mean(axis=0)
    unrelated = np.sum(centered[1:] * centered[:-1]) < _MAX_STEP_CORRELATION * np.sum(centered**2)
    if period > _MIN_STEP_PERIODS * assumed_period and (unrelated or period > _MAX_PERIOD):
        return None  # Step inputs, which a loop of any rate may have sent.
    if not enough_reliable:
        as_assumed = abs(period / assumed_period - 1) < _PERIOD_TOLERANCE
        return _Loop(period, 0.0, 0.0) if as_assumed else None

    gaps = gaps[reliable & (gaps < _PAUSE_PERIODS * period)]
    # Jitter makes gaps shorter as often as longer, and a missed deadline only longer.
    max_lateness = max(0.5 * period, 1.3 * (period - float(np.percentile(gaps, 3))))
    deadlines = np.where(gaps > period + max_lateness, np.maximum(np.rint(gaps / period), 2), 1)
    period = float(gaps.sum() / deadlines.sum())
    variance = float(np.mean((gaps - deadlines * period) ** 2))
    if row_gap < _ROW_PER_COMMAND * period:  # Rows round the commands' times, which is no jitter.
        fraction = period / row_gap % 1
        variance -= fraction * (1 - fraction) * row_gap**2
    # The difference of two delays, each uniform from 0 to the jitter, has a variance of jitter²/6.
    jitter = np.sqrt(6 * max(variance, 0))
    return _Loop(period, float(jitter), float(1 - len(gaps) / deadlines.sum()))


def _reliable_gaps(command: Array) -> Mask:
    """Tell which commands cannot have been held because they were saturated, idle or rounded."""
    held, change = command[:-1], np.abs(np.diff(command, axis=0))
    inside = (held > command.min(axis=0)) & (held < command.max(axis=0)) & (held != 0)
    smallest = np.where(change > 0, change, np.inf).min(axis=0)
    return np.asarray((inside & (change > _MIN_CHANGE * smallest)).any(axis=1))


def _has_repeated_reading(log: Log, time: Array) -> Mask:
    """Tell for each gap whether a reading repeats in it, to which a loop gives the same answer."""
    repeats = [
        signal.time[1:][np.diff(signal.values) == 0] - log.origin
        for channel, signal in log.signals.items()
        if channel.endswith((".position", ".velocity"))
    ]
    # A command follows the reading in its own row, or that in the row before.
    return np.asarray(np.histogram(np.concatenate(repeats), time - 1e-9)[0] > 0)


def _share(case: Case, period: float, names: Container[str]) -> float:
    """Return the error that the simulation's timing would add to replays, which have the log's."""
    simulator, windows = case.simulator, []
    resampled = {
        log: HeldCommands(_resample(log, period), simulator.holds_position)
        for log in case.robot.logs
        if log.name in names
    }
    for window in case.windows:
        steps = np.arange(-simulator.lead_steps, window.steps + 1)
        if commands := resampled.get(window.log):
            command, powered, _ = commands.means(window.start + simulator.time_step * steps)
            window = replace(window, command=command, powered=powered)
        windows.append(window)
    errors = errors_at(case.simulator, windows, case.corrected)
    changes = [error - after for error, after in zip(errors, case.after, strict=True)]
    added = window_squares(changes).sum()
    return float(added / (added + window_squares(case.before).sum() + 1e-30))


def _resample(log: Log, period: float) -> Log:
    """Return the log with its commands as a loop of this period would have sent them."""
    updates, sent = _updates(log), log.command_time
    if updates.sum() < 2:
        return log
    time = np.arange(sent[0], sent[-1] + period, period)
    pause = _PAUSE_PERIODS * np.median(np.diff(sent[updates]))
    age = sent - sent[updates][np.cumsum(updates) - 1]
    kept = updates | (age > pause)  # A command that was meant to hold is not blended into the next.
    powered = log.powered[np.searchsorted(sent, time, side="right") - 1]
    command = interpolate(time, sent[kept], log.command[kept])
    return replace(log, command_time=time, command=command, powered=powered, servo_terms=None)
