"""Writes a report on each held log of a service, from a process of its own."""

import contextlib
import hashlib
import logging
import os
import re
from pathlib import Path

from adr.config import Config
from adr.controller import Controller
from adr.core.errors import AdrError, InputError
from adr.core.files import write_atomically, writing_to
from adr.core.process import run_in_process
from adr.service.jobs.background import Ending, in_background
from adr.store import RunDirectory, StoredMeasurement, saved_logs

_POLL_SECONDS = 2.0
_NICENESS = 10

_log = logging.getLogger(__name__)


def diagnosing(
    config: Config, directory: RunDirectory, controller: Controller
) -> contextlib.AbstractContextManager[None]:
    return in_background(_keep_up, config, directory, controller)


def report_of(directory: RunDirectory, id: str) -> Path:
    """An id comes from the wire, so only its plain characters go into the name."""
    plain, digest = re.sub(r"[^A-Za-z0-9]+", "-", id)[:40], hashlib.sha256(id.encode()).hexdigest()
    return directory.reports / f"held-{plain}-{digest[:8]}.html"


def _keep_up(
    config: Config, directory: RunDirectory, controller: Controller, ending: Ending
) -> None:
    tried: set[str] = set()
    while config.simulation is not None and not ending.wait(_POLL_SECONDS):
        for entry in controller._held_logs():
            if entry.id in tried or (path := report_of(directory, entry.id)).exists():
                continue
            tried.add(entry.id)
            try:
                page = run_in_process(_page, config, directory, entry, waiting=ending.check)
                with writing_to(directory.reports):
                    directory.reports.mkdir(exist_ok=True)
                write_atomically(path, page.encode())
                _log.info("Measurement %s is held, and diagnosed in %s.", entry.id, path)
            except Exception as error:
                known = isinstance(error, AdrError)
                _log.warning("%s could not be diagnosed: %s", entry.id, error, exc_info=not known)


def _page(config: Config, directory: RunDirectory, entry: StoredMeasurement) -> str:
    os.nice(_NICENESS)
    from adr.diagnosis.examination import Subject, examine
    from adr.report.pages import (
        diagnosis_page,
        refusal_page,  # Late, since the service needs neither.
    )

    notice = f"Robot {entry.robot} sent this as {entry.id}. It is held: {entry.reason}"
    try:
        found = examine(Subject.of_run(config, directory), saved_logs(directory.logs, entry).read())
    except InputError as error:
        return refusal_page(config, notice, str(error))
    return diagnosis_page(config, found, notice)
