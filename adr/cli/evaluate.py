"""`adr evaluate`: how often a run's policy succeeds."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from adr.cli.options import Json, RunDirectoryArgument, parse_value, print_json
from adr.core.errors import InputError

_BAR = 30


def evaluate(
    path: RunDirectoryArgument,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=V", help="Use this value instead of the center. Repeatable."),
    ] = None,
    engine: Annotated[
        Literal["pybullet", "mujoco"], typer.Option(help="Training uses pybullet.")
    ] = "pybullet",
    renderer: Annotated[
        Literal["pybullet", "mujoco"],
        typer.Option(help="What draws the frames of a task's camera."),
    ] = "pybullet",
    episodes: Annotated[int, typer.Option(min=1, metavar="N", help="Episodes to run.")] = 256,
    sweep: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also score along this parameter's limits.")
    ] = None,
    animation: Annotated[
        Path | None, typer.Option(metavar="FILE.gif", help="Save the first episode.")
    ] = None,
    forecast: Annotated[
        bool | None,
        typer.Option(
            "--forecast/--no-forecast", help="Forecast success on hardware. [default: without --at]"
        ),
    ] = None,
    attempts: Annotated[
        list[int] | None,
        typer.Option(min=1, max=10**6, metavar="K", help="Forecast it within K. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a run's policy, with every parameter at its center, and forecast it on hardware."""
    from adr.cli.terminal.status import forecast_lines
    from adr.core.files import write_output
    from adr.rl.evaluation import Evaluation
    from adr.store import RunDirectory

    if animation is not None and animation.suffix.lower() != ".gif":
        raise InputError(f"--animation {animation}: it is saved as a GIF. Name it FILE.gif.")
    values = dict(parse_value(text, "--at") for text in at or ())
    directory = RunDirectory(path)
    status = directory.read_status()
    policy = directory.trained_policy()
    evaluation = Evaluation(
        directory.config_with_actuator(), policy, status, values, engine, renderer
    )
    finite = {name: None if each == math.inf else each for name, each in evaluation.values.items()}
    document: dict[str, Any] = {"engine": engine, "values": finite}
    # What can be refused comes first.
    if animation is not None:
        write_output(animation, evaluation.animation())
    if sweep is not None:
        scores = dict(evaluation.sweep(sweep, episodes))
        points = [{"value": value, **asdict(score)} for value, score in scores.items()]
        document["sweep"] = {"name": sweep, "points": points}
    score = evaluation.score(episodes)
    wanted = bool(attempts or not at) if forecast is None else forecast
    expected = evaluation.forecast(directory.measurements(), attempts or ()) if wanted else None
    if as_json:
        print_json(asdict(score) | document | {"forecast": expected and asdict(expected)})
        return
    print(
        f"Success {score.success_rate:.1%} in {score.episodes} episodes "
        f"(95% interval {score.low:.1%} to {score.high:.1%}) in {engine}, at:"
    )
    for name, value in evaluation.values.items():
        print(f"  {name:<{max(map(len, evaluation.values))}}  {value:.4g}")
    if sweep is not None:
        print(f"Along {sweep}:")
        for value, each in scores.items():
            bar, interval = (
                "#" * round(_BAR * each.success_rate),
                f"{each.low:.1%} to {each.high:.1%}",
            )
            print(f"  {value:>10.4g}  {bar:.<{_BAR}} {each.success_rate:6.1%} ({interval})")
    if expected is not None:
        print(*forecast_lines(expected), sep="\n")
    if animation is not None:
        print(f"Saved the first episode as {animation}.")
