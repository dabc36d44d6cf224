"""The options of the commands that run a service, and the set-up that they describe."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from adr.service.grpc.limits import DEFAULT_RATE

if TYPE_CHECKING:
    from adr.service.service import ServiceSetup

Directory = Annotated[
    Path | None,
    typer.Option(
        "--dir", metavar="DIR", help="The run directory, resumed if it exists. [default: runs/NAME]"
    ),
]
Insecure = Annotated[
    bool, typer.Option("--insecure", help="Listen beyond loopback without TLS or credentials.")
]
LearnActuator = Annotated[
    bool, typer.Option("--learn-actuator", help="Learn a network for what the fits leave.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="N", help="Ray workers; 0 runs without Ray. [default: one a core, up to 4]"
    ),
]


def make_setup(
    source: str,
    path: Path | None,
    listen: str,
    learn_actuator: bool,
    *,
    tls_cert: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The service's certificate, as PEM, for TLS."),
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    client_ca: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Admit only clients with a certificate that this signed."
        ),
    ] = None,
    tokens: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A line ROLE TOKEN for each. ADR_TOKENS may hold more."),
    ] = None,
    insecure: Insecure = False,
    rate_limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="The calls a second that one client may make.")
    ] = DEFAULT_RATE,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics, /livez and /readyz.")
    ] = None,
    log_format: Annotated[
        Literal["text", "json"],
        typer.Option(help="json prints one object a line, on standard error."),
    ] = "text",
) -> "ServiceSetup":
    """Take over the terminal, and return the set-up of a service. The keywords are options."""
    from adr.cli.terminal.foreground import Terminal

    terminal = Terminal(as_json=log_format == "json")
    terminal.catch_stop_signals()  # Before the slow imports.
    from adr.config import load_config
    from adr.service.grpc.authorization import AccessPolicy
    from adr.service.service import ServiceSetup
    from adr.store import RunDirectory

    access = AccessPolicy.read(tls_cert, tls_key, client_ca, tokens)
    config = load_config(source)
    run = RunDirectory(path or Path("runs", config.name.replace("/", "_")))
    return ServiceSetup(
        config, run, terminal, access, listen, insecure, rate_limit, metrics, learn_actuator
    )


def with_server_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the keywords of `make_setup` as options, in place of its `**options`."""
    *own, _ = inspect.signature(command).parameters.values()
    parameters = inspect.signature(make_setup).parameters.values()
    shared = [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    command.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    return command
