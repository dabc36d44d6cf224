"""ROS 1 bags, ROS 2 bags and MCAP."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFiles
from adr.logs.log import notes_of
from adr.sysid.reading import read_logs

from support.bags import NONE, START, Bag
from support.sample_log import chain_urdf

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
            bag.joints(topic, 0, ["hinge"], [len(topic)])
    with pytest.raises(adr.InputError, match=r"/left/.*/right/.* both hold hinge\.position"):
        read_logs(PENDULUM, LogFiles.read(bag.path))


@pytest.fixture
def arm(make_config, tmp_path):
    (tmp_path / "arm.urdf").write_text(chain_urdf(["shoulder", "elbow"]))
    parameters = {"actuator.*.kp": {"nominal": 5}}
    return make_config(robot={"urdf": "arm.urdf", "control": "position"}, parameters=parameters)


def write_swing(bag, steps=STEPS, state_stamp=lambda step: step, command_stamp=lambda step: step):
    with bag.writer:
        for step in steps:
            bag.joints("/joint_states", step, ["hinge"], [-step / 8], stamp=state_stamp)
            bag.joints("/joint_commands", step, ["hinge"], effort=[step / 2], stamp=command_stamp)
    return bag.path


def lead_of_commands(log):
    """Return how much earlier each command seems to come than the reading beside it."""
    return log.signals["hinge.position"].time - log.signals["hinge.command"].time


@pytest.mark.parametrize("kind", ["sqlite3", "mcap"])
@pytest.mark.parametrize("compression", ["file", "message"])
def test_a_compressed_bag(tmp_path, kind, compression):
    path = write_swing(Bag(kind, tmp_path, compression=compression))
    [log] = read_logs(PENDULUM, LogFiles.read(path))
    assert np.c_[log.command, log.position] == pytest.approx(np.c_[STEPS / 2, -STEPS / 8])


@pytest.mark.parametrize("kind", ["ros1", "sqlite3", "mcap"])
def test_the_files_of_a_split_bag_are_one_log_and_a_later_recording_is_another(tmp_path, kind):
    parts = {"part_9": range(20), "part_10": range(20, 25), "later": range(900, 920)}
    paths = [write_swing(Bag(kind, tmp_path, name), steps) for name, steps in parts.items()]
    logs = read_logs(PENDULUM, LogFiles.read(paths[::-1]))
    assert [len(log.time) for log in logs] == [25, 20]


@pytest.mark.parametrize(
    "state_stamp",
    [lambda step: step + 4, lambda step: step - 1e7, lambda step: None],
    ids=["ahead", "a day behind", "zero"],
)
def test_commands_without_stamps_go_on_the_clock_of_the_states(tmp_path, state_stamp):
    path = write_swing(Bag("mcap", tmp_path), STEPS, state_stamp, lambda step: None)
    [log] = read_logs(PENDULUM, LogFiles.read(path))
    assert lead_of_commands(log) == pytest.approx(0, abs=1e-5)
    assert ("two clocks" in "".join(notes_of([log]))) == (state_stamp(0) is not None)


def test_a_simulation_s_clock_may_run_at_another_rate(tmp_path):
    path = write_swing(Bag("mcap", tmp_path), range(300), lambda step: step / 2, lambda step: None)
    [log] = read_logs(PENDULUM, LogFiles.read(path))
    assert log.time[-1] == pytest.approx(1.5, abs=0.011)
    assert lead_of_commands(log) == pytest.approx(0, abs=1e-4)


def test_some_stamps_of_zero_are_filled_in(tmp_path):
    path = write_swing(Bag("mcap", tmp_path), state_stamp=lambda step: step if step % 4 else None)
    [log] = read_logs(PENDULUM, LogFiles.read(path))
    assert lead_of_commands(log) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("command_stamp", [lambda step: step + 0.3, lambda step: None])
def test_a_clock_or_a_latency_is_for_the_user_to_say(tmp_path, command_stamp):
    path = write_swing(Bag("mcap", tmp_path), STEPS, lambda step: step - 2.7, command_stamp)
    with pytest.raises(adr.InputError, match=r"two clocks: .* 0\.03 s behind"):
        read_logs(PENDULUM, LogFiles.read(path))
    for choice, lead in (("recorded", 0), ("stamp", -0.03)):
        [log] = read_logs(PENDULUM, LogFiles.read(path, {choice: "time"}))
        assert lead_of_commands(log) == pytest.approx(lead, abs=1e-5)


def test_joints_on_two_topics(arm, tmp_path):
    bag = Bag("mcap", tmp_path)
    with bag.writer:
        for step in STEPS:
            bag.joints("/arm/joint_states", step, ["shoulder"], [step / 10])
            bag.joints("/joint_commands", step, ["elbow", "shoulder"], [1, 2])
            bag.joints("/hand/joint_states", step + 0.5, ["elbow"], [-(step + 0.5) / 10])
    [log] = read_logs(arm, LogFiles.read(bag.path))
    assert log.position == pytest.approx(np.outer(STEPS[1:], [0.1, -0.1]), abs=1e-4)
    assert log.command[-1].tolist() == [2, 1]


def point(bag, positions, seconds=0.0, velocities=NONE):
    duration = bag.make("builtin_interfaces/Duration", *divmod(round(seconds * 1e9), 10**9))
    arrays = np.array(positions, float), np.array(velocities, float), NONE, NONE
    return bag.make("trajectory_msgs/JointTrajectoryPoint", *arrays, duration)


def test_trajectories_are_followed_as_their_controller_does(arm, tmp_path):
    bag, names = Bag("mcap", tmp_path), ["elbow", "shoulder"]

    def send(step, stamp, *points):
        message = bag.make(
            "trajectory_msgs/JointTrajectory", bag.header(stamp), names, list(points)
        )
        bag.add("/arm_controller/joint_trajectory", step, message)

    with bag.writer:
        for step in range(300):
            bag.joints("/joint_states", step, names, [0, 0])
            if step == 0:  # A line, which the next message cuts off halfway
                send(step, None, point(bag, [0, 0]), point(bag, [2, 4], 2))
            if step == 50:  # From rest to rest, beginning at its stamp
                send(step, 100, point(bag, [3, 2], 1, [0, 0]))
    [log] = read_logs(arm, LogFiles.read(bag.path))
    elbow = log.signals["elbow.command"].held_at(START / 1e9 + np.array([0.5, 1, 1.25, 1.5, 2.5]))
    assert elbow == pytest.approx([0.5, 1, 1 + 2 * (3 / 16 - 2 / 64), 2, 3], abs=0.015)
    assert log.command[-1].tolist() == [2, 3]


def test_a_stream_of_single_points_is_held(arm, tmp_path):
    bag, names = Bag("ros1", tmp_path), ["shoulder", "elbow"]
    with bag.writer:
        for step in STEPS:
            bag.joints("/joint_states", step, names, [0, 0])
            fields = bag.header(step), names, [point(bag, [step, -step])]
            bag.add("/command", step, bag.make("trajectory_msgs/JointTrajectory", *fields))
    [log] = read_logs(arm, LogFiles.read(bag.path))
    assert log.command == pytest.approx(np.c_[STEPS, -STEPS])


@pytest.mark.parametrize("fields", [("reference", "feedback"), ("desired", "actual")])
def test_a_controller_s_state_has_commands_and_positions(arm, tmp_path, fields):
    bag, kind = Bag("mcap", tmp_path), "control_msgs/JointTrajectoryControllerState"
    points = "".join(
        f"\ntrajectory_msgs/JointTrajectoryPoint {name}" for name in (*fields, "error")
    )
    bag.define(kind, f"std_msgs/Header header\nstring[] joint_names{points}")
    with bag.writer:
        for step in STEPS:
            points = (point(bag, [value, 1]) for value in (step / 2, -step / 8, 9))
            message = bag.make(kind, bag.header(step), ["elbow", "shoulder"], *points)
            bag.add("/arm_controller/controller_state", step, message)
    [log] = read_logs(arm, LogFiles.read(bag.path))
    assert np.c_[log.command, log.position][:, 1::2] == pytest.approx(np.c_[STEPS / 2, -STEPS / 8])


def test_a_joint_state_of_another_package_is_read_by_its_own_fields(arm, tmp_path):
    bag = Bag("mcap", tmp_path)
    bag.define("motor_msgs/JointState", "float32[] q\nfloat32[] effort\nuint8 mode")
    with bag.writer:
        for step in STEPS:
            fields = np.float32([step / 8, 0]), np.float32([1, step]), 1
            bag.add("/motors", step, bag.make("motor_msgs/JointState", *fields))
    with pytest.raises(adr.InputError, match=r"no column with values .* /motors/q\.0"):
        read_logs(arm, LogFiles.read(bag.path))
    columns = {"/motors/q": "*.position", "/motors/effort": "*.command"}
    [log] = read_logs(arm, LogFiles.read(bag.path, columns))
    assert np.c_[log.position[:, 0], log.command[:, 1]] == pytest.approx(np.c_[STEPS / 8, STEPS])


def test_motion_without_commands_is_named_with_the_topics_that_may_hold_them(tmp_path):
    bag = Bag("mcap", tmp_path)
    with bag.writer:
        for step in STEPS:
            bag.joints("/joint_states", step, ["hinge"], [step / 8])
            bag.add("/duty", step, bag.make("std_msgs/Int32", int(step)))
    [note] = notes_of(read_logs(PENDULUM, LogFiles.read(bag.path)))
    assert "its motion is not used" in note
    assert "/duty" in note
    [log] = read_logs(PENDULUM, LogFiles.read(bag.path, {"/duty/data": "hinge.command / 2"}))
    assert log.signals["hinge.command"].values == pytest.approx(STEPS / 2)


def test_a_first_goal_is_approached_from_the_measured_pose_on_the_states_clock(arm, tmp_path):
    states, goals, names = (
        Bag("mcap", tmp_path, "a"),
        Bag("mcap", tmp_path, "b"),
        ["shoulder", "elbow"],
    )
    with states.writer, goals.writer:
        for step in range(200):
            states.joints("/joint_states", step, names, [1, 0], stamp=lambda step: step + 4.3)
        fields = goals.header(50.3), names, [point(goals, [3, 0], 1)]
        goals.add("/goal", 50, goals.make("trajectory_msgs/JointTrajectory", *fields))
    [log] = read_logs(arm, LogFiles.read([states.path, goals.path]))
    commands = log.signals["shoulder.command"]
    assert commands.time[0] - START / 1e9 == pytest.approx(0.543, abs=1e-3)
    assert commands.held_at(commands.time[0] + np.array([0, 0.5, 1.1])) == pytest.approx(
        [1, 2, 3], abs=0.01
    )
