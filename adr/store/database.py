"""The SQLite database of a run: the record from which everything else can be rebuilt."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from adr.core.errors import DiskFullError, InputError
from adr.core.estimate import Evidence
from adr.core.files import is_writable
from adr.core.parameters import Range, Ranges
from adr.core.status import Status
from adr.estimation.stored_measurement import StoredMeasurement
from adr.store.migrations import from_format_1

FORMAT_VERSION = 2
_FULL_VERSION_EVERY = 64  # The versions between hold only the ranges that changed.
_FIELDS = [field.name for field in fields(StoredMeasurement)]
_PUT_MEASUREMENT = (
    f"INSERT INTO measurements ({', '.join(_FIELDS)}) VALUES (:{', :'.join(_FIELDS)}) "
    f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{key} = :{key}' for key in _FIELDS)}"
)

_SCHEMA = f"""
BEGIN;
CREATE TABLE documents (name TEXT PRIMARY KEY, content TEXT NOT NULL);
CREATE TABLE versions (
    version INTEGER PRIMARY KEY, time REAL NOT NULL, episodes INTEGER NOT NULL,
    cause TEXT NOT NULL, ranges TEXT NOT NULL
);
CREATE TABLE measurements (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, robot TEXT NOT NULL, time REAL NOT NULL,
    digest TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL, state TEXT NOT NULL,
    reason TEXT NOT NULL, evidence TEXT NOT NULL, fault TEXT NOT NULL, verdict TEXT, step INTEGER
);
CREATE TABLE samples (number INTEGER PRIMARY KEY, time REAL NOT NULL, status TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Sample:
    """The status at one moment."""

    number: int
    time: float
    status: Status

    @property
    def step(self) -> int:
        return self.status.steps or self.status.episodes


class Store:
    """A connection to a run's database. Threads that share it need a lock."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        """Open or create the database at `path`, or one in memory that spills to a hidden file."""
        self._path = path or "the temporary folder"
        if path is not None:
            check_format(path)
        try:
            with ExitStack() as resources, self._detecting_full_disk():
                if path is not None and read_only:
                    self._sql = sqlite3.connect(_unwritable(path, resources), uri=True)
                else:
                    self._sql = sqlite3.connect(path or "", check_same_thread=False)
                resources.callback(self._sql.close)
                self._prepare_schema(read_only)
                self.close = resources.pop_all().close
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: not the database of a run: {error}.") from None

    def _prepare_schema(self, read_only: bool) -> None:
        is_new = _format_version(self._sql, self._path) == 0
        if is_new and (read_only or self._sql.execute("SELECT * FROM sqlite_master").fetchone()):
            raise sqlite3.DatabaseError("it holds other tables")
        if not read_only:
            self._sql.execute("PRAGMA journal_mode = WAL")  # A backup may have lost it.
        if is_new:
            self._sql.executescript(_SCHEMA)

    @classmethod
    def existing(cls, path: Path) -> "Store":
        """Open a run's database to read it, whether or not its controller is running."""
        if not path.is_file():
            raise InputError(f"{path.parent}: not a run directory: it has no {path.name}.")
        return cls(path, read_only=not (is_writable(path) and is_writable(path.parent)))

    def upgrade(self) -> None:
        """Bring an earlier format up to date. Only a run's controller may; readers need not."""
        if _format_version(self._sql, self._path) == FORMAT_VERSION:
            return
        names = [name for [name] in self._sql.execute("SELECT name FROM documents")]
        documents = {name: self.document(name) for name in names}
        with self.transaction(durable=True):
            self._sql.execute("BEGIN")
            for name, content in from_format_1(documents).items() if "tally" in names else ():
                self.put_document(name, content)
            self._sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self, *, durable: bool) -> Iterator[None]:
        """Write all or nothing. It outlives this process and, if `durable`, a power cut too."""
        self._sql.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._detecting_full_disk(), self._sql:
            yield

    @contextmanager
    def _detecting_full_disk(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_FULL":
                raise DiskFullError(self._path) from None
            if error.sqlite_errorname.startswith("SQLITE_IOERR"):  # As at a quota.
                raise DiskFullError(self._path, "the disk is full or failing") from None
            raise

    def document(self, name: str) -> Any:
        row = self._sql.execute("SELECT content FROM documents WHERE name = ?", (name,)).fetchone()
        return row and (row[0] if isinstance(row[0], bytes) else json.loads(row[0]))

    def put_document(self, name: str, content: object) -> None:
        """Store bytes as they are, and anything else as JSON."""
        stored = content if isinstance(content, bytes) else json.dumps(content)
        self._sql.execute("REPLACE INTO documents VALUES (?, ?)", (name, stored))

    def latest_version(self) -> Ranges | None:
        [latest] = self._sql.execute("SELECT max(version) FROM versions").fetchone()
        return None if latest is None else self.versions(after=latest - 1, limit=1)[0]

    def history_page(self, after: int) -> list[Ranges]:
        """Return the next few versions, or none at the end."""
        return self.versions(after, _FULL_VERSION_EVERY - after % _FULL_VERSION_EVERY)

    def versions(self, after: int, limit: int) -> list[Ranges]:
        """Return up to `limit` versions after the given one, oldest first."""
        after = min(after, 2**62)  # So that no number is too large to ask for.
        rows = self._sql.execute(
            "SELECT ranges, version, cause, time, episodes FROM versions "
            "WHERE version > ? AND version <= ? ORDER BY version",
            (after - after % _FULL_VERSION_EVERY, after + limit),
        )
        versions, ranges = [], {}
        for text, version, *metadata in rows:
            if isinstance(stored := json.loads(text), dict):
                ranges = {name: Range(**ends) for name, ends in stored.items()}
            else:
                ranges = ranges | {name: Range(*ends) for name, *ends in stored}
            if version > after:
                versions.append(Ranges(ranges, version, *metadata))
        return versions

    def add_version(self, ranges: Ranges, previous: Ranges) -> None:
        content: object
        if ranges.version % _FULL_VERSION_EVERY == 1 or list(ranges) != list(previous):
            content = {name: vars(ends) for name, ends in ranges.items()}
        else:
            changed = ((name, ends) for name, ends in ranges.items() if ends != previous[name])
            content = [[name, *vars(ends).values()] for name, ends in changed]
        self._sql.execute(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?)",
            (ranges.version, ranges.time, ranges.episodes, ranges.cause, json.dumps(content)),
        )

    def measurements(self) -> list[StoredMeasurement]:
        """Return all measurements, in order of arrival."""
        rows = self._sql.execute(f"SELECT {', '.join(_FIELDS)} FROM measurements ORDER BY number")
        return [_decode_measurement(dict(zip(_FIELDS, row, strict=True))) for row in rows]

    def put_measurement(self, measurement: StoredMeasurement) -> None:
        """Add a measurement, or record what became of it."""
        evidence = json.dumps(measurement.evidence and vars(measurement.evidence))
        row = vars(measurement) | {"data": json.dumps(measurement.data), "evidence": evidence}
        self._sql.execute(_PUT_MEASUREMENT, row)

    def samples(self, after: int, limit: int) -> list[Sample]:
        return self._samples("WHERE number > ? ORDER BY number LIMIT ?", (after, limit))

    def overview(self, about: int) -> list[Sample]:
        """Return roughly `about` samples, spread over the run, the first and last included."""
        [last] = self._sql.execute("SELECT max(number) FROM samples").fetchone()
        return self._samples(
            "WHERE (number - 1) % ? = 0 OR number = ? ORDER BY number", (last // about + 1, last)
        )

    def add_sample(self, time: float, status: dict[str, Any]) -> None:
        self._sql.execute("INSERT INTO samples VALUES (NULL, ?, ?)", (time, json.dumps(status)))

    def _samples(self, condition: str, arguments: tuple[int, int]) -> list[Sample]:
        rows = self._sql.execute(f"SELECT * FROM samples {condition}", arguments)
        return [
            Sample(number, time, Status.from_dict(json.loads(text))) for number, time, text in rows
        ]


def _unwritable(path: Path, resources: ExitStack) -> str:
    """Return the URI of a database beside which SQLite cannot make the index of its log."""
    log, index = (path.with_name(f"{path.name}-{suffix}") for suffix in ("wal", "shm"))
    if not log.exists():
        return f"{path.absolute().as_uri()}?immutable=1"
    if index.exists():  # Another user's controller may be running.
        return f"{path.absolute().as_uri()}?mode=ro"
    # The latest commits are in the log, which an immutable database would not read.
    copy = Path(resources.enter_context(TemporaryDirectory()))
    for file in (path, log):
        shutil.copyfile(file, copy / file.name)
    return (copy / path.name).as_uri()


def check_format(path: Path) -> None:
    """Refuse a newer format without leaving a trace, as opening it in any other way would."""
    uri = f"{path.absolute().as_uri()}?immutable=1&mode=ro"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as sql:
        _format_version(sql, path)


def _format_version(sql: sqlite3.Connection, path: object) -> int:
    version: int = sql.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: written in format {version} by a newer adr; this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade adr."
        )
    return version


def _decode_measurement(row: dict[str, Any]) -> StoredMeasurement:
    evidence = json.loads(row["evidence"])
    row.update(data=json.loads(row["data"]), evidence=evidence and Evidence(**evidence))
    return StoredMeasurement(**row)
