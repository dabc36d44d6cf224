"""The SQLite database of a run: the record from which everything else can be rebuilt."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from adr.errors import InputError
from adr.measurements import Evidence, Receipt, State
from adr.parameters import Range, Ranges
from adr.status import Status

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE documents (name TEXT PRIMARY KEY, content TEXT NOT NULL);
CREATE TABLE versions (
    version INTEGER PRIMARY KEY, time REAL NOT NULL, episodes INTEGER NOT NULL,
    cause TEXT NOT NULL, ranges TEXT NOT NULL
);
CREATE TABLE measurements (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, robot TEXT NOT NULL, time REAL NOT NULL,
    digest TEXT NOT NULL, data TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
    evidence TEXT NOT NULL
);
CREATE TABLE samples (number INTEGER PRIMARY KEY, time REAL NOT NULL, status TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class StoredMeasurement:
    id: str
    robot: str
    time: float
    digest: str
    data: dict[str, Any]
    """A value's fields; or the names, digests and column mapping of logs, which are files."""
    state: State
    reason: str = ""
    evidence: Evidence | None = None

    def receipt(self, duplicate: bool = False) -> Receipt:
        return Receipt(self.id, self.state, self.reason, duplicate)


@dataclass(frozen=True)
class Sample:
    """The status at one moment."""

    number: int
    time: float
    status: Status


class Store:
    """One connection. Threads that share it must take turns."""

    def __init__(self, path: Path | None) -> None:
        """Open or create the database at `path`, or one in memory."""
        try:
            self._sql = sqlite3.connect(path or ":memory:", check_same_thread=False)
            [found] = self._sql.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: not the database of a run: {error}.") from None
        if found > FORMAT_VERSION:
            self._sql.close()
            raise InputError(
                f"{path}: written in format {found} by a newer adr; this one reads up to format "
                f"{FORMAT_VERSION}. Upgrade adr."
            )
        if found == 0:
            if self._sql.execute("SELECT * FROM sqlite_master").fetchone():
                self._sql.close()
                raise InputError(f"{path}: not the database of a run: it holds other tables.")
            self._sql.execute("PRAGMA journal_mode = WAL")
            self._sql.executescript(_SCHEMA)

    @classmethod
    def existing(cls, path: Path) -> "Store":
        """Open a run's database to read it, whether or not its controller is running."""
        if not path.is_file():
            raise InputError(f"{path.parent}: not a run directory: it has no {path.name}.")
        return cls(path)

    @contextlib.contextmanager
    def transaction(self, *, durable: bool) -> Iterator[None]:
        """Any transaction outlives this process. A durable one also outlives a power cut."""
        self._sql.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._sql:
            yield

    def document(self, name: str) -> Any:
        row = self._sql.execute("SELECT content FROM documents WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def put_document(self, name: str, content: object) -> None:
        self._sql.execute("REPLACE INTO documents VALUES (?, ?)", (name, json.dumps(content)))

    def latest_version(self) -> Ranges | None:
        query = "SELECT version, cause, ranges FROM versions ORDER BY version DESC LIMIT 1"
        for version, cause, ranges in self._sql.execute(query):
            named = {name: Range(**fields) for name, fields in json.loads(ranges).items()}
            return Ranges(version, cause, named)
        return None

    def add_version(self, ranges: Ranges, time: float, episodes: int) -> None:
        content = json.dumps({name: vars(each) for name, each in ranges.items()})
        self._sql.execute(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?)",
            (ranges.version, time, episodes, ranges.cause, content),
        )

    def measurements(self) -> list[StoredMeasurement]:
        """Return them all, in order of arrival."""
        rows = self._sql.execute(
            "SELECT id, robot, time, digest, data, state, reason, evidence "
            "FROM measurements ORDER BY number"
        )
        return [
            StoredMeasurement(
                id, robot, time, digest, json.loads(data), state, reason, _evidence(evidence)
            )
            for id, robot, time, digest, data, state, reason, evidence in rows
        ]

    def put_measurement(self, measurement: StoredMeasurement) -> None:
        """Add a measurement, or record what became of it."""
        fields = asdict(measurement)
        self._sql.execute(
            "INSERT INTO measurements "
            "VALUES (NULL, :id, :robot, :time, :digest, :data, :state, :reason, :evidence) "
            "ON CONFLICT (id) DO UPDATE SET state = :state, reason = :reason, evidence = :evidence",
            fields | {key: json.dumps(fields[key]) for key in ("data", "evidence")},
        )

    def samples(self, after: int, most: int) -> list[Sample]:
        rows = self._sql.execute(
            "SELECT * FROM samples WHERE number > ? ORDER BY number LIMIT ?", (after, most)
        )
        return [
            Sample(number, time, Status.from_dict(json.loads(status)))
            for number, time, status in rows
        ]

    def add_sample(self, time: float, status: Status) -> None:
        self._sql.execute(
            "INSERT INTO samples VALUES (NULL, ?, ?)", (time, json.dumps(asdict(status)))
        )

    def close(self) -> None:
        self._sql.close()


def _evidence(text: str) -> Evidence | None:
    fields = json.loads(text)
    return Evidence(**fields) if fields else None
