"""`adr run`: the service, with the built-in learner."""

import contextlib
import os
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from adr.cli import serving
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Directory, Listen, LogFormat, cores
from adr.errors import InputError

if TYPE_CHECKING:
    from adr.cli.foreground import StopRequest
    from adr.learn.recipe import Recipe
    from adr.runtime.cluster import Cluster
    from adr.runtime.service import Service
    from adr.runtime.workers import Headcount

_MOST_DEFAULT_WORKERS = 4
"""More would make each update larger, not the learning sooner."""

Workers = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="N", help="Ray workers; 0 runs without Ray. [default: one a core, up to 4]"
    ),
]


def run(
    source: ConfigSource,
    path: Directory = None,
    listen: Listen = DEFAULT_ADDRESS,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop when the run has N environment steps in all."),
    ] = None,
    workers: Workers = None,
    learner: Annotated[
        Literal["ppo", "student"] | None,
        typer.Option(
            help="student imitates a teacher who sees all. [default: ppo; student with a camera]"
        ),
    ] = None,
    learn_actuator: serving.LearnActuator = False,
    ray_address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Join this Ray cluster instead of starting one."),
    ] = None,
    elastic: Annotated[
        bool,
        typer.Option("--elastic", help="Take up to --workers, as the cluster finds room for them."),
    ] = False,
    tls_cert: serving.TlsCert = None,
    tls_key: serving.TlsKey = None,
    client_ca: serving.ClientCa = None,
    tokens: serving.Tokens = None,
    insecure: serving.Insecure = False,
    rate_limit: serving.RateLimit = serving.RATE_LIMIT,
    metrics: serving.MetricsAddress = None,
    log_format: serving.Format = LogFormat.text,
) -> None:
    """Train a policy while the ranges adapt, and take measurements."""
    from adr.cli.foreground import StopRequest, default_directory, say
    from adr.cli.logs import logging_as

    stop = StopRequest()
    with logging_as(log_format):
        from adr.config import load_config
        from adr.runtime.access import Access
        from adr.runtime.cluster import Cluster
        from adr.runtime.recipes import recipe_for
        from adr.runtime.service import Ports, open_service
        from adr.store import RunDirectory

        access = Access.read(tls_cert, tls_key, client_ca, tokens)
        ports, config = Ports(listen, access, insecure, rate_limit, metrics), load_config(source)
        config.require_task("adr run")
        headcount, cluster = headcount_of(workers, elastic, ray_address), Cluster(ray_address)
        directory = RunDirectory(path or default_directory(config.name))
        recipe = recipe_for(config, directory.load_checkpoint(), learner)
        fitter = cluster if ray_address else None
        with (
            contextlib.ExitStack() as ray,
            open_service(config, directory, ports, fitter, learn_actuator) as service,
        ):
            train_until(service, recipe, headcount, cluster, ray, steps, stop, log_format)
        path = directory.path
        say(f"Saved in {path}. Score the policy with: adr evaluate {path}", log_format)


def train_until(
    service: "Service",
    recipe: "Recipe",
    headcount: "Headcount",
    cluster: "Cluster",
    ray: contextlib.ExitStack,
    steps: int | None,
    stop: "StopRequest",
    log_format: LogFormat = LogFormat.text,
) -> None:
    """Ray is left to the stack `ray`, since it must outlast the service's fits."""
    from adr.cli.foreground import showing
    from adr.runtime.forecasting import refresh_forecast
    from adr.runtime.training import train

    def go_on() -> bool:
        done = steps is not None and service.controller.status().steps >= steps
        return not (stop.made or done)

    config = service.config
    with showing(service, log_format, steps):
        if go_on():
            up = ray.enter_context(cluster.joined(config, headcount)) if headcount.most else None
            train(service, recipe, headcount, up, go_on)
        if not stop.made:
            refresh_forecast(config, service.directory, service.controller)


def headcount_of(workers: int | None, elastic: bool, ray_address: str | None) -> "Headcount":
    from adr.runtime.workers import Headcount

    if workers == 0 and ray_address is not None:
        raise InputError("--workers 0 runs without Ray, so it cannot go with --ray-address.")
    if elastic and (ray_address is None or workers is None):
        raise InputError("--elastic goes with --ray-address, and --workers N for the most to take.")
    count = min(cores(), _MOST_DEFAULT_WORKERS) if workers is None else workers
    if ray_address is None:
        # XLA sizes its thread pool by this. Leave it the cores that the workers leave.
        os.environ.setdefault("NPROC", str(max(cores() - count, 1)))
    return Headcount(least=0 if elastic else count, most=count)
