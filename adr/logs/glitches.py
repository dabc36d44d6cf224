"""Leaves out the samples that no joint produced: sentinel values, dropouts and spikes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from adr.core.arrays import Array, Mask, true_runs
from adr.logs.log import MIN_GAP_SECONDS, Log, Signal
from adr.logs.mapping import ATTITUDE, BASE_POSITION, Channels, Source

_TURN = 2 * np.pi
# A sentinel is a driver's word for "none": one of a few values, far beyond all others.
MAX_SENTINELS, _SENTINEL_RATIO, _MIN_SENTINEL = 4, 20, 99
_MAX_SENTINEL_SHARE = 0.2  # Unless it is also beyond any physical value:
_UNPHYSICAL = 1e6
IMPOSSIBLE = 1e12  # A value beyond this is left out, whatever the others are.
# A jump is a step that dwarfs those around it, and is more than a share of the whole travel.
_JUMP_RATIO, _MIN_JUMP_SHARE = 8, 0.01
_MAX_COUNT = 0.025  # The coarsest step of an encoder, in rad or m
_BLOCK = 16
_MAX_SPIKE_SAMPLES = 3
_DROPOUT_RATIO, _NEIGHBORS = 4, 2
_MANY_DROPOUTS = 5


def without_glitches(log: Log, channels: Channels) -> Log:
    signals, counts = dict(log.signals), log.left_out.copy()

    def leave_out(channel: str, rows: Mask, what: str) -> None:
        if rows.any():
            signals[channel] = Signal(signals[channel].time[~rows], signals[channel].values[~rows])
            counts[channel, what] += int(rows.sum())

    blind = []  # Periods without a command, that are too long for the one before to stand in
    for channel, signal in log.signals.items():
        if channels.units[channel] is None:
            continue
        for value in _sentinels(signal.values, source := log.source(channel)):
            rows = signals[channel].values == value
            if channel.endswith(".command"):
                spans = np.append(signals[channel].time, np.inf)[true_runs(rows)]
                blind += spans[np.diff(spans)[:, 0] > MIN_GAP_SECONDS].tolist()
            leave_out(channel, rows, f"the sentinel value {source.as_logged(value):.10g}")
    lost = [*_times_at_zero(signals, ATTITUDE), *_times_at_zero(signals, BASE_POSITION)]
    for channel in (channel for channel in ATTITUDE + BASE_POSITION if channel in signals):
        leave_out(channel, np.isin(signals[channel].time, lost), "poses that read 0")
    for channel in [channel for channel in signals if channel.endswith(".position")]:
        wraps = channels.units[channel] == "rad"
        source = log.source(channel)
        for value in _dropout_values(signals[channel].values, wraps, source.target.offset):
            rows = _dropouts(signals[channel].values, value, wraps)
            leave_out(channel, rows, f"dropouts that read {source.as_logged(value):.10g}")
        leave_out(channel, _spikes(signals[channel].values, wraps), "isolated glitches")
        if blind:
            starts, ends = np.sort(blind, axis=0).T
            time = signals[channel].time
            rows = np.searchsorted(starts, time, "right") > np.searchsorted(ends, time, "right")
            leave_out(channel, rows, "samples without a command")
    return replace(log, signals=signals, left_out=counts)


def _times_at_zero(signals: Mapping[str, Signal], vector: Sequence[str]) -> Array:
    """Return when all of a vector reads 0, as a tracker's does that has lost its markers."""
    if not all(channel in signals for channel in vector):
        return np.empty(0)
    zeros = (signals[channel].time[signals[channel].values == 0] for channel in vector)
    return reduce(np.intersect1d, zeros)


def _sentinels(values: Array, source: Source) -> list[float]:
    if not len(values) or np.abs(source.as_logged(values)).max() < _MIN_SENTINEL - 0.5:
        return []
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-np.abs(distinct))
    sizes, logged = np.abs(distinct[order]), np.abs(source.as_logged(distinct[order])).round(3)
    count = int((sizes > IMPOSSIBLE).sum())
    for first in range(count + 1, min(count + MAX_SENTINELS + 1, len(sizes))):
        is_rare = counts[order[:first]].sum() < _MAX_SENTINEL_SHARE * len(values)
        # A pulse has a round size or rises from zero, and the peak of an impact has any digits.
        size = logged[first - 1]
        is_code = size % 10 != 0 if size % 1 == 0 else set(f"{size:g}") == {"9", "."}
        is_pulse = not is_code or len(sizes) - first <= 2
        looks_so = size >= _MIN_SENTINEL and is_rare and not is_pulse
        is_apart = sizes[first - 1] >= _SENTINEL_RATIO * sizes[first]
        if is_apart and (looks_so or sizes[first - 1] >= _UNPHYSICAL):
            count = first
    sentinels: list[float] = distinct[order[:count]].tolist()
    return sentinels


