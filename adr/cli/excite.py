"""`adr excite`: designs the next experiment."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adr.cli.options import Json, check_output, parse_value, print_json
from adr.core.errors import InputError
from adr.core.files import write_output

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
    from adr.sysid.excitation import experiment

    limits = experiment.RequestedLimits(
        position=dict(map(_parse_interval, position or ())),
        speed=_parse_by_joint(speed, "--speed"),
        torque=_parse_by_joint(torque, "--torque"),
        start=_parse_by_joint(start, "--start"),
    )
    config, estimate, weights = _read_source(source, robot)
    check_output(output, "-o", [Path(source), config.require_simulation("an experiment").path])
    with progress_bar("Designing") as progress:
        excitation = experiment.design_experiment(
            config, estimate, weights, limits, seconds, progress
        )
    write_output(output, excitation.csv())

    if as_json:
        parameters = {name: asdict(forecast) for name, forecast in excitation.parameters.items()}
        print_json({"output": str(output), "parameters": parameters})
        return
    width = max(map(len, excitation.parameters))
    print(f"{'95% intervals':<{width + 2}}  {'now':<12}{'at best':<12}weight")
    for name, forecast in excitation.parameters.items():
        intervals = f"± {forecast.reach:<10.2g}± {forecast.expected_reach:<10.2g}"
        print(f"  {name:<{width}}  {intervals}{forecast.weight:.2f}")
    print(f"Wrote {output}. The limits hold in simulation: keep the robot's own safeguards on.")


def _read_source(source: str, robot: str | None) -> "tuple[Config, HardwareEstimate, Array]":
    """Return the config, the estimate and the parameters' weights, of a config or of a run."""
    import numpy as np

    from adr.config import load_config
    from adr.estimation.ledger import Ledger
    from adr.store import RunDirectory
    from adr.sysid.excitation.experiment import importance

    directory = RunDirectory(Path(source))
    if not directory.database.exists():
        if robot is not None:
            raise InputError("--robot goes with a run directory, which has the measurements.")
        config = load_config(source)
        return config, Ledger(config.space, []).estimate, np.ones(len(config.space))
    status = directory.read_status()
    config = directory.config_with_actuator()
    estimate = Ledger(config.space, directory.measurements(robot)).estimate
    return config, estimate, importance(status, config.space)


def _with_joint(text: str) -> str:
    return text if "=" in text else f"*={text}"


def _parse_by_joint(texts: list[str] | None, option: str) -> dict[str, float]:
    return dict(parse_value(_with_joint(text), option) for text in texts or ())


def _parse_interval(text: str) -> tuple[str, tuple[float, float]]:
    name, _, ends = _with_joint(text).rpartition("=")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        raise InputError(f"--position {text}: write LOW:HIGH or JOINT=LOW:HIGH.") from None
    return name.strip(), (low, high)
