"""Reads a run from its service or from its directory, whichever the options name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import adr
from adr.cli.options import DEFAULT_ADDRESS
from adr.client.endpoint import Endpoint, versions_by_page
from adr.core.errors import InputError
from adr.core.measurements import MeasurementSummary
from adr.core.parameters import Ranges
from adr.core.status import Status


def open_run(
    path: Path | None, server: str | None, experiment: str | None
) -> AbstractContextManager["Endpoint | _SavedRun"]:
    if path is None:
        return adr.connect(server or DEFAULT_ADDRESS, experiment=experiment, wait=False)
    if server is not None or experiment is not None:
        raise InputError("--dir asks no service, so it cannot go with --server or --experiment.")
    return nullcontext(_SavedRun(path))


class _SavedRun:
    """A run directory, read by the same calls as a service."""

    def __init__(self, path: Path) -> None:
        from adr.store import RunDirectory  # Slow to import.

        self._directory = RunDirectory(path)

    def status(self) -> Status:
        return self._directory.read_status()

    def measurements(self) -> list[MeasurementSummary]:
        return [entry.to_summary() for entry in self._directory.measurements()]

    def history(self, after: int) -> Iterator[Ranges]:
        with self._directory.open_store() as store:
            yield from versions_by_page(store.history_page, after)
