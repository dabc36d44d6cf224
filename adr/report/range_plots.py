"""The PNG plots of a run: its ranges as bands over time, and its success along each parameter."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adr.core.status import Performance, Status
from adr.estimation.fleet import estimate_from
from adr.report.plotting import BLUE, GRAY, ORANGE, RED, Axes, Figure, png
from adr.report.run_charts import range_history, step_label
from adr.store import Sample, StoredMeasurement

SAMPLES_DRAWN = 400
_MAX_PANELS = 60
_MAX_MARKS = 200


def plot_ranges(
    samples: Sequence[Sample],
    measurements: Sequence[StoredMeasurement],
    hidden: Mapping[str, float] | None = None,
    caption: str = "",
) -> bytes:
    """Plot each range and estimate over time. `hidden` has a stand-in robot's true values."""
    latest = samples[-1].status
    marks = _measurement_marks(latest, measurements[-_MAX_MARKS:])
    figure, panels = _grid(latest)
    for name, axes in panels.items():
        steps, low, center, high, lower, estimate, upper = range_history(samples, name)
        axes.fill_between(
            steps, low, high, step="post", color=BLUE, alpha=0.25, lw=0, label="range"
        )
        axes.step(steps, center, where="post", color=BLUE, label="center")
        if not np.isnan(estimate).all():
            axes.fill_between(steps, lower, upper, step="post", color=ORANGE, alpha=0.3, lw=0)
            axes.step(steps, estimate, "--", where="post", color=ORANGE, label="estimate, 95%")
        if marks[name]:
            x, y = np.transpose(marks[name])
            axes.plot(x, y, "x", color="black", clip_on=False, label="measurement")
        if hidden and name in hidden:
            axes.axhline(hidden[name], color=RED, lw=1, label="hidden value")
        for limit in latest.parameters[name].limits:
            axes.axhline(limit, color="gray", linestyle=":", label="limits")
        axes.set(yscale=latest.parameters[name].scale, xlabel=step_label(latest))
    if caption:
        figure.supxlabel(caption, fontweight="bold")
    return png(figure)


def plot_performance(status: Status) -> bytes:
    """Plot the success and the return of recent episodes along each parameter."""
    figure, panels = _grid(status)
    for name, axes in panels.items():
        parameter = status.parameters[name]
        edges = [side.performance for side in parameter.sides.values()]
        _plot_success(axes, parameter.bins, fmt="o-", label="success, 95% interval, episodes")
        _plot_success(axes, edges, fmt="D", markerfacecolor="white", label="at the edge")
        if parameter.estimate and parameter.estimate.identified:
            axes.axvline(parameter.estimate.value, color=ORANGE, linestyle="--", label="estimate")
        axes.set(xscale=parameter.scale, ylim=(-0.12, 1.05), yticks=[0, 0.5, 1], ylabel="success")
        if bins := [group for group in parameter.bins if group.mean_return is not None]:
            returns = [(group.mean_return, group.return_low, group.return_high) for group in bins]
            mean, low, high = np.array(returns).T
            twin = axes.twinx()
            twin.plot(_middles(bins), mean, color=GRAY, lw=1, label="return, 95% interval")
            twin.fill_between(_middles(bins), low, high, color=GRAY, alpha=0.15, lw=0)
            twin.set_ylabel("return", color=GRAY)
    return png(figure)


def _plot_success(axes: Axes, groups: Sequence[Performance], **style: Any) -> None:
    if groups := [group for group in groups if group.episodes]:
        rates = [(group.success_rate, group.success_low, group.success_high) for group in groups]
        rate, low, high = np.array(rates).T
        errors = np.abs([rate - low, high - rate])
        axes.errorbar(_middles(groups), rate, errors, color=BLUE, markersize=4, lw=1, **style)
        for middle, group in zip(_middles(groups), groups, strict=True):
            axes.text(middle, -0.09, str(group.episodes), ha="center", fontsize=6, color=BLUE)


def _middles(groups: Sequence[Performance]) -> list[float]:
    return [(group.low + group.high) / 2 for group in groups]


def _measurement_marks(
    status: Status, measurements: Sequence[StoredMeasurement]
) -> Mapping[str, list[tuple[int, float]]]:
    """Return the step and the value of each measurement, for what it determines by itself."""
    space = status.space()
    marks = defaultdict(list)
    for entry in measurements:
        if entry.evidence is not None and entry.step is not None and entry.state == "applied":
            for name, estimate in estimate_from(space, entry.evidence).estimates(space).items():
                if estimate and estimate.identified:
                    marks[name].append((entry.step, estimate.value))
    return marks


def _grid(status: Status) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure with a titled panel for each parameter."""
    names = list(status.parameters)[:_MAX_PANELS]
    columns = 2 if len(names) == 4 else min(max(len(names), 1), 3)
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(max(4.4 * columns, 8), 2.7 * rows + 0.5), layout="constrained")
    panels = {}
    for number, name in enumerate(names, 1):
        sides = status.parameters[name].sides
        notes = [f"conflict on the {side} side" for side in sides if sides[side].conflict]
        color = RED if notes else "black"
        if status.parameters[name].no_effect:
            notes.append("no effect seen")
        panels[name] = figure.add_subplot(rows, columns, number)
        panels[name].set_title(
            ", ".join([name, *notes]), fontsize=10, color=color, parse_math=False
        )
    return figure, panels
