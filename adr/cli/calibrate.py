"""`adr calibrate`: a fit without a server."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli.options import (
    HELD,
    Columns,
    ConfigSource,
    Json,
    check_output,
    cores,
    parse_columns,
    print_json,
)
from adr.cli.service_options import LearnActuator

if TYPE_CHECKING:
    from adr.sysid.actuator.learning import LearnedActuator
    from adr.sysid.identification import Calibration


def calibrate(
    source: ConfigSource,
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs, fitted together.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="CONFIG",
            help="Write a config with the fitted values as nominal.",
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Plot measured against simulated motion."),
    ] = None,
    learn_actuator: LearnActuator = False,
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Fit the parameters to logs, without a service."""
    from adr.cli.terminal.status import print_estimate_lines, progress_bar
    from adr.config import load_config, write_fitted_config
    from adr.core.files import write_output
    from adr.core.measurements import LogFiles
    from adr.estimation.fleet import estimate_from
    from adr.sysid.actuator.learning import learn_actuator_network
    from adr.sysid.identification import calibrate
    from adr.sysid.reading import position_unit

    config = load_config(source)
    recorded = LogFiles.read(logs, parse_columns(columns))
    inputs = [*logs, config.simulation.urdf_path if config.simulation else None]
    check_output(output, "-o", inputs)
    check_output(plot, "--plot", [*inputs, Path(source), output])
    network_path = output.with_name(f"{output.stem}.actuator.npz") if output else None
    check_output(network_path if learn_actuator else None, "-o", [*inputs, plot])
    with progress_bar("Fitting") as progress:
        found = calibrate(config, recorded, progress, cores())
    belief = estimate_from(config.space, found.evidence)
    estimates = belief.estimates(config.space)
    written, learned = [], None
    if learn_actuator:
        with progress_bar("Learning") as progress:
            learned = learn_actuator_network(config, [recorded], found.values, progress)
    if learned and learned.network and network_path:
        write_output(network_path, learned.network.pack())
        written.append(network_path)
        config = config.with_network(learned.network, network_path)
    if output is not None:
        write_fitted_config(config, found.values, output)
        written.append(output)
    if plot is not None and found.traces:
        from adr.report.fit_plot import fit_picture

        write_output(plot, fit_picture(config, found.traces))
        written.append(plot)

    if as_json:
        print_json(
            {
                "parameters": {n: {"estimate": e and asdict(e)} for n, e in estimates.items()},
                "combinations": list(map(asdict, belief.combinations)),
                "sensors": {name: asdict(each) for name, each in found.sensors.items()},
                "position_rmse_before": found.rmse_before,
                "position_rmse": found.rmse_after,
                "position_rmse_left_out": found.rmse_left_out,
                "learned_actuator": learned and _summary(learned),
                "held": found.fault or None,
            }
        )
    else:
        print_estimate_lines(estimates, config.space, belief.combinations)
        if not found.traces:
            _print_sensors(found)
        else:
            _print_errors(found, position_unit(config))
        if learned:
            print(learned)
        for path in written:
            print(f"Wrote {path}.")
        if plot is not None and not found.traces:
            print("There is no motion to plot.")
    if found.fault:
        print(
            f"Do not trust these values. A service would hold the logs: {found.fault}",
            file=sys.stderr,
        )
        raise typer.Exit(HELD)


def _summary(learned: "LearnedActuator") -> dict[str, object]:
    return {
        "kept": learned.network is not None,
        "source": learned.source,
        "error_before": learned.before,
        "error": learned.after,
    }


def _print_errors(found: "Calibration", unit: str) -> None:
    print(f"Position RMSE in {unit}: {found.rmse_before:.4g} before, {found.rmse_after:.4g} after.")
    if found.typical is not None:
        print(
            "  In the median window with motion: {:.4g} before, {:.4g} after.".format(
                *found.typical
            )
        )
    if found.rmse_left_out is not None:
        print(
            f"  In every fifth of those, before the fit had seen them: {found.rmse_left_out:.4g}."
        )


def _print_sensors(found: "Calibration") -> None:
    if found.sensors:
        print("At rest, in SI units, with standard errors:")
    for name, each in found.sensors.items():
        print(f"  {name:<{max(map(len, found.sensors))}}  {each.value:.4g} ± {each.stderr:.2g}")
