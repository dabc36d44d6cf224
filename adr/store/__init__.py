"""What a run keeps on disk. docs/run-directory.md describes the format."""

from adr.store.database import Sample, Store, StoredMeasurement
from adr.store.directory import RunDirectory

__all__ = ["RunDirectory", "Sample", "Store", "StoredMeasurement"]
