"""Which logs fail the validation of their fit, and the cause that is named."""

import re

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
TWO_JOINTS = "time {0}.command {1}.command {0}.position {1}.position".format


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    log = reference.write_log(tmp_path_factory.mktemp("logs") / "log.csv", 8, **PLANTED)
    return np.loadtxt(log, delimiter=",", skiprows=1)


def fault(config, folder, table, header=HEADER, others=()):
    np.savetxt(folder / "odd.csv", table, header=header)
    return calibrate(config, LogFiles.read([*others, folder / "odd.csv"])).fault


CORRUPTIONS = {
    "seem to be in degrees": lambda time, angle: np.degrees(angle),
    "sign of hinge.position seems flipped": lambda time, angle: -angle,
    "stands still although its command varies": lambda time, angle: 0 * angle + 0.3,
    "stands still from 4.9 s on": lambda time, angle: np.where(time < 4.9, angle, angle[980]),
    "cannot explain": lambda time, angle: np.sin(13 * time) * np.cos(5 * time),
}


@pytest.mark.parametrize(("reason", "corrupt"), CORRUPTIONS.items(), ids=list(CORRUPTIONS))
def test_a_corrupted_log_is_held_with_the_cause(table, tmp_path, reason, corrupt):
    corrupted = np.c_[table[:, :2], corrupt(table[:, 0], table[:, 2])]
    message = fault(adr.load_config("pendulum"), tmp_path, corrupted)
    assert message.startswith("odd.csv: ")
    assert reason in message


def corrected_by(message):
    return dict(option.split("=", 1) for option in re.findall(r'--column "([^"]+)"', message))


WRONG_SIZES = {
    "gear ratio of 6:1": [1, 1, 6],
    "units of ±100": [1, 1, 100 / np.pi],
    "clock seems to run 2 times too fast": [2, 1, 1],
    "commands of hinge seem to be about 1e+03 times too large": [1, 1000, 1],
}


@pytest.mark.slow
@pytest.mark.parametrize(("reason", "factors"), WRONG_SIZES.items(), ids=list(WRONG_SIZES))
def test_a_wrong_scale_is_named_with_the_mapping_that_corrects_it(table, tmp_path, reason, factors):
    config = adr.load_config("pendulum")
    message = fault(config, tmp_path, table * factors)
    assert reason in message
    assert "degrees" not in message
    again = calibrate(config, LogFiles.read(tmp_path / "odd.csv", corrected_by(message)))
    assert (again.fault, again.values[MASS]) == ("", pytest.approx(0.8, rel=0.03))


