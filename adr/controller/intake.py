"""Checks each kind of measurement as it arrives, and makes its entry."""

import math
from dataclasses import asdict, replace
from pathlib import Path

from adr import twin
from adr.calibrate.estimate import evidence_of
from adr.config import Config
from adr.errors import InputError
from adr.files import read_file, write_atomically
from adr.measurements import LogFile, Logs, Measurement, Outcomes, Value
from adr.store import StoredMeasurement

_LEAST_STDERR, _MOST_STDERR = 1e-30, 1e30


def admit(config: Config, measurement: Measurement, simulated: float | None) -> StoredMeasurement:
    """`simulated` is the policy's success rate at the center, to compare real outcomes with."""
    if not math.isfinite(measurement.time):
        raise InputError(f"a measurement's time must be finite, not {measurement.time}.")
    data = measurement.data
    heading = (measurement.id, measurement.robot, measurement.time, data.digest())
    if isinstance(data, Value):
        return _weighed(config, StoredMeasurement(*heading, "value", asdict(data), "applied"))
    if isinstance(data, Outcomes):
        expected = config.adaptation.widen_above if simulated is None else simulated
        counts = {name: int(count) for name, count in vars(data).items()}
        return StoredMeasurement(*heading, "outcomes", counts | {"simulated": expected}, "applied")
    files = [{"name": file.name, "digest": file.digest()} for file in data.files]
    # The mapping is stored whole, so that a later config cannot change how the logs are read.
    columns = twin.read_logs(config, data).columns
    return StoredMeasurement(*heading, "logs", {"files": files, "columns": columns}, "pending")


def reconsider(config: Config, entry: StoredMeasurement) -> StoredMeasurement:
    """Return an entry as it stands under other parameters."""
    if entry.kind == "logs":  # The old evidence stands until the new fit ends.
        return replace(entry, state="pending", reason="")
    if entry.kind == "value":
        try:
            return _weighed(config, entry)
        except InputError as error:
            return replace(entry, fault=str(error), evidence=None)
    return entry


def save_logs(folder: Path, logs: Logs) -> None:
    folder.mkdir(exist_ok=True)
    for file in logs.files:
        write_atomically(folder / file.digest(), file.content)


def load_logs(folder: Path, entry: StoredMeasurement) -> Logs:
    files = (
        LogFile(each["name"], read_file(folder / each["digest"])) for each in entry.data["files"]
    )
    return Logs(tuple(files), entry.data["columns"])


def _weighed(config: Config, entry: StoredMeasurement) -> StoredMeasurement:
    """A value of one part, such as a foot, counts for the draw that it shares with others."""
    value = Value(**entry.data)
    shared = (each.name for each in config.space.parameters if value.name in each.targets)
    value = replace(value, name=next(shared, value.name))
    config.space.check(value.name, value.value)
    if not _LEAST_STDERR <= value.stderr <= _MOST_STDERR:
        raise InputError(
            f"{value.name}: the standard error must be above 0 and below {_MOST_STDERR:g}, "
            f"not {value.stderr:g}."
        )
    vague = value.stderr > config.space.span[config.space.index(value.name)]
    fault = f"a standard error of {value.stderr:g} is wider than the limits, and tells nothing."
    return replace(entry, evidence=evidence_of(value), fault=fault if vague else "")
