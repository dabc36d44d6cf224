"""`adr evaluate`: how often a run's policy succeeds."""

from dataclasses import asdict
from typing import Annotated

import typer

from adr.cli.options import Json, RunDirectoryArgument, parse_value, print_json


def evaluate(
    path: RunDirectoryArgument,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=V", help="Use this value instead of the center. Repeatable."),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, metavar="N", help="Episodes to run.")] = 256,
    as_json: Json = False,
) -> None:
    """Score a run's policy, with every parameter at its center."""
    from adr.runtime import evaluation
    from adr.store import RunDirectory

    values = dict(parse_value(text, "--at") for text in at or ())
    result = evaluation.evaluate(RunDirectory(path), values, episodes)
    if as_json:
        print_json(asdict(result))
        return
    print(
        f"Success {result.success_rate:.1%} in {result.episodes} episodes "
        f"(95% interval {result.low:.1%} to {result.high:.1%}) at:"
    )
    for name, value in result.values.items():
        print(f"  {name:<{max(map(len, result.values))}}  {value:.4g}")
