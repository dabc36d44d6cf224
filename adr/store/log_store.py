"""The logs of a run, each in a file that is named by its SHA-256."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from adr.core.errors import DiskFullError
from adr.core.files import sync_folder, writing_to
from adr.core.measurements import IncomingFiles, LogFile, LogFiles
from adr.estimation.stored_measurement import StoredMeasurement

_INCOMING = ".incoming-"


def stored_logs(folder: Path, entry: StoredMeasurement) -> LogFiles:
    files = (LogFile(file["name"], folder / file["digest"]) for file in entry.data["files"])
    return LogFiles(tuple(files), entry.data["columns"])


class LogStore:
    """The writer of a run's logs, for its one controller. It removes uploads that a crash left."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for leftover in folder.glob(f"{_INCOMING}*"):
            shutil.rmtree(leftover)

    @contextmanager
    def receiving(self, incoming: IncomingFiles, columns: Mapping[str, str]) -> Iterator[LogFiles]:
        """Spool arriving logs to disk. Unless they are kept, they are removed at the end."""
        with writing_to(self.folder):
            self.folder.mkdir(exist_ok=True)
            temporary = TemporaryDirectory(prefix=_INCOMING, dir=self.folder)
        with temporary as folder:
            with writing_to(self.folder):
                files = [LogFile(name, _spool(Path(folder), chunks)) for name, chunks in incoming]
            yield LogFiles(tuple(files), columns)

    @contextmanager
    def keeping(self, logs: LogFiles) -> Iterator[None]:
        """Put received logs in place, and take them out again if their entry finds no room."""
        targets = {cast(Path, file.source): self.folder / file.digest() for file in logs.files}
        new = {path: target for path, target in targets.items() if not target.exists()}
        try:
            with writing_to(self.folder):
                for path, target in new.items():
                    path.replace(target)
                sync_folder(self.folder)
                sync_folder(self.folder.parent)
            yield
        except DiskFullError:
            for target in new.values():
                target.unlink(missing_ok=True)
            raise


def _spool(folder: Path, chunks: Iterable[bytes]) -> Path:
    digest = hashlib.sha256()
    partial = folder / "partial"
    with partial.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return partial.replace(folder / digest.hexdigest())
