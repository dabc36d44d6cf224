"""`adr pin`, `unpin`, `freeze`, `unfreeze` and `rollback`: commands to a running service."""

from collections.abc import Callable
from typing import Annotated

import typer

import adr
from adr.cli.options import DEFAULT_ADDRESS, Experiment, Server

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
    _steer(server, experiment, lambda service: service.pin(name, low, high))


def unpin(name: Name, server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Let a pinned range adapt again."""
    _steer(server, experiment, lambda service: service.unpin(name))


def freeze(server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Hold every range where it is."""
    _steer(server, experiment, lambda service: service.freeze())


def unfreeze(server: Server = DEFAULT_ADDRESS, experiment: Experiment = None) -> None:
    """Let the ranges adapt again."""
    _steer(server, experiment, lambda service: service.unfreeze())


def rollback(
    version: Annotated[int, typer.Argument(metavar="VERSION", help="One that adr history lists.")],
    server: Server = DEFAULT_ADDRESS,
    experiment: Experiment = None,
) -> None:
    """Go back to an earlier version's ranges."""
    _steer(server, experiment, lambda service: service.rollback(version))


def _steer(server: str, experiment: str | None, call: Callable[..., "adr.Ranges"]) -> None:
    with adr.connect(server, experiment=experiment, wait=False) as service:
        ranges = call(service)
    print(f"Version {ranges.version}: {ranges.cause}.")
