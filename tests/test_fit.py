from dataclasses import replace

import numpy as np
import pytest

import adr
from adr import twin
from adr.calibrate.estimate import combine
from adr.measurements import Logs
from adr.parameters import Space
from adr.tasks import pendulum

import reference

PLANTED = {"mass": 0.85, "friction": 0.12, "damping": 0.04, "armature": 0.02, "delay": 0.023}


def with_nominal(config, values):
    space = Space(
        replace(each, nominal=values.get(each.name.rpartition(".")[2], each.nominal))
        for each in config.space.parameters
    )
    return replace(config, space=space)


def fitted(config, *paths):
    """Return the fit, and its estimates by attribute."""
    fit = twin.fit_logs(config, Logs.read(paths), lambda _: None)
    estimates = combine(config.space, {"robot": [fit.evidence]}).estimates(config.space)
    return fit, {name.rpartition(".")[2]: estimate for name, estimate in estimates.items()}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return reference.write_log(tmp_path_factory.mktemp("logs") / "swing.csv", 10, **PLANTED)


def test_replay_error_is_small_at_the_true_values_and_grows_with_the_window(log):
    config, logs = adr.load_config("pendulum"), Logs.read(log)
    assert twin.replay_error(with_nominal(config, PLANTED), logs) < 0.01
    assert twin.replay_error(config, logs) > 2 * twin.replay_error(config, logs, window=0.2) > 0.02


def test_replay_follows_the_log_s_own_timestamps_and_exceeds_the_task_s_torque(tmp_path):
    rng = np.random.default_rng(0)
    times = np.r_[0, np.cumsum(rng.uniform(0.001, 0.006, 800))]
    commands = 6 * np.sin(9 * times)
    table = np.c_[times, commands, reference.swing(times, commands, (1.0, 0))]
    np.savetxt(tmp_path / "uneven.csv", table, header="time hinge.command hinge.position")
    error = twin.replay_error(adr.load_config("pendulum"), Logs.read(tmp_path / "uneven.csv"))
    assert error < 0.005


def test_a_fit_finds_planted_values_and_its_intervals_hold_them(log):
    fit, estimates = fitted(adr.load_config("pendulum"), log)
    for attribute, value in PLANTED.items():
        assert estimates[attribute].identified
        assert estimates[attribute].low <= value <= estimates[attribute].high
    assert estimates["mass"].value == pytest.approx(0.85, abs=0.02)
    assert estimates["noise"] is None
    assert fit.rmse_after < fit.rmse_before / 10


def test_pushes_that_the_log_does_not_show_leave_the_fit_alone(log, tmp_path):
    table = np.loadtxt(log, delimiter=",", skiprows=1)
    for first in (420, 1020, 1520):
        table[first : first + 50, 1] -= 3  # The robot felt a torque that is no longer in the log.
    np.savetxt(tmp_path / "pushed.csv", table, header="time hinge.command hinge.position")
    _, estimates = fitted(adr.load_config("pendulum"), tmp_path / "pushed.csv")
    assert estimates["mass"].value == pytest.approx(0.85, abs=0.03)
    assert estimates["friction"].value == pytest.approx(0.12, abs=0.03)


def test_mass_and_gain_together_are_not_determined(make_config, tmp_path):
    parameters = {
        "link.arm.mass": {"limits": [0.3, 1.2]},
        "actuator.hinge.gain": {"limits": [0.5, 1.5]},
    }
    config = make_config(task="pendulum", parameters=parameters)
    _, estimates = fitted(config, reference.write_log(tmp_path / "swing.csv", 4, mass=0.8))
    assert not estimates["mass"].identified
    assert not estimates["gain"].identified
    assert estimates["mass"].value / estimates["gain"].value == pytest.approx(0.8, rel=0.03)


@pytest.mark.parametrize(("angle", "flicker"), [(-0.0015, 0), (0.02, 0), (0.02, 0.003)])
def test_a_robot_at_rest_bounds_friction_from_below_only(tmp_path, angle, flicker):
    position = angle + flicker * np.random.default_rng(0).integers(2, size=1000)
    table = np.c_[np.arange(1000) / 200, np.zeros(1000), position]
    np.savetxt(tmp_path / "rest.csv", table, header="time hinge.command hinge.position")
    _, estimates = fitted(adr.load_config("pendulum"), tmp_path / "rest.csv")
    assert [name for name, each in estimates.items() if each and each.identified] == []


def test_a_config_with_nothing_to_fit(make_config, log):
    config = make_config(task="pendulum", parameters={"sensor.hinge.noise": {"limits": [0, 1]}})
    with pytest.raises(adr.InputError, match="no parameter changes the motion"):
        fitted(config, log)


def test_the_real_pendulum_is_predicted_on_a_log_left_out(real_pendulum, hardware, tmp_path):
    config = adr.load_config(real_pendulum)
    first_seconds = (hardware / "pendulum/sac.csv").read_text().splitlines()[:897]
    (tmp_path / "sac.csv").write_text("\n".join(first_seconds))
    left_out = Logs.read(tmp_path / "sac.csv")
    assert twin.replay_error(config, left_out) == pytest.approx(0.119, abs=0.006)

    _, estimates = fitted(config, hardware / "pendulum/energy_shaping.csv")
    values = {attribute: estimate.value for attribute, estimate in estimates.items()}
    assert 0.78 <= values["mass"] <= 0.97
    assert 0.12 <= values["friction"] <= 0.26
    assert twin.replay_error(with_nominal(config, values), left_out) < 0.02


def test_a_replay_keeps_the_effort_that_a_motor_s_curve_is_measured_from(make_config, tmp_path):
    urdf = pendulum.URDF.read_text().replace("<axis", '<limit effort="1.2"/><axis')
    (tmp_path / "weak.urdf").write_text(urdf)
    config = make_config(
        robot={"urdf": "weak.urdf"}, parameters={"actuator.hinge.no_load_speed": {"nominal": 4}}
    )
    log = reference.write_log(tmp_path / "log.csv", noise=0, torque_limit=1.2, no_load_speed=4)
    assert twin.replay_error(config, Logs.read(log, {})) < 0.01
