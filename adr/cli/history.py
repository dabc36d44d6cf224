"""`adr history`: every change of the ranges, with its cause and evidence."""

from typing import Annotated

import typer

from adr.cli.options import Experiment, Json, ReadDirectory, ReadServer, check_name, print_json

_FIELDS = ("version", "time", "episodes", "cause")


def history(
    server: ReadServer = None,
    path: ReadDirectory = None,
    parameter: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the versions that changed this range.")
    ] = None,
    after: Annotated[int, typer.Option(min=0, metavar="VERSION", help="Only later versions.")] = 0,
    experiment: Experiment = None,
    as_json: Json = False,
) -> None:
    """List each change of the ranges, with its cause and evidence."""
    from adr.cli.run_reader import open_run
    from adr.cli.terminal.status import local_time

    with open_run(path, server, experiment) as run:
        # One more than is shown, to tell what the first of them changed.
        versions = list(run.history(max(after - 1, 0)))
    if parameter is not None and versions:
        names = dict.fromkeys(name for ranges in versions for name in ranges)
        check_name(parameter, names, "parameter")
        values = [ranges.get(parameter) for ranges in versions]
        changes = zip(versions, values, [None, *values], strict=False)
        versions = [ranges for ranges, now, before in changes if now != before]
    versions = [ranges for ranges in versions if ranges.version > after]

    if as_json:
        entries = [
            {field: getattr(ranges, field) for field in _FIELDS}
            | {"parameters": {name: vars(ranges[name]) for name in ranges}}
            for ranges in versions
        ]
        print_json({"versions": entries})
        return
    for ranges in versions:
        time = local_time(ranges.time)
        print(f"Version {ranges.version}, {time}, after {ranges.episodes:,} episodes")
        lines = ranges.cause.splitlines()
        for line in [line for line in lines if f" {parameter} " in line] or lines:
            print(f"  {line}")
