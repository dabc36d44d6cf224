"""Buffers the state that follows from episodes and measurements, on its way to the database."""

import logging
from collections.abc import Iterable
from typing import Any

from adr.core.errors import DiskFullError
from adr.core.parameters import Ranges
from adr.store import Store, StoredMeasurement

_log = logging.getLogger(__name__)


class Journal:
    """The writes that wait for the next commit, or for room on a full disk.

    None of them was promised to a client, so training need not stop for them.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.versions: list[tuple[Ranges, Ranges]] = []  # each with the one before it
        self.entries: dict[str, StoredMeasurement] = {}
        self.documents: dict[str, object] = {}
        self.sample: tuple[float, dict[str, Any]] | None = None  # a time and a status
        self.disk_is_full = False

    def commit(
        self, entries: Iterable[StoredMeasurement] = (), durable: bool = True, **documents: object
    ) -> None:
        """Write the buffer and the arguments. On a full disk, raise, and keep only the buffer."""
        with self._store.transaction(durable=durable):
            for ranges, previous in self.versions:
                self._store.add_version(ranges, previous)
            for entry in (*self.entries.values(), *entries):
                self._store.put_measurement(entry)
            for name, content in (self.documents | documents).items():
                self._store.put_document(name, content)
            if self.sample is not None:
                self._store.add_sample(*self.sample)
        self.versions, self.entries, self.documents, self.sample = [], {}, {}, None
        if self.disk_is_full:
            _log.warning("The disk has room again, and all is saved.")
        self.disk_is_full = False

    def flush(self) -> None:
        """Commit if the disk has room, without waiting for it to sync."""
        try:
            self.commit(durable=False)
        except DiskFullError as error:
            if not self.disk_is_full:
                _log.warning("%s Until then, measurements are refused and training goes on.", error)
            self.disk_is_full = True
