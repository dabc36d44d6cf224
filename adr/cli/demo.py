"""`adr demo`: the whole loop, against a stand-in robot."""

import contextlib
import os
import shlex
import shutil
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli.options import Json, LogFormat, Real, parse_value, print_json
from adr.cli.service_options import RATE_LIMIT
from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.core.status import Status
    from adr.robot.visit import VisitReport
    from adr.store import RunDirectory

_INTERRUPTED = 130
_VISIT_FIELDS = ("success_rate", "successes", "episodes", "policy_steps")


def demo(
    real: Real = None,
    path: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="A new run directory. [default: runs/demo-TIME]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train, measure a stand-in robot with hidden values, recenter on it, and train on."""
    from adr.cli.terminal.foreground import StopRequest, following
    from adr.cli.terminal.log_format import logging_as

    stop, started = StopRequest(), time.monotonic()
    os.environ.setdefault("NPROC", "1")  # XLA's threads would only fight the sampler.
    from adr.config import parse_config, with_fixed_values
    from adr.service.demo import EXAMPLE, TASK, Demo
    from adr.service.grpc.authorization import AccessPolicy
    from adr.service.service import ServerOptions, open_service
    from adr.store import RunDirectory

    config = parse_config(f"task: {TASK}", Path(TASK))
    given = dict(parse_value(text, "--real") for text in real) if real else EXAMPLE
    model = config.require_simulation("the demo").model
    fixed = with_fixed_values(model, given).fixed
    hidden = {name: value for name, value in fixed.items() if value != model.fixed.get(name)}
    directory = RunDirectory(path or Path(time.strftime("runs/demo-%Y%m%d-%H%M%S")))
    if directory.database.exists():
        raise InputError(f"{directory.path}: holds a run, and the demo starts anew. Name another.")
    ports = ServerOptions("127.0.0.1:0", AccessPolicy(), False, RATE_LIMIT, None)
    with (
        contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout),
        logging_as(LogFormat.text),
        open_service(config, directory, ports) as service,
    ):
        story = Demo(
            service, given, started, lambda line: print(line, flush=True), lambda: stop.made
        )
        with following(service, LogFormat.text):
            story.run()
        if len(story.visits) < 2:
            print(f"Stopped. What was trained is saved in {directory.path}.")
            raise typer.Exit(_INTERRUPTED)
        status, (before, after) = service.controller.status(), story.visits
        picture = _draw(directory, hidden, before, after)
    if not as_json:
        _tell(status, hidden, before, after)
        print(f"\nThe ranges over time: {picture}")
        print(f"Open them in MLflow: {_command()} ui {shlex.quote(str(directory.path))}")
        return
    estimates = {name: each["estimate"] for name, each in asdict(status)["parameters"].items()}
    print_json(
        {
            "before": {name: getattr(before, name) for name in _VISIT_FIELDS},
            "after": {name: getattr(after, name) for name in _VISIT_FIELDS},
            "parameters": {n: {"real": v, "estimate": estimates.get(n)} for n, v in hidden.items()},
            "forecast": status.forecast and asdict(status.forecast),
            "directory": str(directory.path),
        }
    )


def _draw(
    directory: "RunDirectory",
    hidden: Mapping[str, float],
    before: "VisitReport",
    after: "VisitReport",
) -> Path:
    from adr.core.files import write_output
    from adr.report.range_plots import SAMPLES_DRAWN, ranges_picture
    from adr.store import Store

    caption = (
        f"Success on the stand-in robot: {before.success_rate:.0%} before it was measured, "
        f"and {after.success_rate:.0%} at the end"
    )
    with contextlib.closing(Store.existing(directory.database)) as store:
        content = ranges_picture(
            store.overview(SAMPLES_DRAWN), store.measurements(), hidden, caption
        )
    write_output(path := directory.path / "demo.png", content)
    return path


def _tell(
    status: "Status", hidden: Mapping[str, float], before: "VisitReport", after: "VisitReport"
) -> None:
    from adr.cli.terminal.status import describe, forecast_line

    width = max(map(len, hidden))
    print(f"\n{'':<{width}}  {'hidden':<8}  estimate (95% interval)")
    for name, value in hidden.items():
        each = status.parameters.get(name)
        found = describe(each.estimate, each.limits) if each and each.estimate else "not measured"
        print(f"{name:<{width}}  {value:<8.4g}  {found}")
    print("The estimates also absorb effects that the config lacks, such as the motor's lag.")
    print(
        f"\nSuccess on the robot: {before.success_rate:.0%} before it was measured, "
        f"{after.success_rate:.0%} after, in {after.episodes} episodes each."
    )
    if status.forecast:
        print(forecast_line(status.forecast))


def _command() -> str:
    """`make demo` runs it from an environment that is not on the path."""
    own = Path(sys.executable).with_name("adr")
    return "adr" if shutil.which("adr") or not own.exists() else shlex.quote(str(own))
