"""`adr run`: the service, with the built-in learner."""

import contextlib
import os
from typing import Annotated

import typer

from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Directory, Listen, cores
from adr.errors import InputError

_MOST_DEFAULT_WORKERS = 4
"""More would make each update larger, not the learning sooner."""


def run(
    source: ConfigSource,
    path: Directory = None,
    listen: Listen = DEFAULT_ADDRESS,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop when the run has N environment steps in all."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Ray workers; 0 runs without Ray. [default: one a core, up to 4]",
        ),
    ] = None,
    ray_address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Join this Ray cluster instead of starting one."),
    ] = None,
) -> None:
    """Train a policy while the ranges adapt, and take measurements."""
    from adr.cli.foreground import StopRequest, default_directory, print_log_messages, showing

    stop = StopRequest()
    print_log_messages()

    from adr import twin
    from adr.config import load_config
    from adr.runtime.cluster import Cluster
    from adr.runtime.service import open_service
    from adr.runtime.workers import Workers
    from adr.store import RunDirectory

    config = load_config(source)
    config.require_task("adr run")
    if workers == 0 and ray_address is not None:
        raise InputError("--workers 0 runs without Ray, so it cannot go with --ray-address.")
    count = min(cores(), _MOST_DEFAULT_WORKERS) if workers is None else workers
    directory = RunDirectory(path or default_directory(config.name))
    cluster = Cluster(ray_address)
    if ray_address is None:
        # XLA sizes its thread pool by this. Leave it the cores that the workers leave.
        os.environ.setdefault("NPROC", str(max(cores() - count, 1)))

    with (
        contextlib.ExitStack() as ray,
        open_service(
            config, directory, listen, cluster.fit if count else twin.calibrate
        ) as service,
        showing(service, steps),
    ):

        def go_on() -> bool:
            return not stop.made and (steps is None or service.controller.status().steps < steps)

        if go_on():
            seed = (config.seed, service.controller.status().episodes)
            coming = ray.enter_context(cluster.workers(config, count, seed)) if count else None

            from adr.runtime.training import train  # Last, so that Ray starts meanwhile.

            train(
                service,
                Workers(config, service.controller, (*seed, count), max(count, 1), coming),
                go_on,
            )
    print(f"Saved in {directory.path}. Score the policy with: adr evaluate {directory.path}")
