"""ROS 1 bags, ROS 2 bags and MCAP."""

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import adr
from adr import twin
from adr.measurements import Logs

PENDULUM = adr.load_config("pendulum")
STEPS = np.arange(20)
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


@pytest.fixture(params=["ros1", "sqlite3", "mcap"])
def bag(request, tmp_path):
    bag = Bag(request.param, tmp_path)
    with bag.writer:
        for step in STEPS:
            order = 1 if step % 2 else -1
            names, position = ["hinge", "finger"][::order], [-step / 8, 7][::order]
            bag.joints("/joint_states", step, names, position, effort=[9, 9])
            bag.joints("/joint_commands", step, ["hinge"], [5], effort=[step / 2])
            layout = bag.make("std_msgs/MultiArrayLayout", [], 0)
            data = bag.make("std_msgs/Float64MultiArray", layout, np.array([0.0, step]))
            bag.add("/effort_controller/commands", step, data)
            turn, unknown = bag.make("geometry_msgs/Quaternion", 0, 0, 0, 1), np.full(9, -1.0)
            vector = bag.make("geometry_msgs/Vector3", 0.1 * step, 0, 0)
            fields = (turn, unknown, vector, np.zeros(9), vector, unknown)
            bag.add("/imu", step, bag.make("sensor_msgs/Imu", bag.header(step), *fields))
            bag.add("/chatter", step, bag.make("std_msgs/String", "hello"))
    return bag.path


def test_joint_states_and_an_imu_need_no_mapping(bag):
    recorded = twin.read_logs(PENDULUM, Logs.read(bag))
    [motion], [log] = recorded.motions, recorded.logs
    assert motion.time == pytest.approx(STEPS / 100, abs=1e-6)
    assert np.c_[motion.command, motion.position] == pytest.approx(np.c_[STEPS / 2, -STEPS / 8])
    assert log.signals["gyro_x"].values == pytest.approx(0.1 * STEPS)
    assert "accelerometer_x" not in log.signals


def test_a_mapped_topic_wins_and_one_without_stamps_has_the_time_of_its_recording(bag):
    logs = Logs.read(bag, {"/effort_controller/commands/data.1": "hinge.command"})
    [log] = twin.read_logs(PENDULUM, logs).logs
    command, position = log.signals["hinge.command"], log.signals["hinge.position"]
    assert command.values == pytest.approx(STEPS)
    assert command.time - position.time == pytest.approx(0.003, abs=1e-6)


def test_two_topics_with_the_same_joint_are_refused_by_name(tmp_path):
    bag = Bag("mcap", tmp_path)
    with bag.writer:
        for topic in ("/left/joint_states", "/right/joint_states"):
            bag.joints(topic, 0, ["hinge"], [0])
    with pytest.raises(adr.InputError, match=r"/left/.*/right/.* both hold hinge\.position"):
        twin.read_logs(PENDULUM, Logs.read(bag.path))
