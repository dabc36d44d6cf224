"""Real robots' logs, read unchanged. docs/benchmarks.md has their sources."""

import numpy as np
import pytest
import yaml

import adr
from adr.config import write_fitted_config
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.sysid.identification import calibrate, replay_error
from adr.sysid.reading import read_motion_logs

from support.paths import CHECKOUT
from support.processes import command
from support.sample_log import chain_urdf

EXAMPLES = CHECKOUT / "examples/hardware"
PUBLISHED = {"*measured.csv:position": "Joint_1.position", "*desired.csv:torque": "Joint_1.command"}


@pytest.fixture
def example(hardware, make_config):
    def load(name, without=None):
        document = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
        document["parameters"].pop(without, None)
        if robot := document.get("robot"):
            folder = EXAMPLES if name == "servo" else hardware / "double-pendulum"
            robot["urdf"] = str(folder / robot["urdf"])
        return make_config(**document)

    return load


def fitted(config, logs, folder):
    calibration = calibrate(config, LogFiles.read(logs))
    assert calibration.fault == ""
    write_fitted_config(config, calibration.values, folder / "fitted.yaml")
    return adr.load_config(folder / "fitted.yaml")


def test_every_log_is_read_with_only_a_mapping(hardware, example, real_pendulum):
    pendulum = adr.load_config(real_pendulum)
    for config, pattern, count in (
        (pendulum, "pendulum/*.csv", 2),
        (example("double_pendulum"), "double-pendulum/*.csv", 9),
        (example("servo"), "servo/kp*.json", 12),
    ):
        assert len(read_motion_logs(config, LogFiles.read(hardware.glob(pattern)))) == count
    pairs = LogFiles.read(sorted(hardware.glob("pendulum/as-published/*.csv")), PUBLISHED)
    _, _, sac = read_motion_logs(pendulum, pairs)
    [joined] = read_motion_logs(pendulum, LogFiles.read(hardware / "pendulum/sac.csv"))
    for field in ("time", "position", "command_time", "command"):
        assert getattr(sac, field) == pytest.approx(getattr(joined, field), abs=1e-6)


def test_the_pendulum_is_predicted_on_a_log_left_out(real_pendulum, hardware, tmp_path):
    config = adr.load_config(real_pendulum)
    first_seconds = (hardware / "pendulum/sac.csv").read_text().splitlines()[:897]
    (tmp_path / "sac.csv").write_text("\n".join(first_seconds))
    left_out = LogFiles.read(tmp_path / "sac.csv")
    assert replay_error(config, left_out) == pytest.approx(0.119, abs=0.006)

    after = fitted(config, hardware / "pendulum/energy_shaping.csv", tmp_path)
    mass, friction, *_ = after.space.nominal
    assert (0.78 <= mass <= 0.97, 0.12 <= friction <= 0.26) == (True, True)
    assert replay_error(after, left_out) < 0.02


@pytest.mark.slow
def test_of_mass_and_lever_only_the_product_is_known(real_pendulum, hardware):
    document = yaml.safe_load(real_pendulum.read_text())
    document["parameters"]["link.Link_1.com_y"] = {"limits": [0.2, 0.7]}
    real_pendulum.write_text(yaml.safe_dump(document))
    config, log = adr.load_config(real_pendulum), hardware / "pendulum/energy_shaping.csv"
    estimate = estimate_from(config.space, calibrate(config, LogFiles.read(log)).evidence)
    assert not estimate.identified[[name.startswith("link") for name in config.space.names]].any()
    products = {product.formula: product.value for product in estimate.combinations}
    assert products["link.Link_1.com_y × link.Link_1.mass"] == pytest.approx(0.364, abs=0.02)
    assert "only a combination is known" in command("calibrate", real_pendulum, log).stdout


