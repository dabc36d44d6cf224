"""What a run keeps on disk. docs/reference/files.md describes the format."""

from adr.estimation.stored_measurement import StoredMeasurement
from adr.store.database import Sample, Store
from adr.store.directory import RunDirectory
from adr.store.log_store import LogStore, stored_logs

__all__ = [
    "LogStore",
    "RunDirectory",
    "Sample",
    "Store",
    "StoredMeasurement",
    "stored_logs",
]
