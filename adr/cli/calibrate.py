"""`adr calibrate`: system identification without a service."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adr.cli.options import (
    HELD,
    Columns,
    ConfigSource,
    Json,
    check_output,
    parse_columns,
    print_json,
    print_notes,
)
from adr.cli.service_options import LearnActuator
from adr.core.files import write_output
from adr.core.process import cores

if TYPE_CHECKING:
    from adr.config import Config
    from adr.core.estimate import HardwareEstimate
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
    from adr.config import load_config
    from adr.core.measurements import LogFiles
    from adr.estimation.fleet import estimate_from
    from adr.sysid import identification
    from adr.sysid.actuator.learning import learn_actuator_network

    config = load_config(source)
    files = LogFiles.read(logs, parse_columns(columns))
    inputs = [*logs, config.simulation.path if config.simulation else None]
    check_output(output, "-o", inputs)
    check_output(plot, "--plot", [*inputs, Path(source), output])
    if output and learn_actuator:
        check_output(_network_path(output), "-o", [*inputs, plot])

    with progress_bar("Fitting") as progress:
        calibration = identification.calibrate(config, files, progress, cores())
    estimate = estimate_from(config.space, calibration.evidence)
    learned = None
    if learn_actuator:
        with progress_bar("Learning") as progress:
            learned = learn_actuator_network(config, [files], calibration.values, progress)

    written = _write_config(config, calibration.values, learned, output) if output else []
    if plot and calibration.traces:
        from adr.report.fit_plot import plot_fit

        write_output(plot, plot_fit(config, calibration.traces))
        written.append(plot)

    if as_json:
        print_json(_document(config, calibration, estimate, learned))
    else:
        print_estimate_lines(estimate.estimates(config.space), config.space, estimate.combinations)
        _print_statistics(config, calibration)
        if learned:
            print(learned)
        for path in written:
            print(f"Wrote {path}.")
        if plot and not calibration.traces:
            print("There is no motion to plot.")
    print_notes(calibration.contents.notes)
    if fault := calibration.fault:
        print(f"Do not trust these values. A service would hold the logs: {fault}", file=sys.stderr)
        raise typer.Exit(HELD)


def _network_path(config_path: Path) -> Path:
    return config_path.with_name(f"{config_path.stem}.actuator.npz")


def _write_config(
    config: "Config", values: dict[str, float], learned: "LearnedActuator | None", path: Path
) -> list[Path]:
    """Write the fitted config, and beside it a network that was kept. Return the files."""
    from adr.config import write_fitted_config

    if not (learned and learned.network):
        write_fitted_config(config, values, path)
        return [path]
    network_path = _network_path(path)
    write_output(network_path, learned.network.pack())
    write_fitted_config(config.with_network(learned.network, network_path), values, path)
    return [network_path, path]


def _document(
    config: "Config",
    calibration: "Calibration",
    estimate: "HardwareEstimate",
    learned: "LearnedActuator | None",
) -> dict[str, Any]:
    before, after = calibration.before, calibration.after
    learned_actuator = learned and {
        "kept": learned.network is not None,
        "source": learned.source,
        "error_before": learned.before,
        "error": learned.after,
    }
    return {
        "parameters": {
            name: {"estimate": asdict(marginal) if marginal else None}
            for name, marginal in estimate.estimates(config.space).items()
        },
        "combinations": list(map(asdict, estimate.combinations)),
        "sensors": {name: asdict(statistic) for name, statistic in calibration.sensors.items()},
        "position_rmse_before": before and before.position_rmse,
        "position_rmse": after and after.position_rmse,
        "torque_rmse_before": before and before.torque_rmse,
        "torque_rmse": after and after.torque_rmse,
        "base_position_error": after and after.base_position_error,
        "base_rotation_error": after and after.base_rotation_error,
        "joints": asdict(after)["joints"] if after else {},
        "position_rmse_left_out": calibration.rmse_left_out,
        "learned_actuator": learned_actuator,
        "notes": calibration.contents.notes,
        "held": calibration.fault or None,
    }


def _print_statistics(config: "Config", calibration: "Calibration") -> None:
    """Print the replay errors of a robot in motion, or else what its sensors showed at rest."""
    from adr.cli.terminal.scores import base_lines, joint_lines, torque_line
    from adr.sysid.reading import position_unit

    if calibration.median_rmse and (before := calibration.before) and (after := calibration.after):
        change = "{:.4g} before, {:.4g} after.".format
        overall = change(before.position_rmse, after.position_rmse)
        print(f"Position RMSE in {position_unit(config)}: {overall}")
        print(f"  In the median window with motion: {change(*calibration.median_rmse)}")
        if (left_out := calibration.rmse_left_out) is not None:
            print(f"  In every fifth of those, before the fit had seen them: {left_out:.4g}.")
        for line in (
            *torque_line(config, before, after),
            *base_lines(before, after),
            *joint_lines(before, after),
        ):
            print(line)
    elif sensors := calibration.sensors:
        print("At rest, in SI units, with standard errors:")
        width = max(map(len, sensors))
        for name, statistic in sensors.items():
            print(f"  {name:<{width}}  {statistic.value:.4g} ± {statistic.stderr:.2g}")
