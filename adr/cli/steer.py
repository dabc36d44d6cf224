"""`adr pin`, `unpin`, `freeze`, `unfreeze` and `rollback`: orders to a running service."""

from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli.options import DEFAULT_ADDRESS, Experiment, Server

if TYPE_CHECKING:
    from adr.client.connection import Client
    from adr.core.parameters import Ranges

Name = Annotated[str, typer.Argument(metavar="NAME", help="A parameter.")]
End = Annotated[float | None, typer.Option(metavar="V", help="[default: where it is]")]


def pin(
    name: Name,
    low: End = None,
    high: End = None,
    server: Server = DEFAULT_ADDRESS,
    experiment: Experiment = None,
) -> None:
    """Hold one range, where it is or at given ends."""
    with _connect(server, experiment) as service:
        _confirm(service.pin(name, low, high))


def unpin(name: Name, server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Let a pinned range adapt again."""
    with _connect(server, experiment) as service:
        _confirm(service.unpin(name))


def freeze(server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Hold every range where it is."""
    with _connect(server, experiment) as service:
        _confirm(service.freeze())


def unfreeze(server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Let the ranges adapt again."""
    with _connect(server, experiment) as service:
        _confirm(service.unfreeze())


def rollback(
    version: Annotated[int, typer.Argument(metavar="VERSION", help="One that adr history lists.")],
    server: Server = DEFAULT_ADDRESS,
    experiment: Experiment = None,
) -> None:
    """Go back to an earlier version's ranges."""
    with _connect(server, experiment) as service:
        _confirm(service.rollback(version))


def _connect(server: str, experiment: str | None) -> "Client":
    from adr.client.connection import connect

    return connect(server, experiment=experiment)


def _confirm(ranges: "Ranges") -> None:
    print(f"Version {ranges.version}: {ranges.cause}.")
