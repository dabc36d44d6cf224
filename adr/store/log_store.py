"""The logs of a run, each in a file that is named by its SHA-256."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import cast

from adr.core.errors import DiskFullError
from adr.core.files import sync_folder, writing_to
from adr.core.measurements import IncomingFiles, LogFile, LogFiles
from adr.estimation.stored_measurement import StoredMeasurement

_INCOMING = ".incoming-"


def stored_logs(folder: Path, entry: StoredMeasurement) -> LogFiles:
    files = (LogFile(each["name"], folder / each["digest"]) for each in entry.data["files"])
    return LogFiles(tuple(files), entry.data["columns"])


class LogStore:
    def __init__(self, folder: Path) -> None:
        """For the directory's one controller: it clears away uploads that a crash broke off."""
        self._folder = folder
        for leftover in folder.glob(f"{_INCOMING}*"):
            shutil.rmtree(leftover)

    def logs_of(self, entry: StoredMeasurement) -> LogFiles:
        return stored_logs(self._folder, entry)

    @contextlib.contextmanager
    def receiving(self, incoming: IncomingFiles, columns: Mapping[str, str]) -> Iterator[LogFiles]:
        """Write the logs down as they come. Unless they are kept, they go with the context."""
        with contextlib.ExitStack() as stack:
            with writing_to(self._folder):
                self._folder.mkdir(exist_ok=True)
                folder = stack.enter_context(
                    tempfile.TemporaryDirectory(prefix=_INCOMING, dir=self._folder)
                )
                files = tuple(
                    LogFile(name, _spool(Path(folder), chunks)) for name, chunks in incoming
                )
            yield LogFiles(files, columns)

    @contextlib.contextmanager
    def keeping(self, logs: LogFiles) -> Iterator[None]:
        """Put received logs in place, and take them out again if their entry finds no room."""
        places = {cast(Path, file.source): self._folder / file.digest() for file in logs.files}
        new = {path: place for path, place in places.items() if not place.exists()}
        try:
            with writing_to(self._folder):
                for path, place in new.items():
                    path.replace(place)
                sync_folder(self._folder)
                sync_folder(self._folder.parent)
            yield
        except DiskFullError:
            for place in new.values():
                place.unlink(missing_ok=True)
            raise


def _spool(folder: Path, chunks: Iterable[bytes]) -> Path:
    digest, partial = hashlib.sha256(), folder / "partial"
    with partial.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return partial.replace(folder / digest.hexdigest())
