"""ROS 1 bags, ROS 2 bags and MCAP."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFiles
from adr.sysid.reading import read_logs

from support.bags import Bag

PENDULUM = adr.load_config("pendulum")
STEPS = np.arange(20)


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
    [log] = read_logs(PENDULUM, LogFiles.read(bag))
    assert log.time == pytest.approx(STEPS / 100, abs=1e-6)
    assert np.c_[log.command, log.position] == pytest.approx(np.c_[STEPS / 2, -STEPS / 8])
    assert log.signals["gyro_x"].values == pytest.approx(0.1 * STEPS)
    assert "accelerometer_x" not in log.signals


def test_a_mapped_topic_wins_and_one_without_stamps_has_the_time_of_its_recording(bag):
    files = LogFiles.read(bag, {"/effort_controller/commands/data.1": "hinge.command"})
    [log] = read_logs(PENDULUM, files)
    command, position = log.signals["hinge.command"], log.signals["hinge.position"]
    assert command.values == pytest.approx(STEPS)
    assert command.time - position.time == pytest.approx(0.003, abs=1e-6)


def test_two_topics_with_the_same_joint_are_refused_by_name(tmp_path):
    bag = Bag("mcap", tmp_path)
    with bag.writer:
        for topic in ("/left/joint_states", "/right/joint_states"):
            bag.joints(topic, 0, ["hinge"], [0])
    with pytest.raises(adr.InputError, match=r"/left/.*/right/.* both hold hinge\.position"):
        read_logs(PENDULUM, LogFiles.read(bag.path))
