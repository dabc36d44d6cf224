"""`adr report`: a run in one HTML file."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Columns, RunDirectoryArgument, check_output, cores, parse_columns
from adr.core.errors import InputError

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
    from adr.diagnosis.examination import Subject, examine
    from adr.report.pages import run_page
    from adr.report.run_charts import Run
    from adr.store import RunDirectory, Store, stored_logs

    directory = RunDirectory(path)
    status, config = directory.read_status(), load_config(directory.config)
    output = output or path / "report.html"
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o {output}: the report is a web page. Name it FILE.html.")
    check_output(output, "-o", logs or ())
    with closing(Store.existing(directory.database)) as store:
        samples, entries = store.overview(about=_SAMPLES), store.measurements()
    sent = [each for each in entries if each.kind == "logs" and each.state != "retracted"]
    found, notice = None, "No log has been submitted, so there is nothing to diagnose."
    if logs or sent:
        recorded = (
            LogFiles.read(logs, parse_columns(columns))
            if logs
            else stored_logs(directory.logs, sent[-1])
        )
        try:
            with progress_bar("Diagnosing") as progress:
                found, notice = (
                    examine(Subject.of_run(config, directory), recorded, progress, cores()),
                    "",
                )
        except InputError as error:
            if logs:
                raise
            notice = f"The latest log cannot be diagnosed: {error}"
    forecast = forecast_lines(status.forecast) if status.forecast else []
    write_output(
        output, run_page(config, Run(status, samples, entries, forecast), found, notice).encode()
    )
    print(f"Wrote {output}.")
