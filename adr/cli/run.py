"""`adr run`: the service, with the built-in learner."""

import contextlib
import os
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from adr.cli import service_options
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Directory, Listen, LogFormat, cores
from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.cli.terminal.foreground import StopRequest
    from adr.rl.collector import WorkerLimits
    from adr.rl.learner_config import LearnerConfig
    from adr.service.ray.cluster import Cluster
    from adr.service.service import Service

_MAX_DEFAULT_WORKERS = 4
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
    learn_actuator: service_options.LearnActuator = False,
    ray_address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Join this Ray cluster instead of starting one."),
    ] = None,
    elastic: Annotated[
        bool,
        typer.Option("--elastic", help="Take up to --workers, as the cluster finds room for them."),
    ] = False,
    tls_cert: service_options.TlsCert = None,
    tls_key: service_options.TlsKey = None,
    client_ca: service_options.ClientCa = None,
    tokens: service_options.Tokens = None,
    insecure: service_options.Insecure = False,
    rate_limit: service_options.RateLimit = service_options.RATE_LIMIT,
    metrics: service_options.MetricsAddress = None,
    log_format: service_options.Format = LogFormat.text,
) -> None:
    """Train a policy while the ranges adapt, and take measurements."""
    from adr.cli.terminal.foreground import StopRequest, default_directory, say
    from adr.cli.terminal.log_format import logging_as

    stop = StopRequest()
    with logging_as(log_format):
        from adr.config import load_config
        from adr.rl.learner_config import learner_config_for
        from adr.service.grpc.authorization import AccessPolicy
        from adr.service.ray.cluster import Cluster
        from adr.service.service import ServerOptions, open_service
        from adr.store import RunDirectory

        access = AccessPolicy.read(tls_cert, tls_key, client_ca, tokens)
        ports, config = (
            ServerOptions(listen, access, insecure, rate_limit, metrics),
            load_config(source),
        )
        config.require_task("adr run")
        headcount, cluster = headcount_of(workers, elastic, ray_address), Cluster(ray_address)
        directory = RunDirectory(path or default_directory(config.name))
        recipe = learner_config_for(config, directory.load_checkpoint(), learner)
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
    recipe: "LearnerConfig",
    headcount: "WorkerLimits",
    cluster: "Cluster",
    ray: contextlib.ExitStack,
    steps: int | None,
    stop: "StopRequest",
    log_format: LogFormat = LogFormat.text,
) -> None:
    """Ray is left to the stack `ray`, since it must outlast the service's fits."""
    from adr.cli.terminal.foreground import showing
    from adr.rl.training import TrainingOptions
    from adr.service.jobs.forecast import ForecastJob
    from adr.service.training import train

    def go_on() -> bool:
        done = steps is not None and service.controller.status().steps >= steps
        return not (stop.made or done)

    config = service.config
    with showing(service, log_format, steps):
        if go_on():
            up = ray.enter_context(cluster.joined(config, headcount)) if headcount.most else None
            train(service, TrainingOptions(recipe, headcount, up), go_on)
        if not stop.made:
            ForecastJob(config, service.directory, service.controller).run_now()


def headcount_of(workers: int | None, elastic: bool, ray_address: str | None) -> "WorkerLimits":
    from adr.rl.collector import WorkerLimits

    if workers == 0 and ray_address is not None:
        raise InputError("--workers 0 runs without Ray, so it cannot go with --ray-address.")
    if elastic and (ray_address is None or workers is None):
        raise InputError("--elastic goes with --ray-address, and --workers N for the most to take.")
    count = min(cores(), _MAX_DEFAULT_WORKERS) if workers is None else workers
    if ray_address is None:
        # XLA sizes its thread pool by this. Leave it the cores that the workers leave.
        os.environ.setdefault("NPROC", str(max(cores() - count, 1)))
    return WorkerLimits(least=0 if elastic else count, most=count)
