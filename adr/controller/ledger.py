"""The measurements of an experiment: checked, kept, and combined into the estimate."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from adr import twin
from adr.calibrate.estimate import combine, evidence_of
from adr.config import Config
from adr.errors import InputError
from adr.files import read_file, write_atomically
from adr.measurements import Belief, Evidence, LogFile, Logs, Measurement, Value
from adr.store import StoredMeasurement

_LONGEST_ID = 200
_LEAST_STDERR, _MOST_STDERR = 1e-30, 1e30


class Ledger:
    """An in-memory view. The controller writes each entry to the store before it `put`s it."""

    def __init__(self, config: Config, entries: Iterable[StoredMeasurement]) -> None:
        self._config = config
        self._entries = {entry.id: entry for entry in entries}

    def __getitem__(self, id: str) -> StoredMeasurement:
        if id not in self._entries:
            raise InputError(f'no measurement has the id "{id}".')
        return self._entries[id]

    def put(self, entry: StoredMeasurement) -> None:
        self._entries[entry.id] = entry

    def earlier(self, entry: StoredMeasurement) -> StoredMeasurement | None:
        """Return the measurement that this one repeats, if any."""
        known = self._entries.get(entry.id)
        if known is not None and (known.robot, known.digest) != (entry.robot, entry.digest):
            raise InputError(f'the id "{entry.id}" belongs to another measurement. Use a new id.')
        return known

    def next_pending(self) -> StoredMeasurement | None:
        return next((entry for entry in self._entries.values() if entry.state == "pending"), None)

    def to_refit(self) -> list[StoredMeasurement]:
        """Return every log as pending again. Its old evidence stands until the new fit ends."""
        logs = (entry for entry in self._entries.values() if "files" in entry.data)
        return [replace(entry, state="pending", reason="") for entry in logs]

    def belief(self) -> Belief:
        by_robot = defaultdict(list)
        for entry in self._entries.values():
            if entry.evidence is not None:
                by_robot[entry.robot].append(entry.evidence)
        return combine(self._config.space, by_robot)

    def summary(self) -> dict[str, int]:
        """Return the fields of `Status` that count measurements."""
        states = Counter(entry.state for entry in self._entries.values())
        return {
            "measurements": states.total(),
            "pending_measurements": states["pending"],
            "held_measurements": states["held"],
        }


def admit(config: Config, measurement: Measurement) -> StoredMeasurement:
    """Check a measurement in full, and return its entry."""
    for field, text in (("id", measurement.id), ("robot", measurement.robot)):
        if not (0 < len(text) <= _LONGEST_ID and text.isprintable()):
            raise InputError(
                f"a measurement's {field} must have 1 to {_LONGEST_ID} printable characters."
            )
    if not math.isfinite(measurement.time):
        raise InputError(f"a measurement's time must be finite, not {measurement.time}.")
    data = measurement.data
    heading = (measurement.id, measurement.robot, measurement.time, data.digest())
    if isinstance(data, Value):
        config.space.check(data.name, data.value)
        if not _LEAST_STDERR <= data.stderr <= _MOST_STDERR:
            raise InputError(
                f"{data.name}: the standard error must be finite and above 0, not {data.stderr:g}."
            )
        return StoredMeasurement(*heading, asdict(data), "applied", evidence=evidence_of(data))
    twin.read_logs(config, data)
    files = [{"name": file.name, "digest": file.digest()} for file in data.files]
    # The mapping is stored whole, so that a later config cannot change how the logs are read.
    columns = twin.column_mapping(config, data)
    return StoredMeasurement(*heading, {"files": files, "columns": columns}, "pending")


def conclude(config: Config, entry: StoredMeasurement, fitted: Evidence | str) -> StoredMeasurement:
    """Return the entry of logs after their fit, given its evidence or why it failed."""
    if isinstance(fitted, Evidence):
        if combine(config.space, {entry.robot: [fitted]}).identified.any():
            return replace(entry, state="applied", evidence=fitted)
        fitted = "the logs determine no parameter. Record more motion, with a varied command."
    return replace(entry, state="held", reason=fitted, evidence=None)


def describe(entry: StoredMeasurement) -> str:
    files = entry.data.get("files")
    what = ", ".join(file["name"] for file in files) if files else str(Value(**entry.data))
    return f"measurement {entry.id} of robot {entry.robot}: {what}"


def save_logs(folder: Path, logs: Logs) -> None:
    folder.mkdir(exist_ok=True)
    for file in logs.files:
        write_atomically(folder / f"{file.digest()}.csv", file.content)


def load_logs(folder: Path, entry: StoredMeasurement) -> Logs:
    files = (
        LogFile(file["name"], read_file(folder / f"{file['digest']}.csv"))
        for file in entry.data["files"]
    )
    return Logs(tuple(files), entry.data["columns"])
