"""`adr status`: the ranges, the estimates and the progress."""

from dataclasses import asdict
from typing import Annotated

import typer

from adr.cli.options import Experiment, Json, ReadDirectory, ReadServer, check_name, print_json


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
    from adr.cli.run_reader import open_run
    from adr.cli.terminal.performance import overview_lines, table_lines
    from adr.cli.terminal.status import local_time, print_estimate_lines, print_status

    with open_run(path, server, experiment) as run:
        snapshot = run.status()
    for name in parameter or ():
        snapshot.space().index(name)  # Refuses an unknown name.
    check_name(robot, snapshot.robots, "robot")
    if as_json:
        print_json(asdict(snapshot))
    elif robot is not None:
        summary = snapshot.robots[robot]
        print(f"Robot {robot}. Measurements: {summary.measurements}.", end=" ")
        print(f"Real episodes: {summary.episodes}, of which {summary.successes} succeeded.")
        print_estimate_lines(summary.estimates, snapshot.space())
        for change in summary.changes:
            print(f"Changed by {local_time(change.time)} ({change.measurement}): {change.summary}.")
    elif parameter:
        tables = ("\n".join(table_lines(name, snapshot.parameters[name])) for name in parameter)
        print(*tables, sep="\n\n")
    else:
        print_status(snapshot)
        print("\nSuccess from low to high, and why each edge stays where it is:")
        print(*overview_lines(snapshot), sep="\n")
