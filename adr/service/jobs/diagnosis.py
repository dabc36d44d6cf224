"""Writes a diagnosis of each held log, from a process of its own."""

import hashlib
import logging
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adr.config import Config
from adr.core.errors import AdrError, InputError
from adr.core.files import write_atomically, writing_to
from adr.core.process import run_in_process
from adr.service.jobs.periodic import CheckCancelled, Job
from adr.store import RunDirectory, StoredMeasurement, stored_logs

_NICENESS = 10

_log = logging.getLogger(__name__)


@dataclass
class DiagnosisJob(Job):
    """The periodic job that writes an HTML report on each held log, once."""

    PERIOD = 2.0
    _tried_ids: set[str] = field(default_factory=set)

    def poll(self, check_cancelled: CheckCancelled) -> None:
        for entry in self.controller.held_logs():
            path = _report_path(self.directory, entry.id)
            if entry.id in self._tried_ids or path.exists():
                continue
            self._tried_ids.add(entry.id)
            diagnose = partial(_diagnose, self.config, self.directory, entry)
            try:
                page = run_in_process(diagnose, while_waiting=check_cancelled, niceness=_NICENESS)
                with writing_to(path.parent):
                    path.parent.mkdir(exist_ok=True)
                write_atomically(path, page.encode())
                _log.info("Measurement %s is held, and diagnosed in %s.", entry.id, path)
            except Exception as error:
                is_bug = not isinstance(error, AdrError)
                _log.warning("%s could not be diagnosed: %s", entry.id, error, exc_info=is_bug)


def _report_path(directory: RunDirectory, id: str) -> Path:
    """Return the report's path. Clients choose ids, so only plain characters go into its name."""
    plain = re.sub(r"[^A-Za-z0-9]+", "-", id)[:40]
    digest = hashlib.sha256(id.encode()).hexdigest()
    return directory.reports / f"held-{plain}-{digest[:8]}.html"


def _diagnose(config: Config, directory: RunDirectory, entry: StoredMeasurement) -> str:
    """Return the report as HTML."""
    # Imported here, since the service's own process needs neither.
    from adr.diagnosis.diagnose import Subject, diagnose_logs
    from adr.report.pages import diagnosis_page, refusal_page

    notice = f"Robot {entry.robot} sent this as {entry.id}. It is held: {entry.reason}"
    try:
        diagnosis = diagnose_logs(
            Subject.of_run(config, directory), stored_logs(directory.logs, entry)
        )
    except InputError as error:
        return refusal_page(config, notice, str(error))
    return diagnosis_page(config, diagnosis, notice)
