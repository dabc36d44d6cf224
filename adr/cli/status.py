"""`adr status`: the ranges, the estimates and the progress."""

from dataclasses import asdict
from typing import Annotated

import typer

from adr.cli.options import (
    DEFAULT_ADDRESS,
    Experiment,
    Json,
    ReadDirectory,
    ReadServer,
    check_one_source,
    check_robot,
    print_json,
)


def status(
    server: ReadServer = None,
    path: ReadDirectory = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show success and return in bins along it. Repeatable."),
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="ID", help="Show one robot's estimates and changes.")
    ] = None,
    experiment: Experiment = None,
    as_json: Json = False,
) -> None:
    """Show the ranges, why they are there, and how the policy does."""
    from adr.cli.terminal.performance import overview_lines, table_lines
    from adr.cli.terminal.status import local_time, print_estimate_lines, show_status

    check_one_source(path, server, experiment)
    if path is None:
        from adr.client.connection import connect

        with connect(server or DEFAULT_ADDRESS, experiment=experiment) as service:
            snapshot = service.status()
    else:
        from adr.store import RunDirectory

        snapshot = RunDirectory(path).read_status()
    for name in parameter or ():
        snapshot.space().index(name)
    check_robot(robot, snapshot.robots)
    if as_json:
        print_json(asdict(snapshot))
    elif robot is not None:
        own = snapshot.robots[robot]
        print(f"Robot {robot}. Measurements: {own.measurements}.", end=" ")
        print(f"Real episodes: {own.episodes}, of which {own.successes} succeeded.")
        print_estimate_lines(own.estimates, snapshot.space())
        for each in own.changes:
            print(f"Changed by {local_time(each.time)} ({each.measurement}): {each.summary}.")
    elif parameter:
        print(
            "\n\n".join(
                "\n".join(table_lines(name, snapshot.parameters[name])) for name in parameter
            )
        )
    else:
        show_status(snapshot)
        print("\nSuccess from low to high, and why each edge stays where it is:")
        print(*overview_lines(snapshot), sep="\n")