def test_sensors_at_rest(hardware, example):
    imu = calibrate(example("imu"), LogFiles.read(hardware / "imu/sensor_data.csv"))
    gyro, accelerometer = (
        np.array([imu.sensors[f"sensor.{name}_{axis}.noise"].value for axis in "xyz"])
        for name in ("gyro", "accelerometer")
    )
    assert np.degrees(gyro) == pytest.approx([0.102, 0.124, 0.098], rel=0.15)
    assert accelerometer / 9.80665 == pytest.approx([0.0023, 0.0026, 0.0031], rel=0.15)
    assert imu.fault == ""
    logs = LogFiles.read(hardware / "double-pendulum/still.csv")
    still = calibrate(example("double_pendulum"), logs).sensors
    names = ("Joint1.velocity_noise", "Joint2.velocity_noise", "Joint1.quantization")
    measured = [still[f"sensor.{name}"].value for name in names]
    assert measured == pytest.approx([0.060, 0.044, 0.000381], rel=0.15)


@pytest.mark.slow
def test_the_double_pendulum_is_predicted_better_than_by_its_authors(hardware, example, tmp_path):
    log = (hardware / "double-pendulum/{}.csv").as_posix().format
    seen = [log(name) for name in ("sine_00", "sine_01", "sine_04", "drop_1")]
    after = fitted(example("double_pendulum"), seen, tmp_path)
    assert replay_error(after, LogFiles.read(log("sine_02"))) <= 0.108
    assert replay_error(after, LogFiles.read(log("drop_2"))) <= 0.050


@pytest.mark.slow
def test_the_servo_s_friction_grows_with_load(hardware, example, tmp_path):
    seen, unseen = sorted(hardware.glob("servo/kp[18]00_*")), hardware.glob("servo/kp200_*")
    unseen = LogFiles.read(unseen)
    plain, loaded = (
        replay_error(fitted(example("servo", without), seen, tmp_path), unseen)
        for without in ("joint.horn.load_friction", None)
    )
    assert loaded < 0.7 * plain


def test_the_so101_s_lists_are_read_from_its_base_outward(hardware, make_config):
    robot = {"urdf": str(hardware / "so101/so101.urdf"), "control": "position"}
    config = make_config(robot=robot, parameters={"actuator.*.kp": {"nominal": 17.8}})
    columns = {
        "timestamp": "time [us]",
        "control.csv:positions": "*.command",
        "state_motor.csv:positions": "*.position",
    }
    files = LogFiles.read(sorted(hardware.glob("so101/*/*.csv")), columns)
    logs = read_motion_logs(config, files)
    assert len({log.name for log in logs}) == 3
    [multisine] = [log for log in logs if log.name.count("multisine") == 2]
    assert multisine.signals["shoulder_pan.position"].values[0] == pytest.approx(0.0345, abs=1e-4)
    assert multisine.signals["elbow_flex.command"].values[0] == pytest.approx(0.539468)
    assert np.median(np.diff(multisine.time)) == pytest.approx(0.02, abs=1e-3)
    assert not any(log.left_out for log in logs)


def test_the_arrays_of_the_lwr4_and_of_the_go2(hardware, make_config, tmp_path):
    (tmp_path / "legs.urdf").write_text(chain_urdf([f"joint{index}" for index in range(12)]))
    gains = {"actuator.*.kp": {"nominal": 20}}
    cases = [
        (
            "lwr4/measurements_1.npz",
            {"urdf": str(hardware / "lwr4/kuka_lwr4.urdf")},
            {},
            "positions",
            "torques",
        ),
        (
            "go2/stand.npz",
            {"urdf": "legs.urdf", "control": "position"},
            gains,
            "dof_pos",
            "des_dof_pos",
        ),
    ]
    for name, robot, parameters, position, command_key in cases:
        files = LogFiles.read(hardware / name, {position: "*.position", command_key: "*.command"})
        [log] = read_motion_logs(make_config(robot=robot, parameters=parameters), files)
        arrays = np.load(hardware / name)
        assert np.array_equal(log.position, arrays[position])
        assert np.array_equal(log.command, arrays[command_key])
