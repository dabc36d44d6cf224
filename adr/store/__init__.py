"""What a run keeps on disk. docs/run-directory.md describes the format."""

from adr.store.database import Sample, Store
from adr.store.directory import RunDirectory
from adr.store.entry import StoredMeasurement
from adr.store.shelf import SavedLogs, Shelf, saved_logs

__all__ = [
    "RunDirectory",
    "Sample",
    "SavedLogs",
    "Shelf",
    "Store",
    "StoredMeasurement",
    "saved_logs",
]
