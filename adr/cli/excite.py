"""`adr excite`: designs the next experiment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adr.cli.options import Json, check_output, parse_value, print_json
from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.config import Config
    from adr.core.arrays import Array
    from adr.core.estimate import HardwareEstimate


def _per_joint(form: str, help: str) -> Any:
    return typer.Option(metavar=f"[JOINT=]{form}", help=f"{help} Repeatable.")


def excite(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG|DIR",
            help="A config, or a run directory with its measurements and its policy's needs.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE.csv", help="Where the commands go.")
    ] = Path("excitation.csv"),
    seconds: Annotated[float, typer.Option(metavar="S", help="How long it lasts.")] = 10.0,
    position: Annotated[
        list[str] | None, _per_joint("LOW:HIGH", "Position limits, if not the URDF's.")
    ] = None,
    speed: Annotated[list[str] | None, _per_joint("V", "The speed limit.")] = None,
    torque: Annotated[
        list[str] | None, _per_joint("V", "The torque limit, if not the URDF's.")
    ] = None,
    start: Annotated[list[str] | None, _per_joint("V", "Where it starts, at rest.")] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="ID", help="With DIR: design for this robot alone.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Design commands that determine what is least known and matters most."""
    from adr.cli.terminal.status import progress_bar
    from adr.core.files import write_output
    from adr.sysid.excitation import experiment

    limits = experiment.Limits(
        dict(map(_interval, position or ())),
        *(
            dict(parse_value(_named(text), option) for text in texts or ())
            for option, texts in (("--speed", speed), ("--torque", torque), ("--start", start))
        ),
    )
    config, belief, weights = _knowledge(source, robot)
    check_output(output, "-o", [Path(source), config.require_simulation("an experiment").urdf_path])
    with progress_bar("Designing") as progress:
        designed = experiment.excite(config, belief, weights, limits, seconds, progress)
    write_output(output, designed.csv())

    parameters = {
        name: {"reach": now, "expected_reach": then, "weight": weights[config.space.index(name)]}
        for name, (now, then) in designed.reach.items()
    }
    if as_json:
        print_json({"output": str(output), "parameters": parameters})
        return
    width = max(map(len, parameters))
    print(f"{'95% intervals':<{width + 2}}  {'now':<12}{'at best':<12}weight")
    for name, each in parameters.items():
        now, then = (f"± {each[key]:.2g}" for key in ("reach", "expected_reach"))
        print(f"  {name:<{width}}  {now:<12}{then:<12}{each['weight']:.2f}")
    print(f"Wrote {output}. The limits hold in simulation: keep the robot's own safeguards on.")


def _knowledge(source: str, robot: str | None) -> "tuple[Config, HardwareEstimate, Array]":
    import numpy as np

    from adr.config import load_config
    from adr.estimation.ledger import Ledger
    from adr.store import RunDirectory
    from adr.sysid.excitation.importance import importance

    if not (directory := RunDirectory(Path(source))).database.exists():
        if robot is not None:
            raise InputError("--robot goes with a run directory, which has the measurements.")
        config = load_config(source)
        return config, Ledger(config.space, []).belief, np.ones(len(config.space))
    status, config = directory.read_status(), directory.config_with_actuator()
    belief = Ledger(config.space, directory.measurements(robot)).belief
    return config, belief, importance(status, config.space)


def _named(text: str) -> str:
    return text if "=" in text else f"*={text}"


def _interval(text: str) -> tuple[str, tuple[float, float]]:
    name, _, ends = _named(text).rpartition("=")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        raise InputError(f"--position {text}: write LOW:HIGH or JOINT=LOW:HIGH.") from None
    return name.strip(), (low, high)
