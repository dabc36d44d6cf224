"""`adr init`: a first config for a robot."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def init(
    path: Annotated[Path, typer.Argument(metavar="MODEL", help="The robot's URDF or MJCF.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="CONFIG", help="Where to write. [default: NAME.yaml]"
        ),
    ] = None,
    base: Annotated[
        Literal["fixed", "floating"] | None,
        typer.Option(help="[default: floating, if it has legs or wheels]"),
    ] = None,
    control: Annotated[
        Literal["torque", "position", "velocity"] | None,
        typer.Option(
            help="[default: an MJCF's own; else torque; on legs, position; on wheels, velocity]"
        ),
    ] = None,
) -> None:
    """Write a commented starter config for a URDF or an MJCF."""
    from adr.preflight.starter_config import write_starter_config

    output = output or Path(path.name).with_suffix(".yaml")
    assumptions, parameters = write_starter_config(path, output, base, control)
    for assumption in assumptions:
        print(f"Assumed: {assumption}")
    print(f"Wrote {output}, with {parameters} parameters. Try it: adr check {output}")
