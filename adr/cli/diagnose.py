"""`adr diagnose`: which assumption of the simulation is wrong."""

import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adr.cli.options import Columns, Json, check_output, cores, parse_columns, print_json
from adr.core.errors import InputError

if TYPE_CHECKING:
    from adr.diagnosis.advice import Advised
    from adr.diagnosis.diagnose import Diagnosis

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
        typer.Option("-o", "--output", metavar="CONFIG", help="Write the config, mended."),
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
    from adr.diagnosis.advice import mended_document
    from adr.diagnosis.checks.width import WidthRequest
    from adr.diagnosis.examination import Subject, examine
    from adr.report.pages import diagnosis_page
    from adr.sysid.reading import position_unit

    if steps is not None and not width:
        raise InputError("--steps is for --width, and does nothing without it.")
    if output is not None and output.suffix.lower() in (".html", ".htm"):
        raise InputError(f"-o {output}: -o writes the mended config. For the report, use --report.")
    subject, recorded = Subject.named(source), LogFiles.read(logs, parse_columns(columns))
    config = subject.config
    inputs = [*logs, config.require_simulation("a diagnosis").urdf_path]
    check_output(output, "-o", [*inputs, Path(source, "config.yaml")])
    check_output(report, "--report", [*inputs, Path(config.source), output])
    with progress_bar("Diagnosing") as progress:
        request = WidthRequest(steps or _WIDTH_STEPS, Controller) if width else None
        found = examine(subject, recorded, progress, cores(), request)
    if output is not None:
        document = mended_document(config, subject.ranges, found.findings, output)
        write_output(output, dump_config(document).encode())
    if report is not None:
        write_output(report, diagnosis_page(config, found).encode())
    if as_json:
        print_json(_finite(_document(found)))
        return
    print(*_lines(found, position_unit(config)), sep="\n")
    for path in filter(None, (output, report)):
        print(f"Wrote {path}.")
    if report is None:
        print("For the evidence, traces and an animation, add --report FILE.html.")


def _document(found: "Diagnosis") -> dict[str, Any]:
    return {
        "findings": [
            vars(each.finding)
            | {"sizes": list(map(vars, each.finding.sizes))}
            | {"covered": each.covered, "change": each.change}
            for each in found.findings
        ],
        "checks": list(map(vars, found.checks)),
        "position_rmse": found.rmse,
        "position_rmse_mended": found.rmse_mended,
    }


def _finite(content: Any) -> Any:
    """JSON has no infinity, which here means that there is no limit."""
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(_finite, content))
    return None if content == math.inf else content


def _lines(found: "Diagnosis", unit: str) -> Iterator[str]:
    if found.findings:
        yield f"Position RMSE in {unit}: {found.rmse:.3g} now, {found.rmse_mended:.3g} mended."
        yield "  In the median window with motion: {:.3g} now, {:.3g} mended.".format(
            *found.typical
        )
    else:
        yield f"No findings: the simulation follows these logs within {found.rmse:.2g} {unit}."
    for rank, each in enumerate(found.findings, 1):
        yield f"\n{rank}. {each.heading}: {each.weight}"
        yield from (textwrap.indent(line, "   ") for line in _details(each))
    yield "\nChecks:"
    for check in found.checks:
        text = " ".join(filter(None, [f"{check.name}:", check.verdict, check.lacks]))
        yield textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    ")


def _details(advised: "Advised") -> Iterator[str]:
    finding = advised.finding
    yield textwrap.fill(finding.summary, 97)
    yield from (f"{size}." for size in finding.sizes)
    yield textwrap.fill(f"{advised.coverage} {finding.advice}", 97)
    if advised.change:
        yield textwrap.indent(advised.entries, "  ")
