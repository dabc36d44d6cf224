"""Makes a table of each topic of a bag, with headers `<topic>/<field>`, and all on one clock."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError, join_names
from adr.logs.columns import Column, ColumnMatcher, surest
from adr.logs.formats import ros_messages
from adr.logs.formats.bag_clocks import SAME_CLOCK, BagClock, TopicTimes
from adr.logs.formats.bags import BagPart, Messages
from adr.logs.formats.records import Records
from adr.logs.formats.ros_trajectories import Plan, play
from adr.logs.mapping import TIME
from adr.logs.table import Field, Table


def tabulate(parts: Sequence[BagPart], matcher: ColumnMatcher) -> list[Table]:
    topics: dict[str, Messages] = defaultdict(list)
    for part in parts:
        for topic, messages in part.topics.items():
            topics[topic] += messages
    unread = sorted({topic for part in parts for topic in part.unread})
    if not topics:
        raise InputError(
            f"the bag has no joint states, commands or IMU. Its topics: {join_names(unread)}. "
            "To read another type of message, map its fields, as in /TOPIC/FIELD=*.position."
        )
    # A mapping may choose between the stamps and the times of recording.
    choice = next((name for name in ("recorded", "stamp") if matcher.maps(name)), TIME)
    times = {topic: _times(messages, choice != "recorded") for topic, messages in topics.items()}
    plans = [topic for topic, messages in topics.items() if _is_plan(messages)]
    builder = _TableBuilder(matcher.channels.control, f"{choice} (s)")
    for topic in (others := [topic for topic in topics if topic not in plans]):
        builder.add(topic, (ros_messages.numbers_in(message) for _, message in topics[topic]))

    # The positions' clock is the bag's, and the clock of a topic that is not used does not matter.
    used = _used_columns(builder.tables(), matcher)
    clock = BagClock({topic: times[topic] for topic in used.values()}, choice == "stamp")
    for topic in others:
        builder.time(
            topic, clock.times_of(topic) if topic in used.values() else times[topic].recorded
        )

    def position_at(joint: str, time: float) -> float:
        for column, topic in used.items():
            if column.target.channel == f"{joint}.position":
                values = np.array(column.field.cells(), float)
                known = ~np.isnan(values)
                return float(np.interp(time, clock.times_of(topic)[known], values[known]))
        return math.nan

    until = float(clock.from_recorded(np.array([max(part.end for part in parts)]))[0])
    channels = matcher.channels
    commanded = {column.target.channel for column in used}
    is_complete = all(
        f"{joint}.command" in commanded for joint in {*channels.joints} - {*channels.passive}
    )
    for topic in (plan for plan in plans if not is_complete or matcher.mentions(f"{plan}/")):
        starts = clock.starts_of(topic, times[topic])
        earliest = np.maximum(starts, clock.from_recorded(times[topic].recorded) - SAME_CLOCK)
        sent = (message for _, message in topics[topic])
        samples = list(play(list(map(Plan, sent, starts, earliest)), until, position_at))
        builder.add(topic, ([(*key, value) for key, value in row.items()] for _, row in samples))
        builder.time(topic, np.array([time for time, _ in samples]))
    nothing = Table([Field(f"{topic}/…", list) for topic in unread], "", [], notes=clock.notes)
    return [*builder.tables(), nothing]


class _TableBuilder:
    """The fields of all topics, and what they mean without a mapping."""

    def __init__(self, control: str, time_header: str) -> None:
        self._control, self._time_header = control, time_header
        self._fields: dict[str, list[Field]] = {}
        self._rows: dict[str, int] = {}
        self._meanings: dict[str, tuple[str, int]] = {}

    def add(self, topic: str, rows: Iterable[Iterable[tuple[str, str, float]]]) -> None:
        @cache
        def header(joint: str, path: str) -> str:
            text = f"{topic}/{joint}.{path}" if joint else f"{topic}/{path}"
            self._meanings[text] = ros_messages.default_channel(topic, joint, path, self._control)
            return text

        records = Records()
        for row in rows:
            records.add((header(joint, path), value) for joint, path, value in row)
        self._fields[topic], self._rows[topic] = records.fields(), records.count

    def time(self, topic: str, times: Array) -> None:
        self._fields[topic].append(Field(self._time_header, times.copy))

    def tables(self) -> list[Table]:
        best: dict[str, int] = {}
        for channel, rank in self._meanings.values():
            best[channel] = min(rank, best.get(channel, rank))
        defaults = {
            header: channel
            for header, (channel, rank) in self._meanings.items()
            if channel and rank == best[channel]
        }
        return [
            Table(fields, f"{topic}, message", range(1, self._rows[topic] + 1), defaults)
            for topic, fields in self._fields.items()
        ]


def _used_columns(tables: Sequence[Table], matcher: ColumnMatcher) -> dict[Column, str]:
    """Return the columns that give a channel, each with its topic, and positions first."""
    topics = {
        column: table.row_word.rpartition(", ")[0]
        for table in tables
        for column in matcher.match(table)
        if column.target.channel != TIME
    }
    chosen = sorted(surest(topics), key=lambda each: not each.target.channel.endswith(".position"))
    return {column: topics[column] for column in chosen}


def _is_plan(messages: Messages) -> bool:
    first = messages[0][1]
    return first.__msgtype__.endswith(f"/{ros_messages.TRAJECTORY}") and hasattr(first, "points")


def _times(messages: Messages, with_stamps: bool) -> TopicTimes:
    stamps = [ros_messages.stamp_of(message) * with_stamps for _, message in messages]
    return TopicTimes(np.array(stamps), np.array([time for time, _ in messages]))
