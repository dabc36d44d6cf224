"""Pictures of a run: the ranges as bands over time, and success along each parameter."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adr.core.status import ParameterStatus, Performance, Status
from adr.estimation.fleet import estimate_from
from adr.report.plotting import BLUE, GRAY, ORANGE, RED, Axes, Figure, png
from adr.store import Sample, StoredMeasurement

SAMPLES_DRAWN = 400
_MAX_PANELS = 60
_MAX_MARKS = 200
_RANGE, _ESTIMATE, _TROUBLE, _RETURN = BLUE, ORANGE, RED, GRAY


def ranges_picture(
    samples: Sequence[Sample],
    measurements: Sequence[StoredMeasurement],
    hidden: Mapping[str, float] | None = None,
    caption: str = "",
) -> bytes:
    latest = samples[-1].status
    marks = _marks(latest, measurements[-_MAX_MARKS:])
    figure, panels = _grid(latest)
    for name, axes in panels.items():
        known = [each for each in samples if name in each.status.parameters]
        steps, history = (
            [each.step for each in known],
            [each.status.parameters[name] for each in known],
        )
        low, center, high = np.array([(each.low, each.center, each.high) for each in history]).T
        axes.fill_between(
            steps, low, high, step="post", color=_RANGE, alpha=0.25, lw=0, label="range"
        )
        axes.step(steps, center, where="post", color=_RANGE, label="center")
        estimates = np.array(
            [
                (each.estimate.low, each.estimate.value, each.estimate.high)
                if each.estimate and each.estimate.identified
                else (math.nan,) * 3
                for each in history
            ]
        ).T
        if not np.isnan(estimates).all():
            axes.fill_between(
                steps, estimates[0], estimates[2], step="post", color=_ESTIMATE, alpha=0.3, lw=0
            )
            axes.step(
                steps, estimates[1], "--", where="post", color=_ESTIMATE, label="estimate, 95%"
            )
        if marks[name]:
            axes.plot(
                *np.transpose(marks[name]), "x", color="black", clip_on=False, label="measurement"
            )
        if hidden is not None:
            axes.axhline(hidden[name], color=_TROUBLE, lw=1, label="hidden value")
        for limit in history[-1].limits:
            axes.axhline(limit, color="gray", linestyle=":", label="limits")
        axes.set(
            yscale=history[-1].scale, xlabel="environment steps" if latest.steps else "episodes"
        )
    if caption:
        figure.supxlabel(caption, fontweight="bold")
    return png(figure)


def performance_picture(status: Status) -> bytes:
    figure, panels = _grid(status)
    for name, axes in panels.items():
        parameter = status.parameters[name]
        edges = [side.performance for side in parameter.sides.values()]
        _plot_success(axes, parameter.bins, fmt="o-", label="success, 95% interval, episodes")
        _plot_success(axes, edges, fmt="D", markerfacecolor="white", label="at the edge")
        if parameter.estimate and parameter.estimate.identified:
            axes.axvline(
                parameter.estimate.value, color=_ESTIMATE, linestyle="--", label="estimate"
            )
        axes.set(xscale=parameter.scale, ylim=(-0.12, 1.05), yticks=[0, 0.5, 1], ylabel="success")
        if returns := [each for each in parameter.bins if each.mean_return is not None]:
            twin = axes.twinx()
            mean, low, high = np.array(
                [(each.mean_return, each.return_low, each.return_high) for each in returns]
            ).T
            twin.plot(_middles(returns), mean, color=_RETURN, lw=1, label="return, 95% interval")
            twin.fill_between(_middles(returns), low, high, color=_RETURN, alpha=0.15, lw=0)
            twin.set_ylabel("return", color=_RETURN)
    return png(figure)


def _plot_success(axes: Axes, groups: Sequence[Performance], **style: Any) -> None:
    if groups := [each for each in groups if each.episodes]:
        rate, low, high = np.array(
            [(each.success_rate, each.success_low, each.success_high) for each in groups]
        ).T
        errors = np.abs([rate - low, high - rate])
        axes.errorbar(_middles(groups), rate, errors, color=_RANGE, markersize=4, lw=1, **style)
        for middle, each in zip(_middles(groups), groups, strict=True):
            axes.text(middle, -0.09, str(each.episodes), ha="center", fontsize=6, color=_RANGE)


def _middles(groups: Sequence[Performance]) -> list[float]:
    return [(each.low + each.high) / 2 for each in groups]


def _marks(
    status: Status, measurements: Sequence[StoredMeasurement]
) -> Mapping[str, list[tuple[int, float]]]:
    """Return the step and the value of each measurement, for what it determines by itself."""
    space = status.space()
    marks: dict[str, list[tuple[int, float]]] = {name: [] for name in space.names}
    for each in measurements:
        if each.evidence is not None and each.step is not None and each.state == "applied":
            for name, estimate in estimate_from(space, each.evidence).estimates(space).items():
                if estimate and estimate.identified:
                    marks[name].append((each.step, estimate.value))
    return marks


def _grid(status: Status) -> tuple[Figure, dict[str, Axes]]:
    names = list(status.parameters)[:_MAX_PANELS]
    columns = 2 if len(names) == 4 else min(max(len(names), 1), 3)
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(max(4.4 * columns, 8), 2.7 * rows + 0.5), layout="constrained")
    panels = {
        name: figure.add_subplot(rows, columns, index + 1) for index, name in enumerate(names)
    }
    for name, axes in panels.items():
        _title(axes, name, status.parameters[name])
    return figure, panels


def _title(axes: Axes, name: str, parameter: ParameterStatus) -> None:
    notes = [
        f"conflict on the {side} side" for side, each in parameter.sides.items() if each.conflict
    ]
    color = _TROUBLE if notes else "black"
    notes += ["no effect seen"] * parameter.no_effect
    axes.set_title(", ".join([name, *notes]), fontsize=10, color=color, parse_math=False)
