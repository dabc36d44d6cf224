"""Writes ROS 1 bags, ROS 2 bags and MCAP files."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

NONE = np.array([])


class Bag:
    def __init__(self, kind, folder):
        self.old = kind == "ros1"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.old else Stores.ROS2_JAZZY)
        self.path = folder / ("log.bag" if self.old else "log")
        if self.old:
            self.writer = rosbag1.Writer(self.path)
        else:
            plugin = rosbag2.StoragePlugin[kind.upper()]
            self.writer = rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
        self.connections = {}

    def make(self, kind, *fields):
        package, name = kind.split("/")
        return self.store.types[f"{package}/msg/{name}"](*fields)

    def header(self, step):
        stamp = self.make("builtin_interfaces/Time", 1_700_000_000, int(step) * 10**7)
        return self.make("std_msgs/Header", *[0] * self.old, stamp, "")

    def add(self, topic, step, message):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialize = self.store.serialize_ros1 if self.old else self.store.serialize_cdr
        received = 1_700_000_000 * 10**9 + int(step) * 10**7 + 3_000_000
        self.writer.write(self.connections[topic], received, serialize(message, kind))

    def joints(self, topic, step, names, position=NONE, effort=NONE):
        fields = (names, np.array(position, float), NONE, np.array(effort, float))
        self.add(topic, step, self.make("sensor_msgs/JointState", self.header(step), *fields))
