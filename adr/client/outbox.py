"""`adr.Outbox`: a robot's measurements, kept on disk until a service has them."""

import contextlib
import io
import json
import sqlite3
import time as clock
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from adr.client.endpoint import Endpoint, MeasurementApi
from adr.core import measurements
from adr.core.arrays import Array
from adr.core.errors import InputError, UnavailableError
from adr.core.files import make_folder, write_atomically
from adr.core.measurements import LogFile, LogFiles, Measurement, Outcomes, PathLike, Receipt, Value

_FORMAT_VERSION = 1
_MANIFEST = "measurement.json"
_FLUSH_SECONDS = 0.5
_IMU_AXES: dict[str, Sequence[str]] = {
    "attitude": ("roll", "pitch", "yaw"),
    "gyro": "xyz",
    "accelerometer": "xyz",
}


class Recorder:
    """A writer of a CSV log whose headers need no column mapping."""

    def __init__(self, file: TextIO, joints: Sequence[str]) -> None:
        self._file = file
        self._joints = [joints] if isinstance(joints, str) else list(joints)
        self._signals: list[str] = []
        self._last_flush = clock.monotonic()

    def add(
        self,
        command: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        *,
        time: float | None = None,
        attitude: ArrayLike | None = None,
        gyro: ArrayLike | None = None,
        accelerometer: ArrayLike | None = None,
    ) -> None:
        """Add one sample, with a number for each joint in SI units. `time` defaults to now.

        The rest is the IMU of a floating base. `attitude` is roll, pitch and yaw, as in a URDF.
        """
        now = clock.monotonic()
        given = {"command": command, "position": position, "velocity": velocity}
        given |= {"attitude": attitude, "gyro": gyro, "accelerometer": accelerometer}
        sample = {name: np.ravel(values) for name, values in given.items() if values is not None}
        for name, values in sample.items():
            parts = _IMU_AXES.get(name, self._joints)
            if len(values) != len(parts) or values.dtype.kind not in "fiu":
                raise InputError(f"{name} needs a number for each of {', '.join(parts)}.")
        if not self._signals:
            self._signals = list(sample)
            headers = (f'"{header}"' for name in sample for header in self._headers(name))
            self._file.write(f"time,{','.join(headers)}\n")
        if uneven := sample.keys() ^ self._signals:
            raise InputError(f"give the {min(uneven)} with every sample, or with none.")
        if "attitude" in sample:
            sample["attitude"] = _quaternion(sample["attitude"])
        cells = (f"{value:.9g}" for values in sample.values() for value in values.tolist())
        self._file.write(f"{now if time is None else time:.6f},{','.join(cells)}\n")
        if now - self._last_flush > _FLUSH_SECONDS:
            self._file.flush()  # Without waiting for the disk, which would stall a control loop.
            self._last_flush = now

    def _headers(self, signal: str) -> list[str]:
        if signal == "attitude":
            return [f"base.q{axis}" for axis in "wxyz"]
        if signal in _IMU_AXES:
            return [f"{signal}_{axis}" for axis in _IMU_AXES[signal]]
        return [f"{joint}.{signal}" for joint in self._joints]


def _quaternion(attitude: Array) -> Array:
    """Convert roll, pitch and yaw. The scalar comes first."""
    (c1, c2, c3), (s1, s2, s3) = np.cos(attitude / 2), np.sin(attitude / 2)
    w, x, y, z = c1 * c2, s1 * c2, c1 * s2, -s1 * s2
    return np.array([c3 * w - s3 * z, c3 * x - s3 * y, c3 * y + s3 * x, c3 * z + s3 * w])


