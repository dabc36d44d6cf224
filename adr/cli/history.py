"""`adr history`: every change of the ranges, with its cause and evidence."""

from contextlib import closing
from typing import Annotated

import typer

from adr.cli.options import (
    DEFAULT_ADDRESS,
    Experiment,
    Json,
    ReadDirectory,
    ReadServer,
    check_one_source,
    print_json,
)
from adr.core.errors import InputError, suggest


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
    from adr.cli.terminal.status import local_time

    check_one_source(path, server, experiment)
    # One more than is shown, to tell what the first of them changed.
    start = max(after - 1, 0)
    if path is None:
        from adr.client.connection import connect

        with connect(server or DEFAULT_ADDRESS, experiment=experiment) as service:
            versions = list(service.history(start))
    else:
        from adr.store import RunDirectory, Store

        with closing(Store.existing(RunDirectory(path).database)) as store:
            versions = store.versions(start, most=-1)
    if parameter is not None:
        names = dict.fromkeys(name for each in versions for name in each)
        if versions and parameter not in names:
            raise InputError(
                f'no parameter "{parameter}". {suggest(parameter, names, "Parameters")}'
            )
        ranges = [each.get(parameter) for each in versions]
        versions = [
            each
            for each, now, before in zip(versions, ranges, [None, *ranges], strict=False)
            if now != before
        ]
    versions = [each for each in versions if each.version > after]

    if as_json:
        fields = ("version", "time", "episodes", "cause")
        entries = [
            {field: getattr(each, field) for field in fields}
            | {"parameters": {name: vars(each[name]) for name in each}}
            for each in versions
        ]
        print_json({"versions": entries})
        return
    for each in versions:
        print(f"Version {each.version}, {local_time(each.time)}, after {each.episodes:,} episodes")
        lines = each.cause.splitlines()
        for line in [line for line in lines if f" {parameter} " in line] or lines:
            print(f"  {line}")
