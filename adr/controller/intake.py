"""Checks each kind of measurement as it arrives, and makes its entry."""

from collections.abc import Mapping
from dataclasses import replace

from adr.config import Config
from adr.core.errors import BusyError, InputError
from adr.core.measurements import LogFiles, Origin, Outcomes, Value
from adr.estimation.fleet import evidence_of
from adr.estimation.ledger import Ledger
from adr.store import StoredMeasurement
from adr.sysid.reading import check_files

_MIN_STDERR, _MAX_STDERR = 1e-30, 1e30
_MAX_BYTES_CHECKED = 4 * 2**20
"""Reading takes many times a log's size in memory, so larger ones are left to the fit."""


def of_value(config: Config, origin: Origin, value: Value) -> StoredMeasurement:
    heading = (origin.id, origin.robot, origin.time, value.digest())
    return _weighed(config, StoredMeasurement(*heading, "value", dict(vars(value)), "applied"))


def of_outcomes(
    config: Config, origin: Origin, outcomes: Outcomes, simulated: float | None
) -> StoredMeasurement:
    """`simulated` is the policy's success rate at the center, to compare them with."""
    heading = (origin.id, origin.robot, origin.time, outcomes.digest())
    expected = config.adaptation.widen_above if simulated is None else simulated
    counts = {name: int(count) for name, count in vars(outcomes).items()}
    return StoredMeasurement(*heading, "outcomes", counts | {"simulated": expected}, "applied")


def of_logs(config: Config, origin: Origin, logs: LogFiles) -> StoredMeasurement:
    heading = (origin.id, origin.robot, origin.time, logs.digest())
    files = [{"name": file.name, "digest": file.digest()} for file in logs.files]
    # The mapping is stored whole, so that a later config cannot change how the logs are read.
    small = sum(file.size() for file in logs.files) <= _MAX_BYTES_CHECKED
    columns = check_files(config, logs) if small else dict(logs.columns)
    return StoredMeasurement(*heading, "logs", {"files": files, "columns": columns}, "pending")


def check_queue(origin: Origin, ledger: Ledger, most: float) -> None:
    if len(ledger.pending) >= most and origin.id not in ledger:
        raise BusyError(f"{most} measurements wait for their fit already. Send this one later.")


def repeated(
    entry: StoredMeasurement, ledger: Ledger, coming: Mapping[str, StoredMeasurement]
) -> StoredMeasurement | None:
    """Return the measurement, stored or about to be, that says all that this one does, if any."""
    known = ledger[entry.id] if entry.id in ledger else coming.get(entry.id)
    if known is not None and (known.robot, known.digest) != (entry.robot, entry.digest):
        raise InputError(f'the id "{entry.id}" belongs to another measurement. Use a new id.')
    return known or ledger.earlier(entry)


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


def _weighed(config: Config, entry: StoredMeasurement) -> StoredMeasurement:
    """A value of one part, such as a foot, counts for the draw that it shares with others."""
    value = Value(**entry.data)
    shared = (each.name for each in config.space.parameters if value.name in each.targets)
    value = replace(value, name=next(shared, value.name))
    config.space.check(value.name, value.value)
    if not _MIN_STDERR <= value.stderr <= _MAX_STDERR:
        raise InputError(
            f"{value.name}: the standard error must be above 0 and below {_MAX_STDERR:g}, "
            f"not {value.stderr:g}."
        )
    vague = value.stderr > config.space.span[config.space.index(value.name)]
    fault = f"a standard error of {value.stderr:g} is wider than the limits, and tells nothing."
    return replace(entry, evidence=evidence_of(value), fault=fault if vague else "")
