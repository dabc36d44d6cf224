"""`adr report`: a run in one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Columns, RunDirectoryArgument, check_output, parse_columns
from adr.core.errors import InputError
from adr.core.process import cores

_SAMPLES = 200


def report(
    path: RunDirectoryArgument,
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOG]...", help="Diagnose these. [default: the run's latest]"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.html", help="[default: DIR/report.html]"),
    ] = None,
    columns: Columns = None,
) -> None:
    """Write a run's diagnosis, ranges, success, measurements and forecast as one HTML file."""
    from adr.cli.terminal.status import forecast_lines, progress_bar
    from adr.config import load_config
    from adr.core.files import write_output
    from adr.core.measurements import LogFiles
    from adr.diagnosis.diagnose import Subject, diagnose_logs
    from adr.report.pages import run_page
    from adr.report.run_charts import Run
    from adr.store import RunDirectory, stored_logs

    directory = RunDirectory(path)
    status = directory.read_status()
    config = load_config(directory.config)
    output = output or path / "report.html"
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o {output}: the report is a web page. Name it FILE.html.")
    check_output(output, "-o", logs or ())
    with directory.open_store() as store:
        samples = store.overview(about=_SAMPLES)
        entries = store.measurements()
    submitted = [entry for entry in entries if entry.kind == "logs" and entry.state != "retracted"]
    diagnosis = None
    notice = ""
    if logs or submitted:
        if logs:
            files = LogFiles.read(logs, parse_columns(columns))
        else:
            files = stored_logs(directory.logs, submitted[-1])
        try:
            with progress_bar("Diagnosing") as progress:
                diagnosis = diagnose_logs(
                    Subject.of_run(config, directory), files, progress, cores()
                )
        except InputError as error:
            if logs:
                raise
            notice = f"The latest log cannot be diagnosed: {error}"
    else:
        notice = "No log has been submitted, so there is nothing to diagnose."
    forecast = forecast_lines(status.forecast) if status.forecast else []
    run = Run(status, samples, entries, forecast)
    write_output(output, run_page(config, run, diagnosis, notice).encode())
    print(f"Wrote {output}.")
