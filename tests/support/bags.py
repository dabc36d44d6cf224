"""Writes ROS 1 bags, ROS 2 bags and MCAP files."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

NONE = np.array([])
START = 1_700_000_000 * 10**9


class Bag:
    def __init__(self, kind, folder, name="log", compression=None):
        self.old = kind == "ros1"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.old else Stores.ROS2_JAZZY)
        self.path = folder / (f"{name}.bag" if self.old else name)
        if self.old:
            self.writer = rosbag1.Writer(self.path)
        else:
            plugin = rosbag2.StoragePlugin[kind.upper()]
            self.writer = rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
            if compression:
                mode = rosbag2.CompressionMode[compression.upper()]
                self.writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        self.connections = {}

    def define(self, kind, text):
        self.store.register(get_types_from_msg(text, kind.replace("/", "/msg/")))

    def make(self, kind, *fields):
        package, name = kind.split("/")
        return self.store.types[f"{package}/msg/{name}"](*fields)

    def header(self, step):
        """Steps are 10 ms apart. None gives a stamp of 0."""
        time = 0 if step is None else START + round(step * 10**7)
        stamp = self.make("builtin_interfaces/Time", *divmod(time, 10**9))
        return self.make("std_msgs/Header", *[0] * self.old, stamp, "")

    def add(self, topic, step, message):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialize = self.store.serialize_ros1 if self.old else self.store.serialize_cdr
        received = START + round(step * 10**7) + 3_000_000
        self.writer.write(self.connections[topic], received, serialize(message, kind))

    def joints(self, topic, step, names, position=NONE, effort=NONE, stamp=lambda step: step):
        fields = (names, np.array(position, float), NONE, np.array(effort, float))
        self.add(
            topic, step, self.make("sensor_msgs/JointState", self.header(stamp(step)), *fields)
        )
