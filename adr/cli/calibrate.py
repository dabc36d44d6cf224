"""`adr calibrate`: a fit without a server."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Columns, ConfigSource, Json, parse_columns, print_json
from adr.errors import InputError


def calibrate(
    source: ConfigSource,
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="CSV logs, fitted together.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="CONFIG",
            help="Write a config with the fitted values as nominal.",
        ),
    ] = None,
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Fit the parameters to logs, without a service."""
    from rich.console import Console
    from rich.progress import Progress

    from adr import twin
    from adr.calibrate.estimate import combine
    from adr.cli.display import print_estimate_lines
    from adr.config import load_config, write_fitted_config
    from adr.measurements import DEFAULT_ROBOT, Logs

    config = load_config(source)
    recorded = Logs.read(logs, parse_columns(columns))
    if output is not None and (output.is_dir() or not output.parent.is_dir()):
        raise InputError(f"{output}: -o needs the name of a file, in a folder that exists.")
    inputs = [*logs, config.require_simulation("a fit").urdf_path]
    if output is not None and output.resolve() in [each.resolve() for each in inputs if each]:
        raise InputError(f"{output}: -o would overwrite a log or the URDF. Name a new YAML file.")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Fitting", total=1)
        fit = twin.fit_logs(config, recorded, lambda done: bar.update(task, completed=done))
    estimates = combine(config.space, {DEFAULT_ROBOT: [fit.evidence]}).estimates(config.space)
    if output is not None:
        fitted = dict(zip(fit.evidence.names, fit.evidence.mean, strict=True))
        write_fitted_config(config, fitted, output)

    if as_json:
        parameters = {name: {"estimate": each and asdict(each)} for name, each in estimates.items()}
        errors = {"position_rmse_before": fit.rmse_before, "position_rmse": fit.rmse_after}
        print_json({"parameters": parameters, **errors})
        return
    print_estimate_lines(estimates, {each.name: each.limits for each in config.space.parameters})
    unit = twin.position_unit(config)
    print(f"Position RMSE: {fit.rmse_before:.4g} {unit} before, {fit.rmse_after:.4g} {unit} after.")
    if output is not None:
        print(f"Wrote {output}.")
