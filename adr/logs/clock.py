"""Repairs the timestamps of one column: those that jitter backward, and those that are coarse."""

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError

_MAX_JITTER_PERIODS, _ALWAYS_JITTER_SECONDS = 0.9, 0.004
_BURST_STEP, _MIN_PAUSE, _MAX_PAUSE = 0.0002, 0.004, 0.1  # seconds
_MAX_BURST_SHARE = 0.05
_MIN_BUNCHED, _MIN_BUNCHED_SHARE = 10, 0.1
_HARMFUL_BUNCHED_SHARE = 0.4
_GAP_TICKS = 2.5
_SMOOTHED_TICKS = 10  # On either side
_MAX_UNEVENNESS = 1.5  # In sample periods


def first_step_back(time: Array) -> int | None:
    """Return the first sample whose time goes back by more than jitter explains."""
    steps = np.diff(time)
    period = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    tolerance = max(_MAX_JITTER_PERIODS * period, _ALWAYS_JITTER_SECONDS)
    back = np.flatnonzero(np.maximum.accumulate(time) - time > tolerance)
    return int(back[0]) if len(back) else None


def spread_coarse_times(time: Array, values: Array) -> tuple[Array, float | None]:
    """Space samples evenly if their clock ticks less often than they come. Also return its tick.

    With only the last sample of each tick, every command would seem to come a tick early.
    """
    steps = np.diff(time)
    if len(steps) < _MIN_BUNCHED:
        return time, None
    bunched = steps == 0
    # Samples that are stamped on arrival may come in bursts, with stamps that are nearly equal.
    pauses = steps[steps > _BURST_STEP]
    if len(pauses) >= _MIN_BUNCHED and _MIN_PAUSE < np.median(pauses) < _MAX_PAUSE:
        # A fast log that stalls now and then has such steps too, but they make up its time.
        in_bursts = steps <= _BURST_STEP
        bunched = in_bursts if steps[in_bursts].sum() < _MAX_BURST_SHARE * steps.sum() else bunched
    is_coarse = bunched.sum() >= _MIN_BUNCHED and bunched.mean() > _MIN_BUNCHED_SHARE
    if not is_coarse or not np.diff(values)[bunched].any():
        return time, None
    tick = float(np.median(steps[~bunched])) if not bunched.all() else 0.0
    parts = np.split(np.arange(len(time)), np.flatnonzero(steps > _GAP_TICKS * tick) + 1)
    period = tick * (1 - bunched.mean())
    spread = [
        _evenly(time[rows], np.flatnonzero(~bunched[rows[:-1]]) + 1, period) for rows in parts
    ]
    even_parts = [part for part in spread if part is not None]
    if tick and len(even_parts) == len(parts) < len(time) / _MIN_BUNCHED:
        even = np.concatenate(even_parts)
        if (np.diff(even) > 0).all():
            return even, tick
    if bunched.mean() < _HARMFUL_BUNCHED_SHARE:
        return time, None
    size = f"of {tick:.3g} s is" if tick else "is"
    raise InputError(
        f"the timestamps' resolution {size} too coarse: {bunched.mean():.0%} of the samples share "
        "theirs with the one before, and do not come evenly enough to tell their times from "
        "their order. Log the time with more digits, or from a finer clock."
    )


def _evenly(time: Array, ticks: Indices, period: float) -> Array | None:
    """Time the rows from those at which the clock has ticked. None if they come unevenly."""
    rows = np.arange(len(time))
    if len(ticks) < 3:
        return np.asarray(time[0] + period * rows)
    slope, intercept = np.polyfit(ticks, time[ticks] - time[0], 1)
    deviation = time[ticks] - time[0] - (intercept + slope * ticks)
    # The rate may wander, so the line is bent by the moving average of what it leaves.
    kernel = np.ones(2 * _SMOOTHED_TICKS + 1)
    sums, counts = (
        np.convolve(terms, kernel)[_SMOOTHED_TICKS:-_SMOOTHED_TICKS]
        for terms in (deviation, np.ones(len(ticks)))
    )
    drift = sums / counts
    if (
        np.abs(deviation - drift).max()
        > _MAX_UNEVENNESS * slope + 0.1 * slope * np.diff(ticks).mean()
    ):
        return None
    even: Array = time[0] + intercept + slope * rows + np.interp(rows, ticks, drift)
    return even
