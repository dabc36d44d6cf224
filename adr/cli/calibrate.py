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
    cores,
    parse_columns,
    print_json,
)
from adr.cli.service_options import LearnActuator

if TYPE_CHECKING:
    from adr.config import Config
    from adr.sysid.identification import Calibration
    from adr.sysid.offline import OfflineResult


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
    from adr.cli.terminal.status import progress_bar
    from adr.config import load_config
    from adr.core.files import write_output
    from adr.core.measurements import LogFiles
    from adr.sysid.offline import calibrate_offline, network_path

    config = load_config(source)
    files = LogFiles.read(logs, parse_columns(columns))
    inputs = [*logs, config.simulation.urdf_path if config.simulation else None]
    check_output(output, "-o", inputs)
    check_output(plot, "--plot", [*inputs, Path(source), output])
    if output and learn_actuator:
        check_output(network_path(output), "-o", [*inputs, plot])

    result = calibrate_offline(config, files, output, learn_actuator, progress_bar, cores())

    traces = result.calibration.traces
    if plot and traces:
        from adr.report.fit_plot import fit_picture

        write_output(plot, fit_picture(config, traces))
    if as_json:
        print_json(_document(config, result))
    else:
        _print_result(config, result)
        if plot:
            print(f"Wrote {plot}." if traces else "There is no motion to plot.")
    if fault := result.calibration.fault:
        print(f"Do not trust these values. A service would hold the logs: {fault}", file=sys.stderr)
        raise typer.Exit(HELD)


def _document(config: "Config", result: "OfflineResult") -> dict[str, Any]:
    calibration = result.calibration
    learned_actuator = None
    if learned := result.learned:
        learned_actuator = {
            "kept": learned.network is not None,
            "source": learned.source,
            "error_before": learned.before,
            "error": learned.after,
        }
    return {
        "parameters": {
            name: {"estimate": asdict(estimate) if estimate else None}
            for name, estimate in result.estimate.estimates(config.space).items()
        },
        "combinations": list(map(asdict, result.estimate.combinations)),
        "sensors": {name: asdict(statistic) for name, statistic in calibration.sensors.items()},
        "position_rmse_before": calibration.rmse_before,
        "position_rmse": calibration.rmse_after,
        "position_rmse_left_out": calibration.rmse_left_out,
        "learned_actuator": learned_actuator,
        "held": calibration.fault or None,
    }


def _print_result(config: "Config", result: "OfflineResult") -> None:
    from adr.cli.terminal.status import print_estimate_lines
    from adr.sysid.reading import position_unit

    estimate = result.estimate
    print_estimate_lines(estimate.estimates(config.space), config.space, estimate.combinations)
    if result.calibration.traces:
        _print_errors(result.calibration, position_unit(config))
    elif sensors := result.calibration.sensors:
        print("At rest, in SI units, with standard errors:")
        width = max(map(len, sensors))
        for name, statistic in sensors.items():
            print(f"  {name:<{width}}  {statistic.value:.4g} ± {statistic.stderr:.2g}")
    if result.learned:
        print(result.learned)
    for path in result.written:
        print(f"Wrote {path}.")


def _print_errors(calibration: "Calibration", unit: str) -> None:
    change = "{:.4g} before, {:.4g} after.".format
    print(f"Position RMSE in {unit}: {change(calibration.rmse_before, calibration.rmse_after)}")
    if calibration.median_rmse is not None:
        print(f"  In the median window with motion: {change(*calibration.median_rmse)}")
    if (left_out := calibration.rmse_left_out) is not None:
        print(f"  In every fifth of those, before the fit had seen them: {left_out:.4g}.")
