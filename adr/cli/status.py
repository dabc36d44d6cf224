"""`adr status`: the ranges, the estimates and the progress."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import DEFAULT_ADDRESS, Experiment, Json, print_json
from adr.errors import InputError


def status(
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help=f"Ask a service. [default: {DEFAULT_ADDRESS}]"),
    ] = None,
    path: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Read a run directory instead.")
    ] = None,
    experiment: Experiment = None,
    as_json: Json = False,
) -> None:
    """Show the ranges, the estimates and the progress of training."""
    from adr.cli.display import show_status

    if path is None:
        from adr.client import connect

        with connect(server or DEFAULT_ADDRESS, experiment=experiment) as service:
            snapshot = service.status()
    elif server is None and experiment is None:
        from adr.store import RunDirectory

        snapshot = RunDirectory(path).read_status()
    else:
        raise InputError("--dir asks no service, so it cannot go with --server or --experiment.")
    if as_json:
        print_json(asdict(snapshot))
    else:
        show_status(snapshot)
