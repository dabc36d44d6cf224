"""`adr.Outbox`: a robot's measurements, kept on disk until a service has them."""

import contextlib
import fcntl
import io
import json
import os
import time
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from adr.client.endpoint import Endpoint
from adr.client.measurement_api import MeasurementApi
from adr.client.recorder import Recorder
from adr.core.errors import InputError, UnavailableError
from adr.core.files import write_atomically
from adr.core.measurements import (
    DEFAULT_ROBOT,
    LogFile,
    LogFiles,
    Measurement,
    MeasurementData,
    Outcomes,
    PathLike,
    Receipt,
    Value,
    check_name,
)

_FORMAT_VERSION = 1
_MANIFEST = "measurement.json"


class Outbox(MeasurementApi):
    """Takes the `submit_*` calls of a connection, and needs no network until `send`.

    Each measurement has its id before it reaches the disk, and leaves the disk only once the
    service has acknowledged it. So it counts exactly once, whatever fails in between.
    """

    def __init__(self, folder: PathLike, *, robot: str = DEFAULT_ROBOT) -> None:
        check_name("robot", robot)
        self._folder, self._robot = Path(folder).expanduser().absolute(), robot
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot hold an outbox: {error.strerror}.") from None

    def __len__(self) -> int:
        """Return how many measurements wait to be sent."""
        self._recover()
        return len(self._waiting())

    @contextlib.contextmanager
    def record(self, joints: Sequence[str]) -> Iterator[Recorder]:
        """Record a log, which is queued when the context ends, or after a crash by `send`."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        unlocked, path = self._folder / f".{name}", self._folder / f"{name}.recording"
        try:
            with unlocked.open("w", encoding="utf-8") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                file.write(f"# {json.dumps({'robot': self._robot, 'time': time.time()})}\n")
                file.flush()
                unlocked.rename(path)
                yield Recorder(file, joints)
        finally:
            self._recover()

    def send(self, service: Endpoint) -> list[Receipt]:
        """Send what waits, oldest first, and return the receipts.

        If the service cannot be reached, the rest waits for the next call. What the service
        refuses goes into the folder `refused`, and raises `InputError` after the others are sent.
        """
        self._recover()
        receipts: list[Receipt] = []
        refusals: list[str] = []
        service.status()  # So that a wrong experiment's refusal is not taken for a measurement's.
        for path in self._waiting():
            try:
                receipts.append(service.submit(_unpack(path)))
                path.unlink(missing_ok=True)
            except FileNotFoundError:
                continue  # Another process has sent it.
            except UnavailableError:
                if not refusals:
                    raise
                break
            except InputError as error:
                (aside := self._folder / "refused").mkdir(exist_ok=True)
                (aside / path.name).with_suffix(".txt").write_text(f"{error}\n", encoding="utf-8")
                refusals.append(f"{path.replace(aside / path.name)}: {error}")
        if refusals:
            raise InputError("\n".join(refusals))
        return receipts

    def submit(self, measurement: Measurement) -> Receipt:
        path = self._folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:6]}.zip"
        write_atomically(path, _pack(measurement))
        return Receipt(measurement.id, "pending")

    def _waiting(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.zip"))

    def _recover(self) -> None:
        """Queue every recording that no process is writing any more."""
        for path in sorted(self._folder.glob("*.recording")):
            with contextlib.suppress(BlockingIOError, FileNotFoundError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                heading, _, rest = file.read().partition(b"\n")
                if (content := rest[: rest.rfind(b"\n") + 1]) and os.fstat(file.fileno()).st_nlink:
                    origin = json.loads(heading.removeprefix(b"#"))
                    logs = LogFiles((LogFile(f"{path.stem}.csv", content),), {})
                    self.submit(Measurement(path.stem, origin["robot"], origin["time"], logs))
                path.unlink()


def _pack(measurement: Measurement) -> bytes:
    data, content = measurement.data, io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        if isinstance(data, LogFiles):
            fields = {"files": [file.name for file in data.files], "columns": dict(data.columns)}
            for number, file in enumerate(data.files):
                archive.writestr(f"{number}/{file.name}", file.content)
        else:
            fields = asdict(data)
        manifest = vars(measurement) | {"data": fields, "format": _FORMAT_VERSION}
        archive.writestr(_MANIFEST, json.dumps(manifest, default=lambda number: number.item()))
    return content.getvalue()


def _unpack(path: Path) -> Measurement:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest.pop("format") > _FORMAT_VERSION:
                raise InputError("queued by a newer adr. Upgrade, and move it back.")
            fields = manifest["data"]
            data: MeasurementData
            if "files" in fields:
                names = enumerate(fields["files"])
                files = (LogFile(name, archive.read(f"{number}/{name}")) for number, name in names)
                data = LogFiles(tuple(files), fields["columns"])
            else:
                data = Value(**fields) if "stderr" in fields else Outcomes(**fields)
    except (zipfile.BadZipFile, zlib.error, KeyError, json.JSONDecodeError) as error:
        raise InputError(f"the file is damaged: {error}.") from None
    return Measurement(**manifest | {"data": data})
