"""`adr robot`: a stand-in for hardware, which visits a service as a real robot would."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from adr.cli import options
from adr.cli.options import ConfigSource, Experiment, Json, Real, Server, parse_value, print_json
from adr.core.errors import InputError


def robot(
    source: ConfigSource,
    server: Server = options.DEFAULT_ADDRESS,
    real: Real = None,
    name: Annotated[
        str, typer.Option("--robot", metavar="ID", help="The name that it reports under.")
    ] = "stand-in",
    episodes: Annotated[
        int, typer.Option(min=0, metavar="N", help="How often it tries the policy.")
    ] = 20,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Of its log; 0 for none. [default: 30]")
    ] = None,
    excitation: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Log these commands of adr excite, not a sweep."),
    ] = None,
    rollouts: Annotated[
        bool,
        typer.Option("--rollouts", help="Log its episodes, not a sweep, as a walker does anyway."),
    ] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="For its starts and its noise.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once the log is applied (0) or held (3).")
    ] = False,
    experiment: Experiment = None,
    as_json: Json = False,
) -> None:
    """Stand in for hardware: try the policy in MuJoCo, record a log, and report both."""
    from adr.robot.visit import visit

    if excitation is not None and seconds is not None:
        raise InputError("--excitation has its own length, so it cannot go with --seconds.")
    if rollouts and (excitation is not None or seconds is not None or not episodes):
        raise InputError(
            "--rollouts needs --episodes, and takes neither --seconds nor --excitation."
        )
    if episodes == 0 and seconds == 0:
        raise InputError("--episodes 0 with --seconds 0 leaves the robot nothing to do.")
    report = visit(
        source,
        server,
        hidden_values=dict(parse_value(text, "--real") for text in real or ()),
        robot=name,
        episodes=episodes,
        seconds=seconds,
        excitation=excitation,
        rollouts=rollouts,
        seed=seed,
        wait=wait,
        experiment=experiment,
    )
    log = report.log
    if as_json:
        print_json(asdict(report))
    else:
        if episodes:
            steps = report.policy_steps
            learned = f", which has learned from {steps:,} steps," if steps else ""
            print(f"The policy{learned} succeeded in {report.successes} of {episodes} episodes.")
        if log:
            ending = f": {log.reason}" if log.reason else "."
            print(f"Its log {log.id} is {log.state}{ending}")
    if log and log.state == "held":
        raise typer.Exit(options.HELD)
