"""What a run keeps on disk. docs/reference/files.md describes the format."""

from adr.estimation.stored_measurement import StoredMeasurement as StoredMeasurement
from adr.store.database import Sample as Sample
from adr.store.database import Store as Store
from adr.store.directory import RunDirectory as RunDirectory
from adr.store.log_store import LogStore as LogStore
from adr.store.log_store import stored_logs as stored_logs
