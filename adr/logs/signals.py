"""Turns the tables of one file into signals in SI units, with a log for each of its episodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, suggest
from adr.logs.cells import parse_labels, parse_numbers, parse_times
from adr.logs.clock import first_step_back, spread_coarse_times
from adr.logs.columns import Column, ColumnMatcher, surest
from adr.logs.glitches import IMPOSSIBLE, MAX_SENTINELS
from adr.logs.log import Log, Signal
from adr.logs.mapping import EPISODE, TIME
from adr.logs.table import Table, check_size

_MAX_EPISODES = 10_000
_OPTIONAL = (".velocity", ".torque", ".force")  # A flaw in one costs only that channel.


class SignalReader:
    """The signals of one file, by episode. Those without an episode are under ""."""

    def __init__(self, name: str, tables: Sequence[Table], matcher: ColumnMatcher) -> None:
        self._signals: dict[str, dict[str, Signal]] = defaultdict(dict)
        self._columns: dict[str, Column] = {}
        self._empty: dict[str, str] = {}
        self._notes: dict[str, None] = {}
        matches = [matcher.match(table) for table in tables]
        chosen = set(surest(column for columns in matches for column in columns))
        for table, columns in zip(tables, matches, strict=True):
            self._read(table, columns, [column for column in columns if column in chosen])

        matched = [column for columns in matches for column in columns]
        headers = [field.header.strip() for table in tables for field in table.fields]
        unused = dict.fromkeys(headers).keys() - {column.field.header.strip() for column in matched}
        missing = [channel for channel in matcher.channels.units if channel not in self._columns]
        lookalikes = matcher.lookalikes([header for header in headers if header in unused], missing)
        self._file = Log(
            name,
            headers=list(filter(None, dict.fromkeys(header[:80] for header in headers))),
            mapping_keys=frozenset(column.key for column in matched if column.is_mapped),
            sources={channel: column.source() for channel, column in self._columns.items()},
            empty=self._empty,
            notes=[*(note for table in tables for note in table.notes), *self._notes, *lookalikes],
        )

    def logs(self) -> list[Log]:
        shared = self._signals[""]
        episodes = {label: own for label, own in self._signals.items() if label} or {"": {}}
        return [
            replace(self._file, episode=label, signals=shared | own)
            for label, own in episodes.items()
        ]

    def _read(self, table: Table, matched: list[Column], chosen: list[Column]) -> None:
        columns = [column for column in chosen if column.target.channel not in (TIME, EPISODE)]
        if not columns:
            return
        check_size(values=len(table.row_numbers) * len(columns))
        times_of_rows = (column for column in matched if not column.field.is_constant)
        clocks = surest(column for column in times_of_rows if column.target.channel == TIME)
        if not clocks:
            hint = suggest(TIME, (field.header.strip() for field in table.fields), "Columns")
            raise InputError(f"no column for time. {hint} Name it with --column HEADER=time.")
        times = {clock: parse_times(table, clock) for clock in clocks}
        labels = surest(column for column in matched if column.target.channel == EPISODE)
        episodes = _episodes(table, labels[0] if labels else None, times[clocks[0]])
        # Positions go first, so that sparse commands get the times that those have repaired.
        pairs = sorted(
            _with_clocks(table, columns, times), key=lambda each: not _is_position(each[0])
        )
        of_positions = {clock for column, clock in pairs if _is_position(column)}
        for column, clock in pairs:
            self._columns.setdefault(TIME, clock)
            sets_clock = _is_position(column) or clock not in of_positions
            try:
                values = _values_of(table, column)
                signals = {
                    label: self._timed(table, column, times[clock], values, rows, sets_clock)
                    for label, rows in episodes.items()
                    # A table without rows is refused later, as too short.
                    if not np.isnan(values[rows]).all() or not len(values)
                }
                self._add(column, signals)
            except InputError as error:
                if not column.target.channel.endswith(_OPTIONAL):
                    raise
                self._notes[f'the column "{column.field.header}" is not used: {error}'] = None

    def _add(self, column: Column, signals: dict[str, Signal]) -> None:
        channel = column.target.channel
        if not signals:
            self._empty[channel] = column.field.header.strip()
            return
        for label, signal in signals.items():
            other = self._signals[label].setdefault(channel, signal)
            if other is signal:
                continue
            if not np.array_equal([other.time, other.values], [signal.time, signal.values]):
                raise _duplicate_error(self._columns.get(channel, column), column)
        self._columns.setdefault(channel, column)

    def _timed(
        self,
        table: Table,
        column: Column,
        clock: Array,
        values: Array,
        episode: Indices,
        sets_clock: bool,
    ) -> Signal:
        """Return the signal in an episode's rows. If it `sets_clock`, that is repaired."""
        rows = episode[~np.isnan(values[episode])]
        time, values = clock[rows], values[rows]
        if len(untimed := rows[np.isnan(time)]):
            place = table.locate(untimed[0])
            raise InputError(f"{place}: has a value for {column.field.header}, and no time.")
        if (back := first_step_back(time)) is not None:
            raise InputError(
                f"{table.locate(rows[back])}: time goes back from {time[:back].max():.13g} to "
                f"{time[back]:.13g}. Sort the rows, or if another recording begins here, name the "
                "column that tells them apart with --column HEADER=episode."
            )
        latest = np.maximum.accumulate(time)
        if (time < latest).any():
            self._notes["some timestamps lie a little before the one before."] = None
            # A reading without its time is of no use, but a command still came in this order.
            kept = (time == latest) | column.target.channel.endswith((".command", ".enabled"))
            time, values, rows = latest[kept], values[kept], rows[kept]
        time, tick = spread_coarse_times(time, values) if sets_clock else (time, None)
        if tick:
            note = f"the timestamps' resolution is {tick:.2g} s, so the samples were spaced evenly."
            self._notes[note] = None
            own = episode[(rows[0] <= episode) & (episode <= rows[-1])]
            clock[own] = np.interp(own, rows, time)
        # Among samples with one timestamp, the last holds the command that stayed in force.
        last = np.diff(time, append=np.inf) > 0
        return Signal(time[last], values[last])


