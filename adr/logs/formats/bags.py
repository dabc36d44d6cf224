"""Reads the messages of MCAP files and of ROS 1 and ROS 2 bags, and finds which files are one."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from adr.logs.columns import ColumnMatcher
from adr.logs.formats import ros_messages
from adr.logs.formats.compression import Unpacker, damage_refused
from adr.logs.table import check_size

_SUFFIXES = {b"\x89MCAP": ".mcap", b"#ROSBAG": ".bag", b"SQLite format 3\0": ".db3"}
_REPAIR = "If its recording was cut off, fix it with mcap recover or rosbag reindex."
_MAX_PAUSE = 1.0  # Seconds between the files of one recording

Messages = list[tuple[float, Any]]  # Each with the time of its recording


@dataclass(frozen=True)
class BagPart:
    """One file of a bag."""

    name: str
    digest: str
    start: float
    end: float
    topics: dict[str, Messages] = field(default_factory=lambda: defaultdict(list))
    unread: set[str] = field(default_factory=set)  # The topics of other types


def bag_suffix(content: bytes) -> str | None:
    """Return the file suffix by which rosbags knows the format, or None if this is no bag."""
    return next((suffix for magic, suffix in _SUFFIXES.items() if content.startswith(magic)), None)


def read_part(name: str, digest: str, content: bytes, matcher: ColumnMatcher) -> BagPart:
    """Read the topics of the usual types, and those that the mapping names."""
    with (
        tempfile.TemporaryDirectory(prefix="adr-") as folder,
        damage_refused("the bag", _REPAIR, path=f"{folder}{os.sep}"),
    ):
        from rosbags.highlevel import AnyReader

        path = Path(folder, f"log{bag_suffix(content)}")
        path.write_bytes(content)
        with AnyReader([path], default_typestore=_standard_types()) as reader:
            part = BagPart(name, digest, reader.start_time / 1e9, reader.end_time / 1e9)
            wanted = []
            for connection in reader.connections:
                is_usual = ros_messages.is_read_without_mapping(connection.msgtype)
                is_defined = connection.msgtype in reader.typestore.types
                if is_defined and (is_usual or matcher.mentions(f"{connection.topic}/")):
                    wanted.append(connection)
                elif is_defined:
                    part.unread.add(connection.topic)
                else:
                    part.unread.add(f"{connection.topic} (the bag does not define its type)")
            check_size(rows=sum(connection.msgcount for connection in wanted))
            unpacker = Unpacker()  # A bag may compress each message.
            # To rosbags, no connections means all.
            for connection, time, data in reader.messages(wanted) if wanted else ():
                data = data if path.suffix == ".bag" else unpacker.unpacked(bytes(data))
                message = reader.deserialize(data, connection.msgtype)
                part.topics[connection.topic].append((time / 1e9, message))
    return part


def recordings(parts: Iterable[BagPart]) -> list[list[BagPart]]:
    """Group the files of which each begins where another ends, or has other topics beside it."""

    def belongs(part: BagPart, other: BagPart) -> bool:
        follows = abs(part.start - other.end) < min(_MAX_PAUSE, part.start - other.start)
        return follows or (part.start < other.end and part.topics.keys().isdisjoint(other.topics))

    groups: list[list[BagPart]] = []
    for part in sorted(parts, key=lambda part: part.start):
        own = (group for group in groups if any(belongs(part, other) for other in group))
        if (group := next(own, None)) is None:
            groups.append(group := [])
        group.append(part)
    return groups


@cache
def _standard_types() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.LATEST)