class Outbox(MeasurementApi):
    """A queue on disk with a connection's `submit_*` calls. It needs no network until `send`.

    Each measurement has its id before it reaches the disk, and leaves the disk only once the
    service has acknowledged it. So it counts exactly once, whatever fails in between.
    """

    def __init__(self, folder: PathLike, *, robot: str = measurements.DEFAULT_ROBOT) -> None:
        measurements.check_name("robot", robot)
        self._folder = Path(folder).expanduser().absolute()
        self._robot = robot
        try:
            make_folder(self._folder)
        except OSError as error:
            raise InputError(f"{folder}: cannot hold an outbox: {error.strerror}.") from None

    def __len__(self) -> int:
        """Return how many measurements wait to be sent."""
        self._queue_recordings()
        return len(self._queued_files())

    @contextlib.contextmanager
    def record(self, joints: Sequence[str]) -> Iterator[Recorder]:
        """Record a log, which is queued when the context ends, or after a crash by `send`."""
        name = f"{clock.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        path = self._folder / f"{name}.recording"
        try:
            with _locked(path), path.open("w", encoding="utf-8", newline="") as file:
                file.write(f"# {json.dumps({'robot': self._robot, 'time': clock.time()})}\n")
                file.flush()
                yield Recorder(file, joints)
        finally:
            self._queue_recordings()

    def send(self, service: Endpoint) -> list[Receipt]:
        """Send what waits, oldest first, and return the receipts.

        If the service cannot be reached, the rest waits for the next call. What the service
        refuses goes into the folder `refused`, and raises `InputError` after the others are sent.
        """
        self._queue_recordings()
        receipts: list[Receipt] = []
        refusals: list[str] = []
        # So that a wrong experiment's refusal is not taken for a measurement's. A robot that is
        # out of reach must not wait.
        service.without_retries().status()
        for path in self._queued_files():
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
                refused = self._folder / "refused" / path.name
                refused.parent.mkdir(exist_ok=True)
                refused.with_suffix(".txt").write_text(f"{error}\n", encoding="utf-8")
                refusals.append(f"{path.replace(refused)}: {error}")
        if refusals:
            raise InputError("\n".join(refusals))
        return receipts

    def submit(self, measurement: Measurement) -> Receipt:
        path = self._folder / f"{clock.time_ns():020}-{uuid.uuid4().hex[:6]}.zip"
        write_atomically(path, _pack(measurement))
        return Receipt(measurement.id, "pending")

    def _queued_files(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.zip"))

    def _queue_recordings(self) -> None:
        """Queue every recording that no process is writing any more."""
        for path in sorted(self._folder.glob("*.recording")):
            with contextlib.suppress(BlockingIOError, FileNotFoundError), _locked(path):
                heading, _, rest = path.read_bytes().partition(b"\n")
                # A crash may have cut the last line, and a power cut may have left zeros.
                rest = rest.partition(b"\0")[0]
                if content := rest[: rest.rfind(b"\n") + 1]:
                    origin = json.loads(heading.removeprefix(b"#"))
                    logs = LogFiles((LogFile(f"{path.stem}.csv", content),), {})
                    self.submit(Measurement(path.stem, origin["robot"], origin["time"], logs))
                path.unlink()


@contextlib.contextmanager
def _locked(recording: Path) -> Iterator[None]:
    """Hold a recording's lock, or raise `BlockingIOError`.

    SQLite's is the one lock in Python that every system has, and that ends with its process.
    """
    path = recording.with_suffix(".lock")
    with contextlib.closing(sqlite3.connect(path, timeout=0, check_same_thread=False)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise BlockingIOError(f"{path}: {error}") from None
        yield
    if not recording.exists():
        with contextlib.suppress(OSError):  # Another process has removed it, or has it open.
            path.unlink()


def _pack(measurement: Measurement) -> bytes:
    data = measurement.data
    content = io.BytesIO()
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
            if "files" in fields:
                names = enumerate(fields["files"])
                files = (LogFile(name, archive.read(f"{number}/{name}")) for number, name in names)
                manifest["data"] = LogFiles(tuple(files), fields["columns"])
            else:
                manifest["data"] = Value(**fields) if "stderr" in fields else Outcomes(**fields)
    except (zipfile.BadZipFile, zlib.error, KeyError, json.JSONDecodeError) as error:
        raise InputError(f"the file is damaged: {error}.") from None
    return Measurement(**manifest)
