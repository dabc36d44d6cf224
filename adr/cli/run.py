"""`adr run` and `adr serve`: the service, with the built-in learner or without."""

from typing import Annotated, Any, Literal

import typer

from adr.cli import service_options
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Listen


@service_options.with_server_options
def run(
    source: ConfigSource,
    path: service_options.Directory = None,
    listen: Listen = DEFAULT_ADDRESS,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop when the run has N environment steps in all."),
    ] = None,
    workers: service_options.Workers = None,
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
    learner_gpu: Annotated[
        bool, typer.Option("--learner-gpu", help="Give the learner one of the cluster's GPUs.")
    ] = False,
    **options: Any,
) -> None:
    """Train a policy while the ranges adapt, and take measurements."""
    setup = service_options.make_setup(source, path, listen, learn_actuator, **options)
    from adr.rl.learner_config import learner_config_for
    from adr.service.training import cluster_options, serve_and_train

    setup.config.require_built_in_training("adr run")
    cluster = cluster_options(workers, ray_address, elastic, learner_gpu)
    algorithm = learner_config_for(setup.config, setup.directory.load_checkpoint(), learner)
    serve_and_train(setup, algorithm, cluster, steps)
    path = setup.directory.path
    setup.display.announce(f"Saved in {path}. Score the policy with: adr evaluate {path}")


@service_options.with_server_options
def serve(
    source: ConfigSource,
    path: service_options.Directory = None,
    listen: Listen = DEFAULT_ADDRESS,
    learn_actuator: service_options.LearnActuator = False,
    **options: Any,
) -> None:
    """Adapt ranges for your own trainer, and take measurements."""
    setup = service_options.make_setup(source, path, listen, learn_actuator, **options)
    from adr.service.service import serve_until_stopped

    serve_until_stopped(setup)
    setup.display.announce(f"Saved in {setup.directory.path}.")
