"""The options of `adr run` and `adr serve` that say who reaches the service, and how."""

from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import LogFormat

RATE_LIMIT = 1000

TlsCert = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The service's certificate, as PEM, for TLS.")
]
TlsKey = Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")]
ClientCa = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Admit only clients with a certificate that this signed."),
]
Tokens = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A line ROLE TOKEN for each. ADR_TOKENS may hold more."),
]
Insecure = Annotated[
    bool, typer.Option("--insecure", help="Listen beyond loopback without TLS or credentials.")
]
RateLimit = Annotated[
    int, typer.Option(min=1, metavar="N", help="The calls a second that one client may make.")
]
Format = Annotated[
    LogFormat, typer.Option(help="json prints one object a line, on standard error.")
]
MetricsAddress = Annotated[
    str | None,
    typer.Option("--metrics", metavar="HOST:PORT", help="Serve /metrics, /livez and /readyz."),
]
LearnActuator = Annotated[
    bool, typer.Option("--learn-actuator", help="Learn a network for what the fits leave.")
]