def _values_of(table: Table, column: Column) -> Array:
    """Return a column in SI units, with NaN for its empty cells."""
    numbers = parse_numbers(table, column)
    garbage = np.flatnonzero(np.abs(numbers) > IMPOSSIBLE)
    if len(np.unique(numbers[garbage])) > MAX_SENTINELS:
        place = f"{table.locate(garbage[0])}: {column.target.channel}"
        raise InputError(f"{place} is {numbers[garbage[0]]:g}, which no robot measures.")
    with np.errstate(over="ignore"):
        return np.clip(numbers * (column.scale() or 1) + column.target.offset, -1e300, 1e300)


def _is_position(column: Column) -> bool:
    return column.target.channel.endswith(".position")


def _episodes(table: Table, column: Column | None, time: Array) -> dict[str, Indices]:
    """Return the rows of each episode. One also begins where the header and time start again."""
    rows = np.arange(len(table.row_numbers))
    restarts = [row for row in table.restarts if 0 < row < len(rows) and time[row] < time[row - 1]]
    if column is None and not restarts:
        return {"": rows}
    parts = np.searchsorted(restarts, rows, side="right")
    labels = parse_labels(column) if column else [""] * len(rows)
    episodes: dict[str, list[int]] = defaultdict(list)
    for row, (part, label) in enumerate(zip(parts.tolist(), labels, strict=True)):
        episodes[f"{part}/{label}"].append(row)
        if len(episodes) > _MAX_EPISODES:
            raise InputError(f"a log may have {_MAX_EPISODES:,} episodes, and this has more.")
    return {label: np.array(members) for label, members in episodes.items()} or {"": rows}


def _with_clocks(
    table: Table, columns: list[Column], times: dict[Column, Array]
) -> Iterator[tuple[Column, Column]]:
    """Pair each column with its time: among several, the one before it, or else the one after."""
    clocks = list(times)
    places = {field: place for place, field in enumerate(table.fields)}
    clock_places = [places[clock.field] for clock in clocks]
    come_first = clock_places[0] < places[columns[0].field]
    all_same = all(np.array_equal(time, times[clocks[0]], True) for time in times.values())
    ends = [*clock_places, len(places)] if come_first else [-1, *clock_places]
    scopes = {clock.field.header.rpartition(".")[0]: clock for clock in clocks}
    scoped = [scopes.get(column.field.header.partition(".")[0]) for column in columns]
    if len(scopes) == len(clocks) and all(scoped):  # As `cmd.time` is that of `cmd.torque`
        yield from zip(columns, filter(None, scoped), strict=True)
        return
    if not all_same and np.diff(ends).min() == 1:  # One of them is the time of nothing.
        raise _duplicate_error(clocks[0], clocks[1])
    for column in columns:
        index = int(np.searchsorted(clock_places, places[column.field])) - come_first
        yield column, clocks[min(index, len(clocks) - 1)]


def _duplicate_error(one: Column, other: Column) -> InputError:
    def name(column: Column) -> str:
        number, header = column.field.number, column.field.header.strip()
        return f'"{header}"' if number is None else f'{number} ("{header}")'

    return InputError(
        f"columns {name(one)} and {name(other)} both hold {one.target.channel}. "
        "Name the right one with --column, or remove the other."
    )
