"""`adr finetune` and `adr restore`: training on after real rollouts, and undoing that."""

from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Columns, parse_columns
from adr.cli.service_options import Workers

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
    from adr.cli.terminal.foreground import Terminal
    from adr.service.training import cluster_options, finetune_policy

    mapping = parse_columns(columns) if logs else {}
    finetune_policy(path, logs or [], mapping, robot, steps, cluster_options(workers), Terminal())


def restore(
    path: Run,
    number: Annotated[
        int | None, typer.Argument(metavar="[N]", help="A kept policy. [default: the last]")
    ] = None,
) -> None:
    """Go back to a policy from before adr finetune. The present one is kept in its turn."""
    from adr.service.training import restore_policy

    restored, replaced = restore_policy(path, number)
    print(f"Restored policy {restored}. To undo that: adr restore {path} {replaced}")
