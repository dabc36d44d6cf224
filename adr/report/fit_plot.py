"""The PNG plot of measured motion, beside its replay before and after a fit."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adr.config import Config
from adr.config.channels import position_columns
from adr.core.arrays import Array
from adr.report.plotting import BLUE, ORANGE, Figure, png
from adr.sysid.identification import Trace

_MAX_ROWS, _MAX_EPISODES = 24, 10
_STYLES = {
    "measured": {"color": "black", "lw": 2.2, "alpha": 0.35, "label": "measured"},
    "before": {"color": ORANGE, "lw": 0.8, "label": "before the fit"},
    "after": {"color": BLUE, "lw": 1.0, "label": "after the fit"},
}


def plot_fit(config: Config, traces: Sequence[Trace]) -> bytes:
    """Plot a row for each log and joint. Simulated lines start anew with each window."""
    joints = position_columns(config.require_rig("a plot"))
    logs = dict.fromkeys(trace.log for trace in traces)
    rows = list(itertools.product(logs, enumerate(joints)))[:_MAX_ROWS]
    figure = Figure(figsize=(15, 0.6 + 2 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), 2, squeeze=False, width_ratios=(3, 2))
    for (log, (column, joint)), (motion, error) in zip(rows, panels, strict=True):
        windows = [vars(trace) for trace in _in_turn([each for each in traces if each.log == log])]
        time = _join([window["time"] for window in windows])
        lines = {name: _join([window[name][:, column] for window in windows]) for name in _STYLES}
        errors = {name: lines[name] - lines["measured"] for name in ("before", "after")}
        for axes, drawn in ((motion, lines), (error, errors)):
            for name, line in drawn.items():
                axes.plot(time, line, **_STYLES[name])
            axes.set(ylabel=joint.unit, xlim=(time[0], time[-2] + 1e-3))
        # Neither a model that is far off nor a push may flatten the rest.
        low, high = np.nanmin(lines["measured"]), np.nanmax(lines["measured"])
        motion.set_ylim(low - 0.2 * (high - low) - 1e-3, high + 0.2 * (high - low) + 1e-3)
        limit = 1.5 * np.nanpercentile(np.abs(list(errors.values())), 98) + 1e-4
        error.set_ylim(-limit, limit)
        motion.set_title(f"{log}: {joint.name}", fontsize=10, loc="left", parse_math=False)
        error.set_title("simulated less measured", fontsize=10, loc="left")
    for axes in panels[-1]:
        axes.set_xlabel("seconds")
    return png(figure)


def _in_turn(traces: Sequence[Trace]) -> Iterator[Trace]:
    """Lay the first episodes end to end, since each has its own clock."""
    shift, end, episodes = 0.0, -np.inf, 1
    for trace in traces:
        if trace.time[0] + shift < end:
            shift, episodes = end - trace.time[0], episodes + 1
        if episodes > _MAX_EPISODES:
            return
        end = trace.time[-1] + shift
        yield replace(trace, time=trace.time + shift)


def _join(pieces: Sequence[Array]) -> Array:
    """Concatenate the pieces with a NaN after each, which breaks the line."""
    return np.concatenate([np.r_[piece, np.nan] for piece in pieces])
