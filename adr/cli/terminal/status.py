"""Formats a status, with its estimates and its forecast: as a panel of bars, or as plain lines."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from adr.core.errors import join_names
from adr.core.estimate import Combination, Estimate
from adr.core.parameters import Parameter, Space
from adr.core.status import Chance, Forecast, ParameterStatus, Status

_SECONDS_PER_LINE = 5.0
_MAX_TERMS_SHOWN = 6


def print_status(status: Status) -> None:
    console = Console()
    without_forecast = replace(status, forecast=None)
    if console.is_terminal:
        console.print(panel(without_forecast))
        print_estimates(status)
    else:
        print(*plain_lines(without_forecast), sep="\n")
    if status.forecast:
        parameters = status.parameters.items()
        measured = [name for name, row in parameters if row.estimate and row.estimate.identified]
        print("", *forecast_lines(status.forecast, measured), sep="\n")


def print_estimates(status: Status) -> None:
    estimates = {name: parameter.estimate for name, parameter in status.parameters.items()}
    print_estimate_lines(estimates, status.space(), status.combinations)


def print_estimate_lines(
    estimates: Mapping[str, Estimate | None],
    space: Space,
    combinations: Sequence[Combination] = (),
    heading: str = "Estimates, with 95% intervals:",
) -> None:
    rows = [
        (name, format_estimate(estimate, space.parameters[space.index(name)].limits))
        for name, estimate in estimates.items()
        if estimate is not None
    ]
    if rows:
        print(heading, *align(rows), sep="\n")
    if combinations:
        print(*_combination_lines(combinations), sep="\n")


def plain_lines(status: Status, total_steps: int | None = None) -> list[str]:
    rows = []
    for name, parameter in status.parameters.items():
        low, center, high = _range_cells(parameter)
        text = f"{low} to {high}, center {center}"
        if parameter.estimate:
            text += f", estimate {format_estimate(parameter.estimate, parameter.limits)}"
        rows.append((name, text))
    progress = [_heading_line(status), _progress_line(status, total_steps), *_success_lines(status)]
    lines = [", ".join(progress), *align(rows)]
    if status.combinations:
        lines += _combination_lines(status.combinations)
    return lines + [line for line, _ in _notes(status)]


def panel(status: Status, total_steps: int | None = None) -> Group:
    table = Table(box=None, pad_edge=False, header_style="dim", expand=True, padding=(0, 0, 0, 1))
    table.add_column("parameter", no_wrap=True)
    table.add_column("", justify="right", style="dim", no_wrap=True)
    table.add_column("● center ◆ estimate", ratio=1, no_wrap=True)
    table.add_column("", style="dim", no_wrap=True)
    for column in ("low", "center", "high"):
        table.add_column(column, justify="right", no_wrap=True, min_width=7)
    for name, parameter in status.parameters.items():
        lower, upper = (f"{limit:.4g}" for limit in parameter.limits)
        table.add_row(Text(name), lower, _RangeBar(parameter), upper, *_range_cells(parameter))
    heading = Text(_heading_line(status), style="bold")
    notes = [Text(line, style) for line, style in _notes(status)]
    progress = map(Text, [_progress_line(status, total_steps), *_success_lines(status)])
    return Group(heading, *progress, table, *notes)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. A pipe gets a line every few seconds."""
    console = Console(stderr=True)
    last_line = time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)

        def update(done: float) -> None:
            nonlocal last_line
            bar.update(task, completed=done)
            if not console.is_terminal and time.monotonic() > last_line + _SECONDS_PER_LINE:
                print(f"{title}: {done:.0%}", file=sys.stderr, flush=True)
                last_line = time.monotonic()

        yield update


def robot_lines(status: Status) -> Iterator[str]:
    for name, robot in status.robots.items():
        if robot.episodes:
            outcomes = f"succeeded in {robot.successes} of {robot.episodes} real episodes"
            yield f"Robot {name} {outcomes}. max_margin is {status.max_margin:.3g}."
        if robot.changes:
            latest = robot.changes[-1]
            yield f"Robot {name} changed by {local_time(latest.time)}: {latest.summary}."


def forecast_line(forecast: Forecast) -> str:
    caution = ", a guess without measurements" if _is_guess(forecast) else ""
    policy = f" for the policy of step {forecast.step:,}" * bool(forecast.step)
    return f"Forecast on hardware: {_format_chance(forecast)}{policy}{caution}."


def forecast_lines(forecast: Forecast, measured: Sequence[str] = ()) -> list[str]:
    """Return the forecast in full. `measured` names the parameters that are measured by now."""
    lines = [f"Forecast on hardware for the policy of step {forecast.step:,}, with 90% intervals:"]
    rows = [("one attempt", _format_chance(forecast))]
    for chance in forecast.within:
        rows.append((f"within {chance.attempts} attempts", _format_chance(chance)))
    lines += align(rows)
    if forecast.simulated:
        rates = " and ".join(f"{rate:.0%} in {name}" for name, rate in forecast.simulated.items())
        lines.append(f"  On robots that the real one may be like, it succeeds {rates}.")
    lines += (f"  It was not tried in {name}: {why}" for name, why in forecast.refusals.items())
    if forecast.real_episodes:
        lines.append(f"  The real outcomes are worth {forecast.real_episodes:.3g} of its episodes.")
    if missed := [name for name in forecast.unmeasured if name in measured]:
        lines.append(f"  It predates the estimates of {join_names(missed)}. adr evaluate has them.")
    elif _is_guess(forecast):
        lines.append("  Nothing has been measured, so this is a guess over the whole limits.")
    elif unmeasured := forecast.unmeasured:
        lines.append(f"  Not measured, and so anywhere in the limits: {join_names(unmeasured)}.")
    return lines


