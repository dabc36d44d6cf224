"""How a status looks: each range as a bar within its limits, or as plain lines."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from adr.core.errors import listed
from adr.core.estimate import Combination, Estimate
from adr.core.parameters import Parameter, Space
from adr.core.status import Chance, Forecast, ParameterStatus, Status


def progress_line(status: Status, total_steps: int | None = None) -> str:
    parts = [f"{status.episodes:,} episodes"]
    if total_steps:
        share = min(status.steps / total_steps, 1)
        parts.append(f"{status.steps:,} of {total_steps:,} steps ({share:.0%})")
    elif status.steps:
        parts.append(f"{status.steps:,} steps")
    if status.steps_per_second:
        parts.append(f"{status.steps_per_second:,.0f} steps/s")
    if status.success_rate is not None:
        at_center = status.center_success_rate
        aside = "" if at_center is None else f" ({at_center:.0%} at the center)"
        parts.append(f"success {status.success_rate:.0%}{aside}")
    return ", ".join(parts)


def heading_line(status: Status) -> str:
    counts = {"being fitted": status.pending_measurements, "held": status.held_measurements}
    aside = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    noun = "measurement" if status.measurements == 1 else "measurements"
    version = f"ranges version {status.version}{' (frozen)' if status.frozen else ''}"
    return f"{status.experiment}: {version}, {status.measurements} {noun}{aside and f' ({aside})'}"


def conflict_lines(status: Status) -> list[str]:
    return [
        f"Conflict on the {side} side of {name}: the policy fails where the robot was measured."
        for name, side in status.conflicts
    ]


def plain_lines(status: Status, total_steps: int | None = None) -> list[str]:
    width = max(map(len, status.parameters), default=0)
    lines = [f"{heading_line(status)}, {progress_line(status, total_steps)}"]
    for name, each in status.parameters.items():
        low, high, center = (
            number(value, each.limits) for value in (each.low, each.high, each.center)
        )
        estimate = f", estimate {describe(each.estimate, each.limits)}" if each.estimate else ""
        lines.append(f"  {name:<{width}}  {low} to {high}, center {center}{estimate}")
    return (
        lines
        + combination_lines(status.combinations)
        + robot_lines(status)
        + conflict_lines(status)
        + ([forecast_line(status.forecast)] if status.forecast else [])
    )


def panel(status: Status, total_steps: int | None = None) -> Group:
    table = Table(box=None, pad_edge=False, header_style="dim", expand=True, padding=(0, 0, 0, 1))
    table.add_column("parameter", no_wrap=True)
    table.add_column("", justify="right", style="dim", no_wrap=True)
    table.add_column("● center ◆ estimate", ratio=1, no_wrap=True)
    table.add_column("", style="dim", no_wrap=True)
    for heading in ("low", "center", "high"):
        table.add_column(heading, justify="right", no_wrap=True, min_width=7)
    for name, each in status.parameters.items():
        lower, upper = (f"{limit:.4g}" for limit in each.limits)
        values = (number(value, each.limits) for value in (each.low, each.center, each.high))
        table.add_row(Text(name), lower, _Bar(each), upper, *values)
    return Group(
        Text(heading_line(status), style="bold"),
        Text(progress_line(status, total_steps)),
        table,
        *map(Text, robot_lines(status)),
        *(Text(line, style="red") for line in conflict_lines(status)),
        *([Text(forecast_line(status.forecast))] if status.forecast else []),
    )


def show_status(status: Status) -> None:
    console, brief = Console(), replace(status, forecast=None)
    if console.is_terminal:
        console.print(panel(brief))
        print_estimates(status)
    else:
        print("\n".join(plain_lines(brief)))
    if status.forecast:
        known = [n for n, e in status.parameters.items() if e.estimate and e.estimate.identified]
        print("", *forecast_lines(status.forecast, known), sep="\n")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. Only a terminal shows anything."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done: bar.update(task, completed=done)


def print_estimates(status: Status) -> None:
    estimates = {name: each.estimate for name, each in status.parameters.items()}
    print_estimate_lines(estimates, status.space(), status.combinations)


def print_estimate_lines(
    estimates: Mapping[str, Estimate | None],
    space: Space,
    combinations: Sequence[Combination] = (),
    heading: str = "Estimates, with 95% intervals:",
) -> None:
    known = {name: estimate for name, estimate in estimates.items() if estimate is not None}
    if known:
        print(heading)
    for name, estimate in known.items():
        limits = space.parameters[space.index(name)].limits
        print(f"  {name:<{max(map(len, known))}}  {describe(estimate, limits)}")
    print(*combination_lines(combinations), sep="\n", end="\n" * bool(combinations))


def combination_lines(combinations: Sequence[Combination]) -> list[str]:
    lines = [
        f"  {each.formula} = {each.value:.4g} ({each.low:.4g} to {each.high:.4g})"
        for each in combinations
    ]
    heading = "Of some, only a combination is known. A bench value of one part would settle it:"
    return [heading, *lines] if lines else []


def robot_lines(status: Status) -> list[str]:
    lines = []
    for name, robot in status.robots.items():
        if robot.episodes:
            lines.append(
                f"Robot {name} succeeded in {robot.successes} of {robot.episodes} real episodes. "
                f"max_margin is {status.max_margin:.3g}."
            )
        lines += (
            f"Robot {name} changed by {local_time(each.time)}: {each.summary}."
            for each in robot.changes[-1:]
        )
    return lines


def forecast_line(forecast: Forecast) -> str:
    caution = ", a guess without measurements" * _is_guess(forecast)
    return f"Forecast on hardware: {_chance(forecast)}{caution}."


def forecast_lines(forecast: Forecast, known: Sequence[str] = ()) -> list[str]:
    """`known` are the parameters that have been measured by now."""
    lines = [f"Forecast on hardware for the policy of step {forecast.step:,}, with 90% intervals:"]
    chances = {"one attempt": _chance(forecast)}
    chances |= {f"within {each.attempts} attempts": _chance(each) for each in forecast.within}
    lines += (f"  {name:<{max(map(len, chances))}}  {text}" for name, text in chances.items())
    if forecast.simulated:
        rates = " and ".join(f"{rate:.0%} in {name}" for name, rate in forecast.simulated.items())
        lines.append(f"  On robots that the real one may be like, it succeeds {rates}.")
    lines += (f"  It was not tried in {name}: {why}" for name, why in forecast.refusals.items())
    if forecast.real_episodes:
        lines.append(f"  The real outcomes are worth {forecast.real_episodes:.3g} of its episodes.")
    if missed := [name for name in forecast.unmeasured if name in known]:
        lines.append(f"  It predates the estimates of {listed(missed)}. adr evaluate has them.")
    elif _is_guess(forecast):
        lines.append("  Nothing has been measured, so this is a guess over the whole limits.")
    elif forecast.unmeasured:
        lines.append(
            f"  Not measured, and so anywhere in the limits: {listed(forecast.unmeasured)}."
        )
    return lines


def _is_guess(forecast: Forecast) -> bool:
    return not (forecast.measured or forecast.real_episodes)


def _chance(each: Forecast | Chance) -> str:
    """No forecast is certain, and so none is rounded to that."""
    rate = {"100%": "over 99%", "0%": "under 1%"}.get(text := f"{each.success_rate:.0%}", text)
    return f"{rate} ({math.floor(100 * each.low)}% to {math.ceil(100 * each.high)}%)"


def local_time(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return f"{seconds:g} s"


def describe(estimate: Estimate, limits: tuple[float, float]) -> str:
    value, low, high, spread = (
        number(each, limits)
        for each in (estimate.value, estimate.low, estimate.high, estimate.spread)
    )
    return (
        f"{value} ({low} to {high})"
        + (f", spread between robots {spread}" if estimate.spread else "")
        + ("" if estimate.identified else ", not determined by the data")
        + (", at a limit" if estimate.at_limit else "")
    )


def number(value: float, limits: tuple[float, float]) -> str:
    """Four digits, and 0 for what is nothing beside the limits."""
    negligible = limits[0] <= 0 and abs(value) < 1e-4 * (limits[1] - limits[0])
    return "0" if negligible else f"{value:.4g}"


class _Bar:
    def __init__(self, parameter: ParameterStatus) -> None:
        self._parameter = parameter

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        each, width = self._parameter, max(options.max_width, 1)
        axis = Space([Parameter("", each.limits, each.center, each.scale)])

        def cell(value: float) -> int:
            return round(float(axis.to_unit([value])[0]) * (width - 1))

        cells = [("─", "dim")] * width
        for index in range(cell(each.low), cell(each.high) + 1):
            cells[index] = ("━", "cyan")
        cells[cell(each.center)] = ("●", "bold cyan")
        if each.estimate is not None and each.estimate.identified:
            cells[cell(each.estimate.value)] = ("◆", "bold yellow")
        yield Text.assemble(*cells)
