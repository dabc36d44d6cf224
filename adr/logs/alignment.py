"""Aligns a log's positions and commands: one clock, unwrapped angles, and no gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, join_names, suggest
from adr.core.measurements import SERVO_TERMS
from adr.logs.log import MIN_GAP_SECONDS, Log, LoggedJoint, Signal
from adr.logs.mapping import ACCELEROMETER, ATTITUDE, BASE_POSITION, GYRO

MIN_SAMPLES = 10
_MIN_PERIOD, _MAX_PERIOD = 1.5e-5, 0.2
_MIN_GAP_PERIODS = 6
_TURN = 2 * np.pi


def align(
    log: Log, joints: Sequence[LoggedJoint], control: str, settings: Sequence[str] = ()
) -> list[Log]:
    """Return an aligned log for each segment between gaps, in which the commands are unknown.

    `settings` names the parameters that the log may give a constant value for.
    """
    log = _with_followers(log, joints)
    command_channels = [f"{joint.name}.command" for joint in joints if not joint.passive]
    position_channels = [f"{joint.name}.position" for joint in joints]
    base_channels = log.base_channels if joints else ATTITUDE + BASE_POSITION
    require_channels(log, command_channels + position_channels + base_channels)
    commands = [log.signals[channel] for channel in command_channels]
    positions = [log.signals[channel] for channel in position_channels]
    switches = [log.signals.get(f"{joint.name}.enabled") for joint in joints]
    imu = [
        vector[0] for vector in (GYRO, ACCELEROMETER) if base_channels and log.has_vector(vector)
    ]
    poses = positions + [log.signals[channel] for channel in base_channels + imu]
    for signal in poses:
        check_sampling(log, signal)
    time = _shared_time(log, poses, commands)
    terms = [log.signals.get(f"{joint.name}.{term}") for term in SERVO_TERMS for joint in joints]
    changes = [signal.time for signal in (*commands, *switches, *terms) if signal is not None]
    command_time = np.unique(np.concatenate([time[:1], *changes]))

    position = np.empty((len(time), len(joints)))
    command = np.zeros((len(command_time), len(joints)))
    powered = np.zeros_like(command)
    for column, (joint, signal, switch) in enumerate(zip(joints, positions, switches, strict=True)):
        # Angles that span more than a turn were never wrapped, and their jumps must stay visible.
        wraps = joint.revolute and np.ptp(signal.values) <= 1.001 * _TURN
        values = np.unwrap(signal.values) if wraps else signal.values
        position[:, column] = np.interp(time, signal.time, values)
        if not joint.passive:
            command[:, column] = log.signals[f"{joint.name}.command"].held_at(command_time)
            powered[:, column] = 1 if switch is None else switch.held_at(command_time) != 0
        if control == "position" and (values != signal.values).any():
            # The targets were wrapped too, so each goes to the turn that the joint is in.
            error = command[:, column] - np.interp(command_time, signal.time, values)
            command[:, column] -= _TURN * np.rint(error / _TURN)

    whole = replace(
        log,
        origin=float(time[0]),
        time=time - time[0],
        position=position,
        command_time=command_time - time[0],
        command=command,
        powered=powered,
        servo_terms=_held_terms(log, terms, command_time) if any(terms) else None,
        settings={name: _constant(log, name) for name in settings if name in log.signals},
    )
    segments = [rows for rows in _split_at_gaps(time, poses) if len(rows) >= MIN_SAMPLES]
    if not segments:
        raise InputError(f"{log.name}: no {MIN_SAMPLES} samples follow each other without a gap.")
    return [replace(whole.crop(rows), segment=index) for index, rows in enumerate(segments)]


def require_channels(log: Log, channels: Sequence[str]) -> None:
    if missing := [channel for channel in channels if channel not in log.signals]:
        if empty := [channel for channel in missing if channel in log.empty]:
            raise InputError(f'{log.name}: the column "{log.empty[empty[0]]}" is empty.')
        joint, _, quantity = missing[0].rpartition(".")
        is_vector = joint and sum(name.endswith(f".{quantity}") for name in missing) > 1
        is_vector = is_vector or any(header.endswith(".0") for header in log.headers)
        whole = f", or for a vector of all joints HEADER=*.{quantity}" if is_vector else ""
        raise InputError(
            f"{log.name}: no column with values for {join_names(missing)}. "
            f"{suggest(missing[0], log.headers, 'Columns')} "
            f"To use another header, pass --column HEADER={missing[0]}{whole}."
        )


def check_sampling(log: Log, signal: Signal) -> None:
    if (count := len(signal.time)) < MIN_SAMPLES:
        raise InputError(f"{log.name}: {count} samples are too few; a log needs {MIN_SAMPLES}.")
    if (period := float(np.median(np.diff(signal.time)))) < _MIN_PERIOD:
        raise InputError(
            f"{log.name}: samples are {period:.3g} s apart, so its clock cannot be in seconds. "
            'Give a factor to them, as for days with --column "HEADER=time * 86400".'
        )
    if period > _MAX_PERIOD:
        raise InputError(
            f"{log.name}: samples are {period:g} s apart, and a log needs at least "
            f"{1 / _MAX_PERIOD:g} a second. If time is not in seconds, say so in its header, "
            'as in "time (ms)", or with --column "HEADER=time [ms]".'
        )


def _with_followers(log: Log, joints: Sequence[LoggedJoint]) -> Log:
    """Work out the positions of the mimic joints that have no channel."""
    derived = {}
    for joint in joints:
        leader, factor, offset = joint.mimic or ("", 1, 0)
        if signal := log.signals.get(f"{leader}.position"):
            derived[f"{joint.name}.position"] = Signal(signal.time, factor * signal.values + offset)
    return replace(log, signals={**derived, **log.signals})


def _held_terms(log: Log, terms: Sequence[Signal | None], time: Array) -> Array:
    idle = np.repeat(list(SERVO_TERMS.values()), len(terms) // len(SERVO_TERMS))
    held = np.tile(idle, (len(time), 1))
    for column, signal in enumerate(terms):
        if signal is not None:
            held[:, column] = signal.held_at(time)
    if (held[:, np.isnan(idle)] < 0).any():
        raise InputError(f"{log.name}: a servo's kp or kd is negative. Check the columns.")
    return held


def _shared_time(log: Log, positions: Sequence[Signal], commands: Sequence[Signal]) -> Array:
    """Return the first joint's sample times, from when every channel has begun."""
    time = positions[0].time
    first = max(signal.time[0] for signal in (*positions, *commands))
    last = min(signal.time[-1] for signal in positions)
    shared: Array = time[(first <= time) & (time <= last)]
    ended_early = any(len(signal.time) > 1 and signal.time[-1] < time[0] for signal in commands)
    if ended_early or len(shared) < MIN_SAMPLES:
        sent = commands[0].time if commands else time
        raise InputError(
            f"{log.name}: the commands run from {sent[0]:.13g} to {sent[-1]:.13g} s and the "
            f"positions from {time[0]:.13g} to {time[-1]:.13g} s. They must be on one clock."
        )
    return shared


def _split_at_gaps(time: Array, positions: Sequence[Signal]) -> list[Indices]:
    """Return the rows of each segment in which every joint is sampled steadily."""
    before_gap = np.zeros(len(time), dtype=bool)
    for signal in positions:
        periods = np.diff(signal.time)
        min_gap = max(_MIN_GAP_PERIODS * float(np.median(periods)), MIN_GAP_SECONDS)
        gaps = np.r_[periods > min_gap, False]
        before_gap |= gaps[np.searchsorted(signal.time, time, side="right") - 1]
    return np.split(np.arange(len(time)), np.flatnonzero(before_gap[:-1]) + 1)


def _constant(log: Log, channel: str) -> float:
    signal = log.signals[channel]
    changes = signal.time[signal.values != signal.values[0]]
    if len(changes):
        raise InputError(
            f"{log.name}: {channel} changes {changes[0] - signal.time[0]:g} s into the log. "
            "Save each setting in a file of its own, or a servo's gains as JOINT.kp and JOINT.kd."
        )
    return float(signal.values[0])
