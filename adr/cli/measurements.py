"""`adr measurements`, `accept` and `retract`: what the gate let through, and overruling it."""

from dataclasses import asdict
from typing import Annotated

import typer

import adr
from adr.cli import options
from adr.cli.options import DEFAULT_ADDRESS, Experiment, Server

Id = Annotated[str, typer.Argument(metavar="ID", help="One that adr measurements lists.")]


def measurements(
    server: options.ReadServer = None,
    path: options.ReadDirectory = None,
    robot: Annotated[str | None, typer.Option(metavar="ID", help="Only this robot's.")] = None,
    experiment: Experiment = None,
    as_json: options.Json = False,
) -> None:
    """List the measurements, and why any is held."""
    from adr.cli.run_reader import open_run
    from adr.cli.terminal.status import align, local_time

    with open_run(path, server, experiment) as run:
        entries = run.measurements()
    options.check_name(robot, dict.fromkeys(entry.robot for entry in entries), "robot")
    entries = [entry for entry in entries if robot in (None, entry.robot)]
    if as_json:
        options.print_json({"measurements": list(map(asdict, entries))})
        return
    if not entries:
        print("There are no measurements yet. Send one with adr submit.")
    rows = [(row.id, row.robot, local_time(row.time), row.state, row.summary) for row in entries]
    for entry, line in zip(entries, align(rows, indent=""), strict=True):
        print(line)
        if entry.reason:
            print(f"    {entry.reason}")


def accept(id: Id, server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Let a held measurement count, or undo a retraction."""
    _review(id, server, experiment, accept=True)


def retract(id: Id, server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Make the estimate what it would have been without a measurement."""
    _review(id, server, experiment, accept=False)


def _review(id: str, server: str, experiment: str | None, *, accept: bool) -> None:
    from adr.cli.terminal.status import print_estimates

    with adr.connect(server, experiment=experiment, wait=False) as service:
        receipt = service.accept(id) if accept else service.retract(id)
        if receipt.state == "pending":
            print(f"{id} is still being fitted, and will not count.")
        else:
            print(f"{id} is {receipt.state}. {receipt.reason}".rstrip())
        print_estimates(service.status())
