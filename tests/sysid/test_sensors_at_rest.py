"""Sensors' statistics from logs at rest."""

import numpy as np
import pytest

import adr
from adr.logs.log import Signal
from adr.sysid.sensors.at_rest import sensor_statistics

TIME = np.arange(12_000) / 100


def statistics_of(**readings):
    signals = {name.replace("__", "."): Signal(TIME, values) for name, values in readings.items()}
    statistics = sensor_statistics(signals)
    return {name.removeprefix("sensor."): statistic for name, statistic in statistics.items()}


def test_noise_bias_drift_and_step_are_found_within_their_errors():
    rng, misses = np.random.default_rng(0), []
    truth = {"noise": 0.003, "drift": 0.0004, "quantization": 0.002}
    for _ in range(20):
        walk = np.cumsum(rng.normal(0, truth["drift"] * 0.1, len(TIME)))
        reading = 0.02 + walk + rng.normal(0, truth["noise"], len(TIME))
        measured = statistics_of(gyro_x=0.002 * np.rint(reading / 0.002))
        for name, value in (truth | {"bias": 0.02 + walk.mean()}).items():
            statistic = measured[f"gyro_x.{name}"]
            misses.append(abs(statistic.value - value) > 2 * statistic.stderr)
            assert statistic.stderr < 0.3 * value
    assert sum(misses) <= 4


def test_motion_is_left_out_and_a_sensor_without_drift_or_step_shows_none():
    rng = np.random.default_rng(0)
    swing = np.sin(4 * TIME) * ((TIME > 20) & (TIME < 100))
    measured = statistics_of(hinge__position=swing + rng.normal(0, 0.001, len(TIME)))
    assert measured["hinge.noise"].value == pytest.approx(0.001, rel=0.05)
    assert measured["hinge.drift"].value < 2 * measured["hinge.drift"].stderr < 3e-4
    assert measured["hinge.quantization"].value == 0
    assert "hinge.bias" not in measured


@pytest.mark.parametrize(
    "readings",
    [
        {"hinge__position": 0.01 * TIME},
        {"hinge__position": 0 * TIME, "hinge__command": np.sin(TIME)},
        {"gyro_z": np.random.default_rng(0).normal(1, 0.001, len(TIME))},
    ],
)
def test_creeping_a_varying_command_and_turning_are_no_rest(readings):
    assert statistics_of(**readings) == {}


def test_a_tilt_is_not_taken_for_an_accelerometer_s_bias():
    rng, tilt = np.random.default_rng(0), 0.05
    acceleration = [9.81 * np.sin(tilt), 0, 9.81 * np.cos(tilt) + 0.1]
    x, y, z = (rng.normal(mean, 0.02, len(TIME)) for mean in acceleration)
    measured = statistics_of(accelerometer_x=x, accelerometer_y=y, accelerometer_z=z)
    assert measured["accelerometer_z.bias"].value == pytest.approx(0.1, abs=0.005)
    assert "accelerometer_x.bias" not in measured


def test_a_log_at_rest_recenters_a_shared_parameter(make_config, tmp_path):
    noise = {"sensor.gyro_*.noise": {"limits": [0, 0.05], "shared": True}}
    readings = np.random.default_rng(0).normal(0, 0.6, (1000, 3))
    header = "time,gyro_x (deg/s),gyro_y (deg/s),gyro_z (deg/s)"
    np.savetxt(tmp_path / "imu.csv", np.c_[TIME[:1000], readings], delimiter=",", header=header)
    with adr.Controller(make_config(task="quadruped", parameters=noise)) as controller:
        assert controller.wait(controller.submit_logs(tmp_path / "imu.csv").id).state == "applied"
        center = controller.ranges()["sensor.gyro_*.noise"].center
    assert center == pytest.approx(np.radians(0.6), rel=0.05)
