"""`adr init`: a first config for a URDF."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from adr.core.errors import InputError


def init(
    path: Annotated[Path, typer.Argument(metavar="URDF", help="The robot.")],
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
        typer.Option(help="[default: torque; on legs, position; on wheels, velocity]"),
    ] = None,
) -> None:
    """Write a commented starter config for a URDF."""
    from adr.config import parse_config, path_from
    from adr.core.files import write_output
    from adr.preflight.effects import effects
    from adr.preflight.starter_config import likely_control, looks_mobile, starter_text
    from adr.sim.model.urdf.reader import read_urdf

    output = output or Path(path.name).with_suffix(".yaml")
    if output.exists():
        raise InputError(f"{output}: exists already. Remove it, or choose another name with -o.")
    urdf = read_urdf(path)
    floating = looks_mobile(urdf.robot) if base is None else base == "floating"
    robot, notes = replace(urdf.robot, floating=floating), list(urdf.assumptions)
    if base is None:
        how = "floats above a floor" if floating else "is fixed to the world"
        notes.append(f'The base, "{robot.links[0].name}", {how}. --base sets that.')
    draft = (robot, path_from(output, path), control or likely_control(robot), notes)
    found = effects(parse_config(starter_text(*draft, idle=()), output))
    # A gain stays, since its joint's control needs one.
    idle = [
        name for name, each in found.items() if not (each.changes or name.endswith((".kp", ".kd")))
    ]
    write_output(output, starter_text(*draft, idle).encode())
    for note in notes:
        print(f"Assumed: {note}")
    print(f"Wrote {output}, with {len(found) - len(idle)} parameters. Try it: adr check {output}")
