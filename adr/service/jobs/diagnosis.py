"""Writes a diagnosis of each held log, from a process of its own."""

import hashlib
import logging
import re
from pathlib import Path

from adr.config import Config
from adr.controller import Controller
from adr.core.errors import AdrError, InputError
from adr.core.files import write_atomically, writing_to
from adr.core.process import run_in_process
from adr.service.jobs.periodic import CheckCancelled
from adr.store import RunDirectory, StoredMeasurement, stored_logs

_NICENESS = 10

_log = logging.getLogger(__name__)


class DiagnosisJob:
    """The periodic job that writes an HTML report on each held log, once."""

    PERIOD = 2.0

    def __init__(self, config: Config, directory: RunDirectory, controller: Controller) -> None:
        self._config = config
        self._directory = directory
        self._controller = controller
        self._tried: set[str] = set()

    def __call__(self, check_cancelled: CheckCancelled) -> None:
        directory = self._directory
        for entry in self._controller.held_logs():
            path = report_of(directory, entry.id)
            if entry.id in self._tried or path.exists():
                continue
            self._tried.add(entry.id)
            try:
                page = run_in_process(
                    _diagnose,
                    self._config,
                    directory,
                    entry,
                    while_waiting=check_cancelled,
                    niceness=_NICENESS,
                )
                with writing_to(directory.reports):
                    directory.reports.mkdir(exist_ok=True)
                write_atomically(path, page.encode())
                _log.info("Measurement %s is held, and diagnosed in %s.", entry.id, path)
            except Exception as error:
                expected = isinstance(error, AdrError)
                _log.warning(
                    "%s could not be diagnosed: %s", entry.id, error, exc_info=not expected
                )


def report_of(directory: RunDirectory, id: str) -> Path:
    """Return the report's path. Clients choose ids, so only plain characters go into its name."""
    plain = re.sub(r"[^A-Za-z0-9]+", "-", id)[:40]
    digest = hashlib.sha256(id.encode()).hexdigest()
    return directory.reports / f"held-{plain}-{digest[:8]}.html"


def _diagnose(config: Config, directory: RunDirectory, entry: StoredMeasurement) -> str:
    """Return the report as HTML."""
    # Imported here, since the service's own process needs neither.
    from adr.diagnosis.examination import Subject, examine
    from adr.report.pages import diagnosis_page, refusal_page

    notice = f"Robot {entry.robot} sent this as {entry.id}. It is held: {entry.reason}"
    try:
        diagnosis = examine(Subject.of_run(config, directory), stored_logs(directory.logs, entry))
    except InputError as error:
        return refusal_page(config, notice, str(error))
    return diagnosis_page(config, diagnosis, notice)
