"""The measurements of an experiment: checked, kept, and combined into the estimate."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from adr import twin
from adr.calibrate.estimate import combine, evidence_of
from adr.config import Config
from adr.errors import InputError
from adr.files import read_file, write_atomically
from adr.measurements import Belief, Evidence, LogFile, Logs, Measurement, Value
from adr.store import StoredMeasurement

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
        """Return the measurement that already says all that this one does, if any."""
        if (known := self._entries.get(entry.id)) is not None:
            if (known.robot, known.digest) != (entry.robot, entry.digest):
                raise InputError(
                    f'the id "{entry.id}" belongs to another measurement. Use a new id.'
                )
            return known
        if not (logs := _logs_of(entry)):
            return None
        for other in self._current(each for each in self._entries.values() if each.state != "held"):
            theirs = _logs_of(other)
            if logs < theirs or (logs == theirs and entry.data["columns"] == other.data["columns"]):
                return other
            if logs & theirs and not logs >= theirs:
                raise InputError(
                    f"some of these logs are part of {describe(other)}. "
                    "Send only the new ones, or all of them together."
                )
        return None

    def next_pending(self) -> StoredMeasurement | None:
        return next((entry for entry in self._entries.values() if entry.state == "pending"), None)

    def reconsidered(self) -> Iterator[StoredMeasurement]:
        """Yield every entry as it stands under other parameters."""
        for entry in list(self._entries.values()):
            if _logs_of(entry):  # The old evidence stands until the new fit ends.
                yield replace(entry, state="pending", reason="")
                continue
            value = Value(**entry.data)
            try:
                self._config.space.check(value.name, value.value)
            except InputError as error:
                yield replace(entry, state="held", reason=str(error), evidence=None)
            else:
                yield replace(entry, state="applied", reason="", evidence=evidence_of(value))

    def belief(self) -> Belief:
        by_robot = defaultdict(list)
        for entry in self._current(each for each in self._entries.values() if each.evidence):
            if entry.evidence is not None:
                by_robot[entry.robot].append(entry.evidence)
        return combine(self._config.space, by_robot)

    @staticmethod
    def _current(entries: Iterable[StoredMeasurement]) -> Iterator[StoredMeasurement]:
        """Leave out those whose logs a later one holds too, so that no log counts twice."""
        seen: set[tuple[str, str]] = set()
        for entry in reversed(list(entries)):
            if seen.isdisjoint(logs := _logs_of(entry)):
                yield entry
            seen |= logs

    def summary(self) -> dict[str, int]:
        """Return the fields of `Status` that count measurements."""
        states = Counter(entry.state for entry in self._entries.values())
        return {
            "measurements": states.total(),
            "pending_measurements": states["pending"],
            "held_measurements": states["held"],
        }


def _logs_of(entry: StoredMeasurement) -> set[tuple[str, str]]:
    return {(entry.robot, file["digest"]) for file in entry.data.get("files", ())}


def admit(config: Config, measurement: Measurement) -> StoredMeasurement:
    """Check a measurement in full, and return its entry."""
    if not math.isfinite(measurement.time):
        raise InputError(f"a measurement's time must be finite, not {measurement.time}.")
    data = measurement.data
    heading = (measurement.id, measurement.robot, measurement.time, data.digest())
    if isinstance(data, Value):
        config.space.check(data.name, data.value)
        if not _LEAST_STDERR <= data.stderr <= _MOST_STDERR:
            raise InputError(
                f"{data.name}: the standard error must be above 0 and below {_MOST_STDERR:g}, "
                f"not {data.stderr:g}."
            )
        return StoredMeasurement(*heading, asdict(data), "applied", evidence=evidence_of(data))
    read = twin.read_logs(config, data)
    files = [{"name": file.name, "digest": file.digest()} for file in data.files]
    # The mapping is stored whole, so that a later config cannot change how the logs are read.
    columns = {header: channel for log in read for header, channel in log.columns.items()}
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
