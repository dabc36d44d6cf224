"""Makes a log's signals into motion: one clock, unwrapped angles, and no gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, suggest
from adr.logs.log import Log, LoggedJoint, Signal

_MIN_SAMPLES = 10
_LONGEST_PERIOD = 0.2
_GAP_PERIODS, _MIN_GAP = 6, 0.06
_TURN = 2 * np.pi


def align(
    log: Log, joints: Sequence[LoggedJoint], control: str, settings: Sequence[str] = ()
) -> list[Log]:
    """Return the log's stretches between gaps, in which nobody knows what the robot was told."""
    driven = [joint for joint in joints if not joint.passive]
    needed = [f"{j.name}.command" for j in driven] + [f"{j.name}.position" for j in joints]
    require(log, needed)
    measured = [log.signals[f"{joint.name}.position"] for joint in joints]
    for signal in measured:
        check_sampling(log, signal)
    told = [log.signals[f"{joint.name}.command"] for joint in driven]
    switches = [log.signals.get(f"{joint.name}.enabled") for joint in joints]
    time = _shared_time(log, measured, told)
    changes = [each.time for each in (*told, *switches) if each is not None]
    command_time = np.unique(np.concatenate([time[:1], *changes]))

    position = np.empty((len(time), len(joints)))
    command, powered = np.zeros((2, len(command_time), len(joints)))
    for column, (joint, signal, switch) in enumerate(zip(joints, measured, switches, strict=True)):
        values = _unwrapped(signal.values) if joint.revolute else signal.values
        position[:, column] = np.interp(time, signal.time, values)
        if not joint.passive:
            command[:, column] = log.signals[f"{joint.name}.command"].held_at(command_time)
            powered[:, column] = 1 if switch is None else switch.held_at(command_time) != 0
        if control == "position" and (values != signal.values).any():
            lead = command[:, column] - np.interp(command_time, signal.time, values)
            command[:, column] -= _TURN * np.rint(lead / _TURN)

    given = {name: _constant(log, name) for name in settings if name in log.signals}
    segments = [rows for rows in _between_gaps(time, measured) if len(rows) >= _MIN_SAMPLES]
    stretches = [
        replace(
            log,
            segment=segment,
            origin=float(time[0]),
            time=time[rows] - time[0],
            position=position[rows],
            command_time=command_time - time[0],
            command=command,
            powered=powered,
            settings=given,
        )
        for segment, rows in enumerate(segments)
    ]
    if not stretches:
        raise InputError(f"{log.name}: no {_MIN_SAMPLES} samples follow each other without a gap.")
    return stretches


def require(log: Log, channels: Sequence[str]) -> None:
    if missing := [channel for channel in channels if channel not in log.signals]:
        raise InputError(
            f"{log.name}: no column with values for {', '.join(missing)}. "
            f"{suggest(missing[0], log.headers, 'Columns')} "
            f"To use another header, pass --column HEADER={missing[0]}."
        )


def check_sampling(log: Log, signal: Signal) -> None:
    if (count := len(signal.time)) < _MIN_SAMPLES:
        raise InputError(f"{log.name}: {count} samples are too few; a log needs {_MIN_SAMPLES}.")
    if (period := float(np.median(np.diff(signal.time)))) > _LONGEST_PERIOD:
        raise InputError(
            f"{log.name}: samples are {period:g} s apart, and a log needs at least "
            f"{1 / _LONGEST_PERIOD:g} a second. If time is not in seconds, say so in its header, "
            'as in "time (ms)", or with --column "HEADER=time [ms]".'
        )


def _shared_time(log: Log, measured: Sequence[Signal], told: Sequence[Signal]) -> Array:
    """Return the first joint's sample times, from when every channel has begun."""
    time = measured[0].time
    first = max(each.time[0] for each in (*measured, *told))
    last = min(each.time[-1] for each in measured)
    silent = any(len(each.time) > 1 and each.time[-1] < time[0] for each in told)
    if silent or len(time := time[(first <= time) & (time <= last)]) < _MIN_SAMPLES:
        commands, positions = (
            f"{signals[0].time[0]:.13g} to {signals[0].time[-1]:.13g} s"
            for signals in (told or measured, measured)
        )
        raise InputError(
            f"{log.name}: the commands run from {commands} and the positions from {positions}. "
            "They must be on one clock."
        )
    return time


def _unwrapped(angles: Array) -> Array:
    """Angles that span more than a turn were never wrapped, and their jumps must stay visible."""
    return np.unwrap(angles) if np.ptp(angles) <= 1.001 * _TURN else angles


def _between_gaps(time: Array, measured: Sequence[Signal]) -> list[Indices]:
    """Return the rows of each stretch in which every joint is sampled steadily."""
    breaks = np.zeros(len(time), dtype=bool)
    for signal in measured:
        periods = np.diff(signal.time)
        gaps = np.r_[periods > max(_GAP_PERIODS * float(np.median(periods)), _MIN_GAP), False]
        breaks |= gaps[np.searchsorted(signal.time, time, side="right") - 1]
    return np.split(np.arange(len(time)), np.flatnonzero(breaks[:-1]) + 1)


def _constant(log: Log, name: str) -> float:
    signal = log.signals[name]
    for row in np.flatnonzero(signal.values != signal.values[0])[:1]:
        raise InputError(
            f"{log.name}: {name} changes {signal.time[row] - signal.time[0]:g} s into the log. "
            "Save each setting in a file of its own."
        )
    return float(signal.values[0])
