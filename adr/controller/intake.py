"""Checks each kind of measurement as it arrives, and makes its entry for the ledger."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from adr.config import Config
from adr.core.errors import BusyError, InputError
from adr.core.measurements import LogFiles, Origin, Outcomes, Value
from adr.estimation.fleet import evidence_of
from adr.estimation.ledger import Ledger
from adr.store import StoredMeasurement
from adr.sysid.reading import Contents, describe_files

_YEAR_2001 = 978_307_200  # A clock that was never set shows 1970, or 2000.
_MIN_STDERR, _MAX_STDERR = 1e-30, 1e30
_MAX_BYTES_CHECKED = 4 * 2**20  # Larger logs are left to the fit: parsing takes much memory.


def value_entry(config: Config, origin: Origin, value: Value) -> StoredMeasurement:
    heading = (origin.id, origin.robot, origin.time, value.digest())
    return _with_evidence(
        config, StoredMeasurement(*heading, "value", dict(vars(value)), "applied")
    )


def outcomes_entry(origin: Origin, outcomes: Outcomes, simulated: float) -> StoredMeasurement:
    """Make the entry of real episodes, with the success rate in simulation to compare them to."""
    heading = (origin.id, origin.robot, origin.time, outcomes.digest())
    counts = {name: int(count) for name, count in vars(outcomes).items()}
    return StoredMeasurement(*heading, "outcomes", counts | {"simulated": simulated}, "applied")


def logs_entry(config: Config, origin: Origin, logs: LogFiles) -> StoredMeasurement:
    heading = (origin.id, origin.robot, origin.time, logs.digest())
    files = [{"name": file.name, "digest": file.digest()} for file in logs.files]
    # The mapping is stored whole, so that a later config cannot change how the logs are read.
    small = sum(file.size() for file in logs.files) <= _MAX_BYTES_CHECKED
    contents = describe_files(config, logs) if small else Contents(dict(logs.columns))
    return StoredMeasurement(*heading, "logs", {"files": files, **vars(contents)}, "pending")


def with_possible_time(entry: StoredMeasurement, now: float) -> StoredMeasurement:
    """Judge a measurement by its arrival, if its time is yet to come or from an unset clock."""
    if _YEAR_2001 <= entry.time <= now:
        return entry
    return replace(entry, data=entry.data | {"judged_time": now})


def with_possible_times(
    entries: Iterable[StoredMeasurement], now: float
) -> Iterator[StoredMeasurement]:
    """Do so for stored entries whose arrival was not noted: each goes after the one before."""
    previous = 0.0
    for entry in entries:
        is_unset = entry.time < _YEAR_2001 <= previous
        if "judged_time" not in entry.data and (is_unset or entry.time > now):
            entry = replace(entry, data=entry.data | {"judged_time": previous})
        previous = max(previous, entry.judged_time)
        yield entry


def check_queue(origin: Origin, ledger: Ledger, limit: float) -> None:
    if len(ledger.pending) >= limit and origin.id not in ledger:
        raise BusyError(f"{limit} measurements wait for their fit already. Send this one later.")


def find_duplicate(
    entry: StoredMeasurement, ledger: Ledger, batch: Mapping[str, StoredMeasurement]
) -> StoredMeasurement | None:
    """Return the measurement, stored or in the same batch, that this one repeats, if any."""
    known = ledger[entry.id] if entry.id in ledger else batch.get(entry.id)
    if known is not None and (known.robot, known.digest) != (entry.robot, entry.digest):
        raise InputError(f'the id "{entry.id}" belongs to another measurement. Use a new id.')
    return known or ledger.find_duplicate(entry)


def revalidate(config: Config, entry: StoredMeasurement) -> StoredMeasurement:
    """Return an entry as it stands after the config's parameters have changed."""
    if entry.kind == "logs":  # The old evidence stands until the new fit ends.
        return replace(entry, state="pending", reason="")
    if entry.kind == "value":
        try:
            return _with_evidence(config, entry)
        except InputError as error:
            return replace(entry, fault=str(error), evidence=None)
    return entry


def _with_evidence(config: Config, entry: StoredMeasurement) -> StoredMeasurement:
    """Check a value's entry, and add its evidence."""
    space = config.space
    value = entry.value
    # A value of one part, such as a foot, counts for the draw that it shares with others.
    shared = (parameter.name for parameter in space.parameters if value.name in parameter.targets)
    value = replace(value, name=next(shared, value.name))
    space.check(value.name, value.value)
    if not _MIN_STDERR <= value.stderr <= _MAX_STDERR:
        raise InputError(
            f"{value.name}: the standard error must be above 0 and below {_MAX_STDERR:g}, "
            f"not {value.stderr:g}."
        )
    vague = value.stderr > space.span[space.index(value.name)]
    fault = f"a standard error of {value.stderr:g} is wider than the limits, and tells nothing."
    return replace(entry, evidence=evidence_of(value), fault=fault if vague else "")
