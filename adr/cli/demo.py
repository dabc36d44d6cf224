"""`adr demo`: the whole loop, against a stand-in robot."""

import contextlib
import shlex
import shutil
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli.options import Json, Real, parse_value, print_json

if TYPE_CHECKING:
    from adr.service.demo import DemoReport

_INTERRUPTED = 130
_VISIT_FIELDS = ("success_rate", "successes", "episodes", "policy_steps")


def demo(
    task: Annotated[
        str, typer.Option(metavar="NAME", help="pendulum, or locomotion, which takes far longer.")
    ] = "pendulum",
    real: Real = None,
    path: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="A new run directory. [default: runs/demo-TIME]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train, measure a stand-in robot with hidden values, recenter on it, and train on."""
    from adr.cli.terminal.foreground import Terminal

    terminal = Terminal()
    terminal.catch_stop_signals()  # Before the slow imports.
    started = time.monotonic()
    from adr.service.demo import run_demo

    values = dict(parse_value(text, "--real") for text in real or ())
    path = path or Path(time.strftime("runs/demo-%Y%m%d-%H%M%S"))
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        report = run_demo(path, task, values, terminal, started)
    if report is None:
        raise typer.Exit(_INTERRUPTED)
    if not as_json:
        _print_report(report, path)
        return
    status = asdict(report.status)
    estimates = {name: parameter["estimate"] for name, parameter in status["parameters"].items()}
    document = {
        "before": {name: getattr(report.before, name) for name in _VISIT_FIELDS},
        "after": {name: getattr(report.after, name) for name in _VISIT_FIELDS},
        "parameters": {
            name: {"real": value, "estimate": estimates.get(name)}
            for name, value in report.hidden_values.items()
        },
        "forecast": status["forecast"],
        "directory": str(path),
    }
    print_json(document)


def _print_report(report: "DemoReport", path: Path) -> None:
    from adr.cli.terminal.status import align, forecast_line, format_estimate

    rows = [("", "hidden    estimate (95% interval)")]
    for name, value in report.hidden_values.items():
        estimate = "not measured"
        if (parameter := report.status.parameters.get(name)) and parameter.estimate:
            estimate = format_estimate(parameter.estimate, parameter.limits)
        rows.append((name, f"{value:<8.4g}  {estimate}"))
    print("", *align(rows, indent=""), sep="\n")
    print(
        f"\nSuccess on the robot: {report.before.success_rate:.0%} before it was measured, "
        f"{report.after.success_rate:.0%} after, in {report.after.episodes} episodes each."
    )
    if report.status.forecast:
        print(forecast_line(report.status.forecast))
    print(f"\nThe ranges over time: {report.picture}")
    if report.film:
        print(f"One episode before and after: {report.film}")
    # `make demo` runs it from an environment that is not on the path.
    script = Path(sys.executable).with_name("adr")
    program = "adr" if shutil.which("adr") or not script.exists() else str(script)
    print(f"Open them in MLflow: {shlex.join([program, 'ui', str(path)])}")
