"""Renders the HTML reports. The templates escape every name from a config or a log."""

import base64
import datetime
import hashlib
from importlib.resources import files

import jinja2

from adr.config import Config
from adr.diagnosis.case import Diagnosis
from adr.diagnosis.findings import format_cell
from adr.report.motion_charts import animation, motion_charts
from adr.report.run_charts import Run
from adr.sysid.reading import position_unit


def diagnosis_page(config: Config, diagnosis: Diagnosis, notice: str = "") -> str:
    return _render(config, "Diagnosis", [notice], diagnosis, None)


def refusal_page(config: Config, notice: str, refusal: str) -> str:
    return _render(config, "Diagnosis", [notice, f"It cannot be diagnosed: {refusal}"], None, None)


def run_page(config: Config, run: Run, diagnosis: Diagnosis | None, notice: str) -> str:
    return _render(config, "Report", [notice], diagnosis, run)


def _render(
    config: Config, kind: str, notices: list[str], diagnosis: Diagnosis | None, run: Run | None
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": format_cell, "date": _format_date}
    environment.globals |= {"motion_charts": motion_charts, "animation": animation}
    script = (files(__package__) / "page.js").read_text("utf-8")
    return environment.get_template("page.html").render(
        title=f"{kind} of {config.name}",
        notices=list(filter(None, notices)),
        diagnosis=diagnosis,
        unit=position_unit(config) if diagnosis else "",
        run=run,
        style=(files(__package__) / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _format_date(seconds: float) -> str:
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    return f"{epoch + datetime.timedelta(seconds=max(seconds, 0)):%Y-%m-%d %H:%M} UTC"