@pytest.mark.parametrize("is_listed", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_servo_acts_on_its_encoder_s_offset(make_config, tmp_path, is_listed):
    time, offset = np.arange(800) / 200, 0.1
    targets = np.sin(2 * time) + 0.3 * np.sin(9 * time)
    servo = {"kp": 8, "kd": 0.5}
    angles = reference.swing(time, targets, control="position", delay=0.03, **servo, **PLANTED)
    parameters = {
        MASS: {"limits": [0.3, 1.2]},
        "actuator.hinge.delay": {"limits": [0, 0.08]},
        **{f"actuator.hinge.{name}": {"nominal": gain} for name, gain in servo.items()},
        **{f"joint.hinge.{name}": {"limits": [0, 0.2]} for name in ("friction", "damping")},
        **({"sensor.hinge.bias": {"limits": [-0.3, 0.3]}} if is_listed else {}),
    }
    config = make_config(robot={"urdf": str(URDF), "control": "position"}, parameters=parameters)
    message = fault(config, tmp_path, np.c_[time, targets + offset, angles + offset])
    assert (message == "") if is_listed else ("encoder offset" in message), message
    values = calibrate(config, LogFiles.read(tmp_path / "odd.csv", corrected_by(message))).values
    assert values[MASS] == pytest.approx(0.8, rel=0.02)
    assert values["actuator.hinge.delay"] == pytest.approx(0.03, abs=0.003)


def test_one_corrupted_log_among_good_ones_is_named(table, tmp_path):
    good = [reference.write_log(tmp_path / f"{seed}.csv", 6, seed, **PLANTED) for seed in (1, 2)]
    message = fault(adr.load_config("pendulum"), tmp_path, table * [1, 1, -1], others=good)
    assert message.startswith("odd.csv: the sign")


@pytest.mark.slow
@pytest.mark.parametrize("other", [{"mass": 3.0}, {"com_z": -0.15}, {"com_z": -1.2}])
def test_another_robot_s_log_is_held(tmp_path, other):
    log = reference.write_log(tmp_path / "other.csv", 8, **PLANTED | other)
    message = calibrate(adr.load_config("pendulum"), LogFiles.read(log)).fault
    assert "another robot" in message or "of this robot" in message


def double_swing(folder, rows, mass, damping):
    """Write the double pendulum's URDF, and return the table of a log of it."""
    (folder / "double.urdf").write_text(reference.DOUBLE_PENDULUM_URDF)
    times, none = np.arange(rows) / 200, np.zeros(2)
    commands = np.sin(np.outer(times, [3.0, 7.0])) * [1.0, 0.3]
    angles = reference.double_swing(times, commands, [0] * 4, mass, none, damping, none, none, 1)
    return np.c_[times, commands, angles]


@pytest.mark.slow
def test_swapped_joints_are_held_and_the_same_log_in_order_is_not(make_config, tmp_path):
    log = double_swing(tmp_path, 1000, (0.9, 0.45), np.array([0.05, 0.02]))
    parameters = {"link.*arm.mass": {"limits": [0.3, 1.2]}, "joint.*.damping": {"limits": [0, 0.1]}}
    config = make_config(robot={"urdf": "double.urdf"}, parameters=parameters)
    assert fault(config, tmp_path, log, TWO_JOINTS("shoulder", "elbow")) == ""
    assert "seem swapped" in fault(config, tmp_path, log, TWO_JOINTS("elbow", "shoulder"))


@pytest.mark.slow
def test_the_one_joint_that_is_in_degrees_is_named(make_config, tmp_path):
    log = double_swing(tmp_path, 600, (0.8, 0.5), np.full(2, 0.02))
    log[:, -1] = np.degrees(log[:, -1])
    parameters = {"joint.*.damping": {"limits": [0, 0.1]}}
    config = make_config(robot={"urdf": "double.urdf"}, parameters=parameters)
    message = fault(config, tmp_path, log, TWO_JOINTS("shoulder", "elbow"))
    assert "positions of elbow seem to be in degrees" in message


def test_a_sensor_far_beyond_its_limits_is_held(make_config, tmp_path):
    config = make_config(task="pendulum", parameters={"sensor.hinge.noise": {"limits": [0, 0.002]}})
    times, noise = np.arange(1000) / 100, np.random.default_rng(0).normal(size=1000)
    assert fault(config, tmp_path, np.c_[times, 0 * times, 0.001 * noise]) == ""
    message = fault(config, tmp_path, np.c_[times, 0 * times, 0.005 * noise])
    assert "far beyond its limit of 0.002" in message


def test_a_floor_plays_no_part_in_a_fit(make_config, table, tmp_path):
    parameters = {MASS: {"limits": [0.3, 1.2]}, "link.arm.friction": {"limits": [0.1, 1]}}
    ball = '<collision><geometry><sphere radius="0.05"/></geometry></collision>'
    urdf = URDF.read_text().replace('<link name="arm">', f'<link name="arm">{ball}')
    (tmp_path / "ball.urdf").write_text(urdf)
    config = make_config(robot={"urdf": "ball.urdf", "ground": True}, parameters=parameters)
    np.savetxt(tmp_path / "log.csv", table, header=HEADER)
    assert list(calibrate(config, LogFiles.read(tmp_path / "log.csv")).values) == [MASS]
