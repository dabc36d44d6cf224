"""What a run keeps on disk. docs/run-directory.md describes the format."""

from adr.store.database import Sample, Store
from adr.store.directory import RunDirectory
from adr.store.entry import StoredMeasurement

__all__ = ["RunDirectory", "Sample", "Store", "StoredMeasurement"]
