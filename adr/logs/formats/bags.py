"""Reads MCAP files, and ROS 1 and ROS 2 bags, into a table for each topic."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adr.core.errors import InputError
from adr.logs.columns import TIME, ColumnMatcher
from adr.logs.formats.json_table import Record, tabulate
from adr.logs.table import Table, check_row_count

_SUFFIXES = {b"\x89MCAP": ".mcap", b"#ROSBAG": ".bag", b"SQLite format 3\0": ".db3"}
_TYPES = ("JointState", "Imu", "Float64", "Float32", "Float64MultiArray", "Float32MultiArray")
_COMMAND_TOPIC = re.compile("command|cmd|desired|target|goal|setpoint|reference", re.IGNORECASE)
_IMU = {"angular_velocity": "gyro", "linear_acceleration": "accelerometer"}
_JOINT_STATE = {"position": "position", "velocity": "velocity", "effort": "torque"}


def bag_suffix(content: bytes) -> str | None:
    """Return the file suffix by which rosbags knows the format, or None if this is no bag."""
    return next((suffix for magic, suffix in _SUFFIXES.items() if content.startswith(magic)), None)


def read_bag(content: bytes, matcher: ColumnMatcher, control: str) -> list[Table]:
    """Read each topic, with headers `<topic>/<field>`.

    `control` says which field of a `JointState` is the command, on a topic of commands.
    """
    topics: dict[str, list[Record]] = defaultdict(list)
    for topic, received, message in _messages(content):
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        sent = stamp.sec + stamp.nanosec / 1e9 if stamp else 0
        fields = {f"{topic}/{field}": value for field, value in _fields(message)}
        topics[topic].append({"time (s)": sent or received / 1e9, **fields})
    if not topics:
        raise InputError(f"the bag has no messages of the types {', '.join(_TYPES)}.")

    defaults = {
        header: _default_channel(topic, header.removeprefix(f"{topic}/"), control)
        for topic, records in topics.items()
        for header in {header: None for record in records for header in record}
    }
    # Matched across topics, so that a mapped one wins over what another usually means.
    matched = {column.header for column in matcher.match(list(defaults), defaults)}
    defaults = {header: channel for header, channel in defaults.items() if header in matched}
    return [
        tabulate(dict(enumerate(records, 1)), matcher, f"{topic}, message", defaults)
        for topic, records in topics.items()
    ]


def _messages(content: bytes) -> Iterator[tuple[str, int, Any]]:
    """Yield each message with its topic, and the time of its recording in ns."""
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError("reading bags and MCAP needs rosbags: pip install rosbags") from None
    with tempfile.TemporaryDirectory(prefix="adr-") as folder:
        path = Path(folder, f"log{bag_suffix(content)}")
        path.write_bytes(content)
        try:
            with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
                wanted = [
                    connection
                    for connection in reader.connections
                    if connection.msgtype.rpartition("/")[2] in _TYPES
                ]
                if not wanted:
                    return  # To rosbags, no connections means all.
                check_row_count(sum(connection.msgcount for connection in wanted))
                for connection, time, data in reader.messages(wanted):
                    yield connection.topic, time, reader.deserialize(data, connection.msgtype)
        except InputError:
            raise
        except Exception as error:  # Each of its storage plugins has errors of its own.
            cause = str(error).replace(str(path), "it")[:200].rstrip(".")
            raise InputError(
                f"the bag cannot be read: {cause}. If its recording was cut off, "
                "fix it with mcap recover or rosbag reindex."
            ) from None


def _fields(message: Any) -> Iterator[tuple[str, float]]:
    """Yield the numbers of a `JointState`, an `Imu`, an array or a float, each with a name."""
    if hasattr(message, "effort"):
        for field in _JOINT_STATE:
            for joint, value in zip(message.name, getattr(message, field).tolist(), strict=False):
                yield f"{joint}.{field}", value
    elif hasattr(message, "angular_velocity"):
        for field in _IMU:
            # By ROS's convention, a first covariance of −1 marks a field that is not measured.
            if getattr(message, f"{field}_covariance")[0] != -1:
                for axis in "xyz":
                    yield f"{field}.{axis}", getattr(getattr(message, field), axis)
    elif hasattr(message, "layout"):
        yield from ((f"data.{index}", value) for index, value in enumerate(message.data.tolist()))
    else:
        yield "data", message.data


def _default_channel(topic: str, field: str, control: str) -> str:
    """Return the channel that a field means without a mapping, or nothing."""
    part, _, quantity = field.rpartition(".")
    if part in _IMU:
        return f"{_IMU[part]}_{quantity}"
    if quantity not in _JOINT_STATE:
        return TIME if field.startswith(TIME) else ""
    if _COMMAND_TOPIC.search(topic):
        return f"{part}.command" if _JOINT_STATE[quantity] == control else ""
    return f"{part}.{_JOINT_STATE[quantity]}"
