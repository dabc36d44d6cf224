"""`adr history`: every change of the ranges, with its cause and evidence."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli.options import Experiment, Json, ReadDirectory, ReadServer, check_name

if TYPE_CHECKING:  # NumPy is slow to import.
    from adr.core.parameters import Ranges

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

    with open_run(path, server, experiment) as run:
        if parameter is None:
            versions = run.history(after)
        else:
            # One more than is shown, to tell what the first of them changed.
            changes = _changes_of(parameter, run.history(max(after - 1, 0)))
            versions = (ranges for ranges in changes if ranges.version > after)
        if as_json:
            _print_json(versions)
        else:
            _print_text(versions, parameter)


def _changes_of(parameter: str, versions: Iterable["Ranges"]) -> Iterator["Ranges"]:
    names: dict[str, None] = {}
    before = None
    for ranges in versions:
        names.update(dict.fromkeys(ranges))
        now = ranges.get(parameter)
        if now != before:
            yield ranges
        before = now
    if names:
        check_name(parameter, names, "parameter")


def _print_json(versions: Iterable["Ranges"]) -> None:
    """Print one document, a version at a time, since a long run's would not fit in memory."""
    opening = '{"versions": ['
    for ranges in versions:
        entry = {field: getattr(ranges, field) for field in _FIELDS}
        entry["parameters"] = {name: vars(ends) for name, ends in ranges.items()}
        print(f"{opening or ','}\n{json.dumps(entry)}", end="")
        opening = ""
    print(f"{opening}\n]}}")


def _print_text(versions: Iterable["Ranges"], parameter: str | None) -> None:
    from adr.cli.terminal.status import local_time

    for ranges in versions:
        time = local_time(ranges.time)
        print(f"Version {ranges.version}, {time}, after {ranges.episodes:,} episodes")
        lines = ranges.cause.splitlines()
        for line in [line for line in lines if f" {parameter} " in line] or lines:
            print(f"  {line}")
