"""`adr measurements`, `accept` and `retract`: what the gate let through, and overruling it."""

from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer

from adr.cli.options import (
    DEFAULT_ADDRESS,
    Experiment,
    Json,
    ReadDirectory,
    ReadServer,
    Server,
    check_one_source,
    check_robot,
    print_json,
)

Id = Annotated[str, typer.Argument(metavar="ID", help="One that adr measurements lists.")]


def measurements(
    server: ReadServer = None,
    path: ReadDirectory = None,
    robot: Annotated[str | None, typer.Option(metavar="ID", help="Only this robot's.")] = None,
    experiment: Experiment = None,
    as_json: Json = False,
) -> None:
    """List the measurements, and why any is held."""
    from adr.cli.terminal.status import local_time

    check_one_source(path, server, experiment)
    if path is None:
        from adr.client.connection import connect

        with connect(server or DEFAULT_ADDRESS, experiment=experiment) as service:
            listed = service.measurements()
    else:
        from adr.store import RunDirectory, Store

        with closing(Store.existing(RunDirectory(path).database)) as store:
            listed = [entry.listing() for entry in store.measurements()]
    check_robot(robot, dict.fromkeys(each.robot for each in listed))
    if robot is not None:
        listed = [each for each in listed if each.robot == robot]

    if as_json:
        print_json({"measurements": list(map(asdict, listed))})
        return
    if not listed:
        print("There are no measurements yet. Send one with adr submit.")
    rows = [(each.id, each.robot, local_time(each.time), each.state) for each in listed]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for each, row in zip(listed, rows, strict=True):
        print(*map(str.ljust, row, widths), each.summary, sep="  ")
        if each.reason:
            print(f"    {each.reason}")


def accept(id: Id, server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Let a held measurement count, or undo a retraction."""
    _review(id, server, experiment, accept=True)


def retract(id: Id, server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Make the estimate what it would have been without a measurement."""
    _review(id, server, experiment, accept=False)


def _review(id: str, server: str, experiment: str | None, *, accept: bool) -> None:
    from adr.cli.terminal.status import print_estimates
    from adr.client.connection import connect

    with connect(server, experiment=experiment) as service:
        receipt = service.accept(id) if accept else service.retract(id)
        if receipt.state == "pending":
            print(f"{id} is still being fitted, and will not count.")
        else:
            print(f"{id} is {receipt.state}. {receipt.reason}".rstrip())
        print_estimates(service.status())
