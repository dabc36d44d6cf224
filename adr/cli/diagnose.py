"""`adr diagnose`: which assumption of the simulation is wrong."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adr.cli.options import (
    Columns,
    Json,
    check_output,
    parse_columns,
    print_json,
    print_notes,
)
from adr.core.errors import InputError
from adr.core.process import cores

if TYPE_CHECKING:
    from adr.diagnosis.case import Diagnosis

_WIDTH_STEPS = 300_000


def diagnose(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG",
            help="A YAML file, a built-in task, or a run directory with its policy and ranges.",
        ),
    ],
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs of one robot.")],
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report that works offline.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="CONFIG", help="Write the corrected config."),
    ] = None,
    width: Annotated[
        bool, typer.Option("--width", help="Also train with the ranges doubled and halved.")
    ] = False,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"For each width. [default: {_WIDTH_STEPS}]"),
    ] = None,
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Say which assumptions of the simulation the logs contradict, the most important first."""
    from adr.cli.terminal.status import progress_bar
    from adr.config import dump_config
    from adr.controller import Controller
    from adr.core.files import write_output
    from adr.core.measurements import LogFiles
    from adr.diagnosis.advice import corrected_document
    from adr.diagnosis.checks.width import WidthRequest
    from adr.diagnosis.diagnose import Subject, diagnose_logs
    from adr.report.pages import diagnosis_page
    from adr.sysid.reading import position_unit

    if steps is not None and not width:
        raise InputError("--steps is for --width, and does nothing without it.")
    if output is not None and output.suffix.lower() in (".html", ".htm"):
        raise InputError(
            f"-o {output}: -o writes the corrected config. For the report, use --report."
        )
    subject = Subject.load(source)
    files = LogFiles.read(logs, parse_columns(columns))
    config = subject.config
    inputs = [*logs, config.require_simulation("a diagnosis").path]
    check_output(output, "-o", [*inputs, Path(source, "config.yaml")])
    check_output(report, "--report", [*inputs, Path(config.source), output])
    with progress_bar("Diagnosing") as progress:
        request = WidthRequest(steps or _WIDTH_STEPS, Controller) if width else None
        diagnosis = diagnose_logs(subject, files, progress, cores(), request)
    if output is not None:
        document = corrected_document(config, subject.ranges, diagnosis.findings, output)
        write_output(output, dump_config(document).encode())
    if report is not None:
        write_output(report, diagnosis_page(config, diagnosis).encode())
    print_notes(diagnosis.notes)
    if as_json:
        print_json(_finite(_document(diagnosis)))
        return
    print(*_lines(diagnosis, position_unit(config)), sep="\n")
    for path in filter(None, (output, report)):
        print(f"Wrote {path}.")
    if report is None:
        print("For the evidence, traces and an animation, add --report FILE.html.")


def _document(diagnosis: "Diagnosis") -> dict[str, Any]:
    before, after = diagnosis.case.rmse
    return {
        "findings": list(map(asdict, diagnosis.findings)),
        "checks": list(map(asdict, diagnosis.checks)),
        "notes": diagnosis.notes,
        "position_rmse": before,
        "position_rmse_mended": after,
    }


def _finite(content: Any) -> Any:
    """Replace infinity, which means no limit and which JSON lacks, with None."""
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(_finite, content))
    return None if content == math.inf else content


def _lines(diagnosis: "Diagnosis", unit: str) -> Iterator[str]:
    before, after = diagnosis.case.rmse
    if diagnosis.findings:
        yield f"Position RMSE in {unit}: {before:.3g} now, {after:.3g} corrected."
        before, after = diagnosis.case.median_rmse
        yield f"  In the median window with motion: {before:.3g} now, {after:.3g} corrected."
    else:
        yield f"No findings: the simulation follows these logs within {before:.2g} {unit}."
    for rank, finding in enumerate(diagnosis.findings, 1):
        yield f"\n{rank}. {finding.heading}: {finding.share_text}"
        details = [textwrap.fill(finding.summary, 97), *(f"{size}." for size in finding.sizes)]
        details.append(textwrap.fill(finding.advice_text, 97))
        if finding.change:
            details.append(textwrap.indent(finding.change_yaml, "  "))
        yield textwrap.indent("\n".join(details), "   ")
    yield "\nChecks:"
    for check in diagnosis.checks:
        text = " ".join(filter(None, [f"{check.name}:", check.verdict, check.lacks]))
        yield textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    ")
