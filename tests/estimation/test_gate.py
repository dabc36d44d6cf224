"""What is held, and why."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFiles
from adr.sysid.identification import calibrate
from adr.tasks.pendulum import URDF

from support import reference

MASS = "link.arm.mass"
PLANTED = {"mass": 0.8, "friction": 0.1, "damping": 0.03}
HEADER = "time hinge.command hinge.position"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    log = reference.write_log(tmp_path_factory.mktemp("logs") / "log.csv", 8, **PLANTED)
    return np.loadtxt(log, delimiter=",", skiprows=1)


def fault(config, folder, table, header=HEADER, others=()):
    np.savetxt(folder / "odd.csv", table, header=header)
    return calibrate(config, LogFiles.read([*others, folder / "odd.csv"])).fault


SPOILED = {
    "seem to be in degrees": lambda time, angle: np.degrees(angle),
    "sign of hinge.position seems flipped": lambda time, angle: -angle,
    "stands still although its command varies": lambda time, angle: 0 * angle + 0.3,
    "stands still from 4.9 s on": lambda time, angle: np.where(time < 4.9, angle, angle[980]),
    "cannot explain": lambda time, angle: np.sin(13 * time) * np.cos(5 * time),
}


@pytest.mark.parametrize(("reason", "spoil"), SPOILED.items(), ids=list(SPOILED))
def test_a_spoiled_log_is_held_with_the_cause(table, tmp_path, reason, spoil):
    spoiled = np.c_[table[:, :2], spoil(table[:, 0], table[:, 2])]
    found = fault(adr.load_config("pendulum"), tmp_path, spoiled)
    assert found.startswith("odd.csv: ")
    assert reason in found


def test_one_spoiled_log_among_good_ones_is_named(table, tmp_path):
    good = [reference.write_log(tmp_path / f"{seed}.csv", 6, seed, **PLANTED) for seed in (1, 2)]
    found = fault(adr.load_config("pendulum"), tmp_path, table * [1, 1, -1], others=good)
    assert found.startswith("odd.csv: the sign")


@pytest.mark.parametrize("other", [{"mass": 3.0}, {"com_z": -0.15}, {"com_z": -1.2}])
def test_another_robot_s_log_is_held(tmp_path, other):
    log = reference.write_log(tmp_path / "other.csv", 8, **PLANTED | other)
    found = calibrate(adr.load_config("pendulum"), LogFiles.read(log)).fault
    assert "another robot" in found or "of this robot" in found


@pytest.mark.slow
def test_swapped_joints_are_held_and_the_same_log_in_order_is_not(make_config, tmp_path):
    (tmp_path / "double.urdf").write_text(reference.DOUBLE_PENDULUM_URDF)
    parameters = {"link.*arm.mass": {"limits": [0.3, 1.2]}, "joint.*.damping": {"limits": [0, 0.1]}}
    config = make_config(robot={"urdf": "double.urdf"}, parameters=parameters)
    times = np.arange(1000) / 200
    commands = np.sin(np.outer(times, [3.0, 7.0])) * [1.0, 0.3]
    none, mass, damping = np.zeros(2), (0.9, 0.45), np.array([0.05, 0.02])
    angles = reference.double_swing(times, commands, [0] * 4, mass, none, damping, none, none, 1)
    header = "time {0}.command {1}.command {0}.position {1}.position".format
    log = np.c_[times, commands, angles]
    assert fault(config, tmp_path, log, header("shoulder", "elbow")) == ""
    assert "seem swapped" in fault(config, tmp_path, log, header("elbow", "shoulder"))


def test_a_held_log_moves_nothing_until_it_is_accepted_and_that_outlasts_a_restart(table, tmp_path):
    config, run = adr.load_config("pendulum"), tmp_path / "run"
    np.savetxt(tmp_path / "flipped.csv", table * [1, 1, -1], header=HEADER)
    with adr.Controller(config, directory=run) as controller:
        receipt = controller.wait(controller.submit_logs(tmp_path / "flipped.csv").id)
        assert (receipt.state, controller.ranges().version) == ("held", 1)
        controller.accept(receipt.id)
    with adr.Controller(config, directory=run) as controller:
        assert controller.receipt(receipt.id).state == "applied"
        assert controller.status().parameters[MASS].estimate is not None


def test_a_log_that_is_retracted_during_its_fit_never_counts(tmp_path):
    with adr.Controller(adr.load_config("pendulum")) as controller:
        id = controller.submit_logs(reference.write_log(tmp_path / "log.csv", **PLANTED)).id
        controller.retract(id)
        assert (controller.wait(id).state, controller.ranges().version) == ("retracted", 1)


@pytest.mark.slow
def test_a_payload_is_followed_from_logs_and_a_bench_value_of_another_part_stays(tmp_path):
    with adr.Controller(adr.load_config("pendulum")) as controller:
        controller.submit_value("joint.hinge.damping", 0.03, 0.0001)
        states = []
        for seed, mass in enumerate([0.8, 0.8, 0.9, 0.9]):
            log = reference.write_log(tmp_path / "log.csv", 5, seed, **PLANTED | {"mass": mass})
            states.append(controller.wait(controller.submit_logs(log).id).state)
        assert states == ["applied", "applied", "held", "applied"]
        robot = controller.status().robots["default"]
        assert "has changed: link.arm.mass is 0." in controller.ranges().cause
    damping = robot.estimates["joint.hinge.damping"]
    assert (len(robot.changes), robot.estimates[MASS].value) == (1, pytest.approx(0.9, abs=0.01))
    assert damping.high - damping.low < 0.0004


@pytest.mark.slow
def test_the_one_joint_that_is_in_degrees_is_named(make_config, tmp_path):
    (tmp_path / "double.urdf").write_text(reference.DOUBLE_PENDULUM_URDF)
    parameters = {"joint.*.damping": {"limits": [0, 0.1]}}
    config = make_config(robot={"urdf": "double.urdf"}, parameters=parameters)
    times, none = np.arange(600) / 200, np.zeros(2)
    commands = np.sin(np.outer(times, [3.0, 7.0])) * [1.0, 0.3]
    angles = reference.double_swing(
        times, commands, [0] * 4, (0.8, 0.5), none, none + 0.02, none, none, 1
    )
    header = "time shoulder.command elbow.command shoulder.position elbow.position"
    log = np.c_[times, commands, angles[:, 0], np.degrees(angles[:, 1])]
    assert "positions of elbow seem to be in degrees" in fault(config, tmp_path, log, header)


def test_a_sensor_far_beyond_its_limits_is_held(make_config, tmp_path):
    config = make_config(task="pendulum", parameters={"sensor.hinge.noise": {"limits": [0, 0.002]}})
    times, noise = np.arange(1000) / 100, np.random.default_rng(0).normal(size=1000)
    faults = [fault(config, tmp_path, np.c_[times, 0 * times, s * noise]) for s in (0.001, 0.005)]
    assert faults[0] == ""
    assert "far beyond its limit of 0.002" in faults[1]


def test_a_value_that_tells_nothing_is_held():
    with adr.Controller(adr.load_config("pendulum")) as controller:
        assert "tells nothing" in controller.submit_value(MASS, 0.7, 50).reason
        assert controller.ranges().version == 1


def test_a_mended_log_supersedes_the_held_one(table, tmp_path):
    np.savetxt(log := tmp_path / "flipped.csv", table * [1, 1, -1], header=HEADER)
    with adr.Controller(adr.load_config("pendulum")) as controller:
        for columns in ({}, {"hinge.position": "hinge.position * -1"}):
            controller.wait(controller.submit_logs(log, columns=columns).id)
        assert [each.state for each in controller.measurements()] == ["superseded", "applied"]


def test_a_floor_plays_no_part_in_a_fit(make_config, table, tmp_path):
    parameters = {MASS: {"limits": [0.3, 1.2]}, "link.arm.friction": {"limits": [0.1, 1]}}
    ball = '<collision><geometry><sphere radius="0.05"/></geometry></collision>'
    urdf = URDF.read_text().replace('<link name="arm">', f'<link name="arm">{ball}')
    (tmp_path / "ball.urdf").write_text(urdf)
    config = make_config(robot={"urdf": "ball.urdf", "ground": True}, parameters=parameters)
    np.savetxt(tmp_path / "log.csv", table, header=HEADER)
    assert list(calibrate(config, LogFiles.read(tmp_path / "log.csv")).values) == [MASS]