def _steps(values: Array, wraps: bool) -> Array:
    steps = np.diff(values)
    if wraps and len(steps) and np.ptp(values) <= 1.001 * _TURN:
        steps = (steps + np.pi) % _TURN - np.pi
    return steps


def _least_jump(values: Array, sizes: Array) -> float:
    """Return the size below which a step may be noise, or an encoder's count."""
    travel = np.ptp(np.percentile(values, [1, 99]))
    count = min(sizes[sizes > 0].min(initial=np.inf), _MAX_COUNT)
    return float(max(_JUMP_RATIO * np.median(sizes), 2 * count, _MIN_JUMP_SHARE * travel))


def _jumps(values: Array, steps: Array) -> Mask:
    if len(steps) < _BLOCK:
        return np.zeros(len(steps), bool)
    sizes = np.abs(steps)
    blocks = np.pad(sizes, (0, -len(sizes) % _BLOCK), "reflect").reshape(-1, _BLOCK)
    medians = np.pad(np.median(blocks, axis=1), 1)
    usual = np.max([medians[:-2], medians[1:-1], medians[2:]], axis=0).repeat(_BLOCK)
    jumps: Mask = sizes > np.maximum(_JUMP_RATIO * usual[: len(sizes)], _least_jump(values, sizes))
    return jumps


def _spikes(values: Array, wraps: bool) -> Mask:
    """Find the short runs of samples that a jump leads to, and the opposite jump back from."""
    steps = _steps(values, wraps)
    jumps, spikes = _jumps(values, steps), np.zeros(len(values), bool)
    for length in range(1, _MAX_SPIKE_SAMPLES + 1):
        there, back = steps[:-length], steps[length:]
        gap = (there + back + np.pi) % _TURN - np.pi if wraps else there + back
        returns = np.abs(gap) < np.minimum(np.abs(there), np.abs(back)) / 2
        starts = np.flatnonzero(jumps[:-length] & jumps[length:] & returns)
        # The good samples between two spikes look like one too.
        for start in starts.tolist():
            if not (spikes[start] or spikes[start + length + 1]):
                spikes[start + 1 : start + length + 1] = True
    # At either end of a log a spike has only one jump, which must dwarf all the motion between.
    sizes = np.abs(steps) * ~(spikes[:-1] | spikes[1:])
    lone = jumps & (sizes > 2 * sizes[_MAX_SPIKE_SAMPLES:-_MAX_SPIKE_SAMPLES].max(initial=0))
    for flags, from_end in ((spikes, lone), (spikes[::-1], lone[::-1])):
        flags[: np.flatnonzero(from_end[:_MAX_SPIKE_SAMPLES]).max(initial=-1) + 1] = True
    return spikes


def _dropout_values(values: Array, wraps: bool, zero: float) -> list[float]:
    """Return the file's zero, and any value that jumps lead to and from again and again."""
    rows = np.flatnonzero(_jumps(values, _steps(values, wraps)))
    ends, counts = np.unique(values[np.r_[rows, rows + 1]], return_counts=True)
    repeated = ends[(counts >= 4) & (counts > 0.7 * len(rows))]
    return list(dict.fromkeys([zero, *repeated.tolist()]))


def _dropouts(values: Array, value: float, wraps: bool) -> Mask:
    """Find the runs of one value that the joint cannot have moved to or from so suddenly."""
    is_value, dropouts = values == value, np.zeros(len(values), bool)
    if not is_value.any() or (~is_value).sum() < _BLOCK:
        return dropouts
    others = values[~is_value]
    sizes = np.pad(np.abs(_steps(values, wraps)), 1)  # Each sample's, from the one before
    real_sizes = np.pad(sizes[1:-1] * ~(is_value[:-1] | is_value[1:]), _NEIGHBORS + 1)
    runs = true_runs(is_value)
    nearby = real_sizes[runs[..., None] + np.arange(2 * _NEIGHBORS + 1)].max(axis=(1, 2))
    least = np.maximum(_DROPOUT_RATIO * nearby, _least_jump(others, sizes[1:-1]))
    is_sudden = sizes[runs].max(axis=1) > least
    if np.mean(np.diff(others) == 0) > 0.5:  # A joint that mostly rests may do so at this value.
        is_sudden &= np.diff(runs)[:, 0] <= _MAX_SPIKE_SAMPLES
    if is_sudden.sum() >= _MANY_DROPOUTS:  # Then those near the joint's true place are too.
        is_sudden |= np.diff(runs)[:, 0] <= _MAX_SPIKE_SAMPLES
    dropouts[is_value] = is_sudden.repeat(np.diff(runs)[:, 0])
    return dropouts & bool(dropouts.mean() < 0.5)  # Or the rest is what does not belong.
