"""Fits of planted parameters, to logs of the independent integrator."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFiles
from adr.core.parameters import Space
from adr.estimation.fleet import estimate_from
from adr.sim.model.catalogue import CATALOGUE
from adr.sysid.identification import calibrate, replay_error
from adr.sysid.parallel_replay import ParallelReplay
from adr.sysid.reading import read_logs
from adr.sysid.replay import replay
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import cut_windows
from adr.tasks import pendulum

from support import reference
from support.processes import until

PLANTED = {"mass": 0.85, "friction": 0.12, "damping": 0.04, "armature": 0.02, "delay": 0.023}
HEADER = "time hinge.command hinge.position"


def with_nominal(config, values):
    space = Space(
        replace(parameter, nominal=values.get(parameter.name.rpartition(".")[2], parameter.nominal))
        for parameter in config.space.parameters
    )
    return replace(config, space=space)


def mass_and_gain(**gain):
    mass = {"link.arm.mass": {"limits": [0.3, 1.2]}}
    return mass | {"actuator.hinge.gain": {"limits": [0.5, 1.5], **gain}}


def fitted(config, *paths):
    """Return the fit, and its estimates by attribute."""
    fit = calibrate(config, LogFiles.read(paths))
    estimates = estimate_from(config.space, fit.evidence).estimates(config.space)
    return fit, {name.rpartition(".")[2]: estimate for name, estimate in estimates.items()}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return reference.write_log(tmp_path_factory.mktemp("logs") / "swing.csv", 10, **PLANTED)


def test_replay_error_is_small_at_the_true_values_and_grows_with_the_window(log):
    config, logs = adr.load_config("pendulum"), LogFiles.read(log)
    assert replay_error(with_nominal(config, PLANTED), logs) < 0.01
    assert replay_error(config, logs) > 2 * replay_error(config, logs, window=0.2) > 0.02


def test_replay_follows_the_log_s_own_timestamps_and_exceeds_the_task_s_torque(tmp_path):
    rng = np.random.default_rng(0)
    times = np.r_[0, np.cumsum(rng.uniform(0.001, 0.006, 800))]
    commands = 6 * np.sin(9 * times)
    table = np.c_[times, commands, reference.swing(times, commands, (1.0, 0))]
    np.savetxt(tmp_path / "uneven.csv", table, header=HEADER)
    error = replay_error(adr.load_config("pendulum"), LogFiles.read(tmp_path / "uneven.csv"))
    assert error < 0.005


def test_a_fit_finds_planted_values_and_its_intervals_hold_them(log):
    fit, estimates = fitted(adr.load_config("pendulum"), log)
    for attribute, value in PLANTED.items():
        assert estimates[attribute].identified
        assert estimates[attribute].low <= value <= estimates[attribute].high
    assert estimates["mass"].value == pytest.approx(0.85, abs=0.02)
    assert estimates["noise"] is None
    assert max(fit.after.position_rmse, fit.rmse_left_out) < fit.before.position_rmse / 10
    assert not fit.fault


def test_pushes_that_the_log_does_not_show_leave_the_fit_alone(log, tmp_path):
    table = np.loadtxt(log, delimiter=",", skiprows=1)
    for first in (420, 1020, 1520):
        table[first : first + 50, 1] -= 3  # The robot felt a torque that is no longer in the log.
    np.savetxt(tmp_path / "pushed.csv", table, header=HEADER)
    _, estimates = fitted(adr.load_config("pendulum"), tmp_path / "pushed.csv")
    assert estimates["mass"].value == pytest.approx(0.85, abs=0.03)
    assert estimates["friction"].value == pytest.approx(0.12, abs=0.03)


def test_mass_and_gain_together_are_not_determined(make_config, tmp_path):
    config = make_config(task="pendulum", parameters=mass_and_gain())
    _, estimates = fitted(config, reference.write_log(tmp_path / "swing.csv", 4, mass=0.8))
    assert not estimates["mass"].identified
    assert not estimates["gain"].identified
    assert estimates["mass"].value / estimates["gain"].value == pytest.approx(0.8, rel=0.03)


@pytest.mark.parametrize(("angle", "flicker"), [(-0.0015, 0), (0.02, 0), (0.02, 0.003)])
def test_a_robot_at_rest_says_nothing_of_its_dynamics(tmp_path, angle, flicker):
    position = angle + flicker * np.random.default_rng(0).integers(2, size=1000)
    table = np.c_[np.arange(1000) / 200, np.zeros(1000), position]
    np.savetxt(tmp_path / "rest.csv", table, header=HEADER)
    _, estimates = fitted(adr.load_config("pendulum"), tmp_path / "rest.csv")
    identified = {name for name, estimate in estimates.items() if estimate and estimate.identified}
    assert identified <= {"noise"}


def test_a_config_with_nothing_to_fit(make_config, log):
    config = make_config(task="pendulum", parameters={"sensor.hinge.noise": {"limits": [0, 1]}})
    with pytest.raises(adr.InputError, match="no parameter changes the motion"):
        fitted(config, log)


def test_a_replay_keeps_the_effort_that_a_motor_s_curve_is_measured_from(make_config, tmp_path):
    urdf = pendulum.URDF.read_text().replace("<axis", '<limit effort="1.2"/><axis')
    (tmp_path / "weak.urdf").write_text(urdf)
    parameters = {"actuator.hinge.no_load_speed": {"nominal": 4}}
    config = make_config(robot={"urdf": "weak.urdf"}, parameters=parameters)
    log = reference.write_log(tmp_path / "log.csv", noise=0, torque_limit=1.2, no_load_speed=4)
    assert replay_error(config, LogFiles.read(log, {})) < 0.01


SERVO = {"kp": 6.0, "kd": 0.4}
HIDDEN = {
    "position control": ("position", SERVO, {"kp": (2, 12), "kd": (0, 1), "lag": (0, 0.04)}),
    "velocity control": ("velocity", {"kd": 0.9}, {"kd": (0.2, 2), "deadband": (0, 0.4)}),
    "backlash": ("torque", {"armature": 0.02}, {"backlash": (0, 0.1)}),
    "compliance": ("torque", {"armature": 0.02}, {"compliance": (0, 0.1)}),
    "derating": ("torque", {"torque_limit": 1.0, "thermal_time": 1}, {"thermal_derating": (0, 1)}),
    "load friction": ("torque", {}, {"load_friction": (0, 0.5), "friction": (0, 0.2)}),
}


@pytest.mark.parametrize(("control", "given", "limits"), HIDDEN.values(), ids=HIDDEN)
@pytest.mark.slow
def test_every_control_mode_and_hidden_state_is_fitted(
    make_config, tmp_path, control, given, limits
):
    def name(attribute):
        [*_, quantity] = (entry for entry in CATALOGUE if entry.attribute == attribute)
        return quantity.name("hinge")

    truth = {attribute: 0.6 * low + 0.4 * high for attribute, (low, high) in limits.items()}
    parameters = {name(attribute): {"nominal": value} for attribute, value in given.items()}
    for attribute, (low, high) in limits.items():
        parameters[name(attribute)] = {"limits": [low, high], "nominal": high}
    robot = {"urdf": str(pendulum.URDF), "control": control}
    config = make_config(robot=robot, parameters=parameters)
    log = reference.write_log(tmp_path / "log.csv", 5, control=control, **given | truth)
    fit, estimates = fitted(config, log)
    assert not fit.fault
    for attribute, (low, high) in limits.items():
        assert estimates[attribute].identified
        expected = pytest.approx(truth[attribute], abs=0.05 * (high - low))
        assert estimates[attribute].value == expected


def test_an_encoder_s_bias_is_fitted_and_its_delay_only_with_the_motor_s(make_config, tmp_path):
    log = reference.write_log(tmp_path / "log.csv", delay=0.03)
    table = np.loadtxt(log, delimiter=",", skiprows=1)
    np.savetxt(log, table + np.array([0, 0, 0.04]), header=HEADER)
    delays = {f"{kind}.hinge.delay": {"limits": [0, 0.05]} for kind in ("actuator", "sensor")}
    bias = {"sensor.hinge.bias": {"limits": [-0.1, 0.1]}}
    config = make_config(task="pendulum", parameters=bias | delays)
    estimate = estimate_from(config.space, fitted(config, log)[0].evidence)
    assert estimate.identified.tolist() == [True, False, False]
    assert (estimate.mean[0], estimate.mean[1:].sum()) == pytest.approx((0.04, 0.03), abs=0.002)


def test_a_prior_on_the_gain_determines_the_mass(make_config, tmp_path):
    parameters = mass_and_gain(nominal=1.1, prior=0.02)
    log = reference.write_log(tmp_path / "swing.csv", 4, mass=0.8, gain=1.1)
    mass = fitted(make_config(task="pendulum", parameters=parameters), log)[1]["mass"]
    assert (mass.identified, mass.value) == (True, pytest.approx(0.8, abs=0.01))
    assert mass.high - mass.value == pytest.approx(1.96 * 0.8 * 0.02 / 1.1, rel=0.15)


def test_a_floating_robot_is_replayed_on_a_stand(tmp_path):
    config = adr.load_config("quadruped")
    joints = [joint.name for joint in config.simulation.file.robot.movable_joints]
    with closing(ReplaySimulator(config.simulation.model)) as simulator:
        replayed = set(np.compress(simulator.affects_replay, config.space.names))
    assert replayed
    assert not any("trunk" in name for name in replayed)
    assert not any(name.startswith(("world.push", "link.foot")) for name in replayed)
    time = np.arange(300)[:, None] / 200
    commands = 0.2 * np.sin(3 * time + 0 * np.arange(len(joints)))
    headers = ["time", *(f"{j}.{signal}" for signal in ("command", "position") for j in joints)]
    np.savetxt(tmp_path / "log.csv", np.c_[time, commands, commands], header=" ".join(headers))
    assert replay_error(config, LogFiles.read(tmp_path / "log.csv")) < 0.1


@pytest.mark.slow
def test_intervals_hold_planted_values_under_correlated_noise(make_config, tmp_path):
    """Intervals from JᵀJ would hold about a third. benchmarks/intervals.py has the full count."""
    limits = {"link.arm.mass": [0.3, 1.2], "joint.hinge.damping": [0, 0.15]}
    config = make_config(task="pendulum", parameters={n: {"limits": e} for n, e in limits.items()})
    rng, misses = np.random.default_rng(0), []
    for seed in range(12):
        truth = {"mass": rng.uniform(0.4, 1.1), "damping": rng.uniform(0.02, 0.13)}
        log = reference.write_log(tmp_path / "log.csv", 5, seed, noise=0.005, memory=0.9, **truth)
        estimates = fitted(config, log)[1]
        misses += [abs(e.value - truth[n]) / (e.high - e.value) for n, e in estimates.items()]
    assert sum(miss > 1 for miss in misses) <= 2
    assert max(misses) > 1 / 3


def test_several_cores_replay_exactly_as_one_does(log):
    config = adr.load_config("pendulum")
    model, logs = config.simulation.model, read_logs(config, LogFiles.read(log))
    candidates = config.space.from_unit(np.random.default_rng(0).random((7, len(config.space))))
    parallel = ParallelReplay(model, (), cores=3)
    with closing(parallel), closing(ReplaySimulator(model)) as serial:
        until(lambda: all(child.has_answer() for child in parallel._starting), "the processes")
        windows = cut_windows(logs, serial, 0.5)
        one = np.hstack(replay(serial, windows, candidates))
        several = np.hstack(replay(parallel, windows, candidates))
        assert len(parallel._ready) == 2
    np.testing.assert_allclose(several, one, atol=1e-9)
    assert parallel.steps_taken == serial.steps_taken
