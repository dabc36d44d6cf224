"""Writes what follows from episodes and measurements, and keeps it back while the disk is full.

None of this was promised to a client, so training need not stop for it.
"""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from adr.core.errors import DiskFullError
from adr.core.parameters import Ranges
from adr.store import Store, StoredMeasurement

_log = logging.getLogger(__name__)


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions: list[Ranges] = []
        self._entries: dict[str, StoredMeasurement] = {}
        self._documents: dict[str, object] = {}
        self._sample: tuple[float, dict[str, Any]] | None = None
        self.behind = False

    def add_version(self, ranges: Ranges) -> None:
        self._versions.append(ranges)

    def put_entries(self, entries: Iterable[StoredMeasurement]) -> None:
        self._entries.update((entry.id, entry) for entry in entries)

    def put_documents(self, documents: Mapping[str, object]) -> None:
        self._documents.update(documents)

    def add_sample(self, time: float, status: dict[str, Any]) -> None:
        self._sample = time, status

    def commit(
        self,
        entries: Iterable[StoredMeasurement] = (),
        *,
        durable: bool = True,
        **documents: object,
    ) -> None:
        """Write all that waits, and these. If the disk is full, raise and forget these alone."""
        with self._store.transaction(durable=durable):
            for ranges in self._versions:
                self._store.add_version(ranges)
            for entry in (*self._entries.values(), *entries):
                self._store.put_measurement(entry)
            for name, content in (self._documents | documents).items():
                self._store.put_document(name, content)
            if self._sample is not None:
                self._store.add_sample(*self._sample)
        self._versions, self._entries, self._documents, self._sample = [], {}, {}, None
        if self.behind:
            _log.warning("The disk has room again, and all is saved.")
        self.behind = False

    def flush(self) -> None:
        try:
            self.commit(durable=False)
        except DiskFullError as error:
            if not self.behind:
                _log.warning("%s Until then, measurements are refused and training goes on.", error)
            self.behind = True
