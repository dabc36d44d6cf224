"""`adr submit`: sends a measurement to a service."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

import adr
from adr.cli import options
from adr.core.errors import InputError


def submit(
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="[LOG]...", help="Logs, fitted together.")
    ] = None,
    server: options.Server = options.DEFAULT_ADDRESS,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=V", help="A measured value, in SI units.")
    ] = None,
    stderr: Annotated[
        float | None, typer.Option(metavar="S", help="The standard error of --value.")
    ] = None,
    successes: Annotated[
        int | None, typer.Option(metavar="K", help="How many of --episodes succeeded.")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Episodes of the policy on the real robot.")
    ] = None,
    policy_steps: Annotated[
        int, typer.Option(metavar="N", help="The steps of an earlier policy that ran --episodes.")
    ] = 0,
    robot: Annotated[str, typer.Option(metavar="ID", help="Which robot was measured.")] = "default",
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once it is applied (exit 0) or held (exit 3).")
    ] = False,
    columns: options.Columns = None,
    id: Annotated[
        str | None,
        typer.Option(
            "--id", metavar="ID", help="One id counts once. [default: from the robot and content]"
        ),
    ] = None,
    experiment: options.Experiment = None,
    as_json: options.Json = False,
) -> None:
    """Send logs, a measured value or real outcomes to a running service."""
    from adr.cli.terminal.status import print_estimates, robot_lines
    from adr.core.measurements import Value, content_id

    has_outcomes = successes is not None or episodes is not None
    if sum([bool(logs), bool(value), has_outcomes]) != 1:
        raise InputError(
            "give either logs, or --value NAME=V with --stderr S, "
            "or --successes K with --episodes N."
        )
    if columns and not logs:
        raise InputError("--column goes with logs.")
    if policy_steps and episodes is None:
        raise InputError("--policy-steps goes with --episodes.")
    if stderr is not None and not value:
        raise InputError("--stderr goes with --value. A fit works out its own errors.")
    with adr.connect(server, experiment=experiment, wait=False) as service:
        if logs:
            mapping = options.parse_columns(columns)
            receipt = service.submit_logs(logs, columns=mapping, robot=robot, id=id)
        elif value:
            if len(value) > 1 or stderr is None:
                raise InputError("give one --value, with its standard error as --stderr S.")
            name, number = options.parse_value(value[0], "--value")
            # From the content, so that repeating a command that timed out is always safe.
            id = id or content_id(Value(name, number, stderr), robot)
            receipt = service.submit_value(name, number, stderr, robot=robot, id=id)
        elif successes is None or episodes is None:
            raise InputError("give both --successes K and --episodes N.")
        else:
            receipt = service.submit_outcomes(
                successes, episodes, policy_steps=policy_steps, robot=robot, id=id
            )
        duplicate = receipt.duplicate
        if not as_json and duplicate:
            print("The service has this already, and counts it once. A new reading needs an --id.")
        if wait and receipt.state == "pending":
            if not as_json:
                print(f"Stored as {receipt.id}. Fitting...", flush=True)
            receipt = service.wait(receipt.id)
        status = service.status()

    if as_json:
        parameters = asdict(status)["parameters"]
        options.print_json(asdict(receipt) | {"duplicate": duplicate, "parameters": parameters})
    elif receipt.state == "pending":
        hint = "The fit runs in the background; adr status shows its result."
        print(f"Stored as {receipt.id}. {hint}")
    elif receipt.state == "held":
        print(f"Held {receipt.id}, which moves nothing: {receipt.reason}")
        print(f"If it is right nonetheless: adr accept {shlex.quote(receipt.id)}")
    else:
        print(f"{receipt.state.capitalize()} {receipt.id}.")
        print_estimates(status)
        for line in robot_lines(replace(status, robots={robot: status.robots[robot]})):
            print(line)
    options.print_notes(receipt.notes)
    if wait and receipt.state == "held":
        raise typer.Exit(options.HELD)
