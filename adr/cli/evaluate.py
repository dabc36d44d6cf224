"""`adr evaluate`: how often a run's policy succeeds."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from adr.cli.options import Json, parse_value, print_json
from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.config import Config
    from adr.estimation.ledger import Ledger
    from adr.policy.network import Network

_BAR_WIDTH = 30


def evaluate(
    path: Annotated[
        Path,
        typer.Argument(metavar="DIR|CONFIG", help="A run directory, or a config with a policy."),
    ],
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=V", help="Use this value instead of the center. Repeatable."),
    ] = None,
    engine: Annotated[
        Literal["pybullet", "mujoco"] | None, typer.Option(help="[default: the one it trained in]")
    ] = None,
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

    if animation is not None and animation.suffix.lower() != ".gif":
        raise InputError(f"--animation {animation}: it is saved as a GIF. Name it FILE.gif.")
    overrides = dict(parse_value(text, "--at") for text in at or ())
    config, policy, centers, ledger, step = _read_source(path)
    engine = engine or config.require_rig("an evaluation").engine
    evaluation = Evaluation(config, policy, centers, overrides, engine, renderer)
    values = evaluation.values
    json_values = {name: None if value == math.inf else value for name, value in values.items()}
    document: dict[str, Any] = {"engine": engine, "values": json_values}
    # What can be refused comes first.
    if animation is not None:
        from adr.rl.animation import render_gif

        write_output(animation, render_gif(evaluation))
    if sweep is not None:
        scores = dict(evaluation.sweep(sweep, episodes))
        points = [{"value": value, **asdict(score)} for value, score in scores.items()]
        document["sweep"] = {"name": sweep, "points": points}
    score = evaluation.score(episodes)
    if forecast is None:
        forecast = bool(attempts or not at)
    expected = None
    if forecast:
        expected = evaluation.forecast(ledger, step, attempts)
    if as_json:
        print_json(asdict(score) | document | {"forecast": expected and asdict(expected)})
        return
    print(
        f"Success {score.success_rate:.1%} in {score.episodes} episodes "
        f"(95% interval {score.low:.1%} to {score.high:.1%}) in {engine}, at:"
    )
    for name, value in values.items():
        print(f"  {name:<{max(map(len, values))}}  {value:.4g}")
    if config.custom_names:
        print(f"Not simulated: {', '.join(config.custom_names)}.")
    if sweep is not None:
        print(f"Along {sweep}:")
        for value, point in scores.items():
            bar = ("#" * round(_BAR_WIDTH * point.success_rate)).ljust(_BAR_WIDTH, ".")
            interval = f"{point.low:.1%} to {point.high:.1%}"
            print(f"  {value:>10.4g}  {bar} {point.success_rate:6.1%} ({interval})")
    if expected is not None:
        print(*forecast_lines(expected), sep="\n")
    if animation is not None:
        print(f"Saved the first episode as {animation}.")


def _read_source(path: Path) -> "tuple[Config, Network, dict[str, float], Ledger, int]":
    """Return the config, the policy, the centers, the measurements and the step of training."""
    from adr.config import load_config
    from adr.estimation.ledger import Ledger
    from adr.store import RunDirectory

    if path.is_file():
        config = load_config(path)
        if config.policy is None:
            raise InputError(f"{path}: has no policy section. Add one, or name a run directory.")
        space = config.space
        return config, config.policy.load(), space.named(space.nominal), Ledger(space, []), 0
    run = RunDirectory(path)
    status, config = run.read_status(), run.config_with_actuator()
    centers = {name: parameter.center for name, parameter in status.parameters.items()}
    ledger = Ledger(config.space, run.measurements())
    return config, run.policy(config), centers, ledger, status.steps
