"""`adr finetune` and `adr restore`: training on after real rollouts, and undoing that."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli import service_options
from adr.cli.options import Columns, LogFormat, parse_columns
from adr.cli.run import Workers, headcount_of, train_until
from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.controller import Controller

Run = Annotated[Path, typer.Argument(metavar="DIR", help="A trained run, which has stopped.")]


def finetune(
    path: Run,
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOG]...", help="Real rollouts, beside those that the run has."),
    ] = None,
    steps: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many more steps to train.")
    ] = 1_000_000,
    workers: Workers = None,
    robot: Annotated[str, typer.Option(metavar="ID", help="Whose logs these are.")] = "default",
    columns: Columns = None,
) -> None:
    """Correct the simulator by real rollouts, and train on there, close to the policy."""
    from adr.cli.terminal.foreground import StopRequest
    from adr.cli.terminal.log_format import logging_as
    from adr.cli.terminal.status import progress_bar
    from adr.config import load_config
    from adr.policy.network import PolicyNetwork
    from adr.rl.learner_config import learner_config_for
    from adr.service.grpc.authorization import AccessPolicy
    from adr.service.jobs.actuator import ActuatorJob
    from adr.service.ray.cluster import Cluster
    from adr.service.service import ServerOptions, open_service
    from adr.store import RunDirectory

    directory = RunDirectory(path)
    until = directory.read_status().steps + steps
    checkpoint, config = directory.trained_checkpoint(), load_config(directory.config)
    recipe = replace(
        learner_config_for(config, checkpoint), anchor=PolicyNetwork.from_checkpoint(checkpoint)
    )
    headcount = headcount_of(workers, elastic=False, ray_address=None)
    ports = ServerOptions(
        "127.0.0.1:0",
        AccessPolicy.read(None, None, None, None),
        False,
        service_options.RATE_LIMIT,
        None,
    )
    with (
        logging_as(LogFormat.text),
        contextlib.ExitStack() as ray,
        open_service(config, directory, ports) as service,
    ):
        if logs:
            service.controller.submit_logs(logs, columns=parse_columns(columns), robot=robot)
        _await_fits(service.controller)
        with progress_bar("Learning") as progress:
            print(ActuatorJob(config, directory, service.controller).run_now(progress))
        number = directory.keep_policy()
        print(f"The policy is kept. To go back to it: adr restore {path} {number}")
        train_until(service, recipe, headcount, Cluster(None), ray, until, StopRequest())


def restore(
    path: Run,
    number: Annotated[
        int | None, typer.Argument(metavar="[N]", help="A kept policy. [default: the last]")
    ] = None,
) -> None:
    """Go back to a policy from before adr finetune. The present one is kept in its turn."""
    from adr.config import load_config
    from adr.controller import Controller
    from adr.service.jobs.forecast import ForecastJob
    from adr.store import RunDirectory

    directory = RunDirectory(path)
    directory.read_status()  # Refuses what is no run.
    with Controller(config := load_config(directory.config), directory=path) as controller:
        restored, kept = directory.restore_policy(number)
        ForecastJob(config, directory, controller).run_now(force=True)
    print(f"Restored policy {restored}. To undo that: adr restore {path} {kept}")


def _await_fits(controller: "Controller") -> None:
    receipts = [controller.wait(e.id) for e in controller.measurements() if e.kind == "logs"]
    if not any(each.state == "applied" for each in receipts):
        held = (f" {each.id} is held: {each.reason}" for each in receipts if each.state == "held")
        raise InputError(
            "fine-tuning needs logs of the real robot, and the run has applied none. "
            f"Give some, as in adr finetune DIR rollout.csv.{''.join(held)}"
        )
