"""Fills the template. Every name from a config or a log is escaped there."""

import base64
import datetime
import hashlib
from importlib.resources import files
from typing import Any

import jinja2

from adr.config import Config
from adr.diagnosis.diagnose import Diagnosis
from adr.diagnosis.findings import shown
from adr.report.motion_charts import animation, error_chart, trace_charts
from adr.report.run_charts import Run
from adr.sysid.reading import position_unit


def diagnosis_page(config: Config, diagnosis: Diagnosis, notice: str = "") -> str:
    return _page(config, "Diagnosis", [notice], diagnosis, None)


def refusal_page(config: Config, notice: str, refusal: str) -> str:
    return _page(config, "Diagnosis", [notice, f"It cannot be diagnosed: {refusal}"], None, None)


def run_page(config: Config, run: Run, diagnosis: Diagnosis | None, notice: str) -> str:
    return _page(config, "Report", [notice], diagnosis, run)


def _page(
    config: Config, kind: str, notices: list[str], diagnosis: Diagnosis | None, run: Run | None
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "date": _date}
    style, script = (
        files(__package__).joinpath(f"page.{each}").read_text("utf-8") for each in ("css", "js")
    )
    return environment.get_template("page.html").render(
        title=f"{kind} of {config.name}",
        notices=list(filter(None, notices)),
        diagnosis=diagnosis,
        run=run,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **(_motions(config, diagnosis) if diagnosis else {}),
    )


def _motions(config: Config, diagnosis: Diagnosis) -> dict[str, Any]:
    robot = config.require_simulation("a report").model.rig.robot
    motions = [
        {
            "parting": each,
            "charts": [*trace_charts(diagnosis, each), error_chart(diagnosis, each.log)],
            "animation": animation(robot, each),
        }
        for each in diagnosis.partings
    ]
    return {"motions": motions, "unit": position_unit(config)}


def _date(seconds: float) -> str:
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    return f"{epoch + datetime.timedelta(seconds=max(seconds, 0)):%Y-%m-%d %H:%M} UTC"