def align(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """Return a line for each row, with every column but the last padded to its widest cell."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [indent + "  ".join([*map(str.ljust, cells, widths), last]) for *cells, last in rows]


def local_time(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return f"{seconds:g} s"


def format_estimate(estimate: Estimate, limits: tuple[float, float]) -> str:
    numbers = (estimate.value, estimate.low, estimate.high, estimate.spread)
    value, low, high, spread = (format_value(number, limits) for number in numbers)
    if estimate.is_lower_bound:
        return f"at least {low}, taken as {value}"
    return (
        f"{value} ({low} to {high})"
        + (f", spread between robots {spread}" if estimate.spread else "")
        + ("" if estimate.identified else ", not determined by the data")
        + (", at a limit" if estimate.at_limit else "")
    )


def format_value(value: float, limits: tuple[float, float]) -> str:
    """Return four digits, or 0 for what is negligible beside the limits."""
    negligible = limits[0] <= 0 and abs(value) < 1e-4 * (limits[1] - limits[0])
    return "0" if negligible else f"{value:.4g}"


def _heading_line(status: Status) -> str:
    version = f"ranges version {status.version}{' (frozen)' if status.frozen else ''}"
    noun = "measurement" if status.measurements == 1 else "measurements"
    line = f"{status.experiment}: {version}, {status.measurements} {noun}"
    counts = {"being fitted": status.pending_measurements, "held": status.held_measurements}
    aside = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    return f"{line} ({aside})" if aside else line


def _progress_line(status: Status, total_steps: int | None) -> str:
    parts = [f"{status.episodes:,} episodes"]
    if total_steps:
        share = min(status.steps / total_steps, 1)
        parts.append(f"{status.steps:,} of {total_steps:,} steps ({share:.0%})")
    elif status.steps:
        parts.append(f"{status.steps:,} steps")
    if status.steps_per_second:
        parts.append(f"{status.steps_per_second:,.0f} steps/s")
    return ", ".join(parts)


def _success_lines(status: Status) -> list[str]:
    """Return a line with the success rates and their 95% intervals, once there are any."""

    def rate(value: float, low: float | None, high: float | None) -> str:
        return f"{value:.0%}" + ("" if low is None else f" ({low:.0%} to {high:.0%})")

    if status.success_rate is None:
        return []
    # A status saved in format 1 has no interval, and its rate is not of uniform draws alone.
    where = "" if status.success_low is None else " in the ranges"
    parts = [rate(status.success_rate, status.success_low, status.success_high) + where]
    if status.center_success_rate is not None:
        parts.append(f"{status.center_success_rate:.0%} at the center")
    if status.limits_success_rate is not None:
        interval = status.limits_success_low, status.limits_success_high
        parts.append(f"{rate(status.limits_success_rate, *interval)} in the limits")
    return [f"success {', '.join(parts)}"]


def _notes(status: Status) -> Iterator[tuple[str, str]]:
    """Yield the lines below the ranges, each with its style in the panel."""
    for line in robot_lines(status):
        yield line, ""
    for name, side in status.conflicts:
        problem = "the policy fails where the robot was measured"
        yield f"Conflict on the {side} side of {name}: {problem}.", "red"
    if status.forecast:
        yield forecast_line(status.forecast), ""


def _combination_lines(combinations: Sequence[Combination]) -> Iterator[str]:
    short = [known for known in combinations if len(known.names) <= _MAX_TERMS_SHOWN]
    if short:
        yield "Of some, only a combination is known. A bench value of one part would settle it:"
    for known in short:
        yield f"  {known.formula} = {known.value:.4g} ({known.low:.4g} to {known.high:.4g})"
    if long := [known for known in combinations if known not in short]:
        count = len({name for known in long for name in known.names})
        yield f"{count} values are known only in long sums, which --json gives."


def _range_cells(parameter: ParameterStatus) -> list[str]:
    values = (parameter.low, parameter.center, parameter.high)
    return [format_value(value, parameter.limits) for value in values]


def _is_guess(forecast: Forecast) -> bool:
    return not (forecast.measured or forecast.real_episodes)


def _format_chance(chance: Forecast | Chance) -> str:
    rate = f"{chance.success_rate:.0%}"
    rate = {"100%": "over 99%", "0%": "under 1%"}.get(rate, rate)  # No forecast is certain.
    return f"{rate} ({math.floor(100 * chance.low)}% to {math.ceil(100 * chance.high)}%)"


@dataclass
class _RangeBar:
    """A bar that shows a range, its center and its estimate within the limits."""

    parameter: ParameterStatus

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parameter = self.parameter
        width = max(options.max_width, 1)
        axis = Space([Parameter("", parameter.limits, parameter.center, parameter.scale)])

        def cell(value: float) -> int:
            return round(float(axis.to_unit([value])[0]) * (width - 1))

        cells = [("─", "dim")] * width
        for index in range(cell(parameter.low), cell(parameter.high) + 1):
            cells[index] = ("━", "cyan")
        cells[cell(parameter.center)] = ("●", "bold cyan")
        if parameter.estimate is not None and parameter.estimate.identified:
            cells[cell(parameter.estimate.value)] = ("◆", "bold yellow")
        yield Text.assemble(*cells)
