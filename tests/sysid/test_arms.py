"""Identifies arms: by regression on their torques, and with all that their logs and drives have."""

from contextlib import closing

import numpy as np
import pytest
import yaml
from scipy.integrate import solve_ivp

import adr
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.preflight.starter_config import write_starter_config
from adr.sysid.fit.least_squares import difference_steps, finite_differences
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.replay_objective import ReplayObjective
from adr.sysid.fit.scale import without_scale
from adr.sysid.identification import calibrate
from adr.sysid.reading import read_motion_logs
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.torque.regression import regress
from adr.sysid.windows import cut_windows

from support import mjcf, planted_arm
from support.driving import ENGINES
from support.planted_arm import TORQUES
from support.processes import json_of, refusal

ARM = planted_arm.Arm.draw(np.random.default_rng(0), payload=1.0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the arm's model file, its first config, and a log."""
    folder = tmp_path_factory.mktemp("arm")
    (folder / "arm.xml").write_text(planted_arm.MJCF)
    write_starter_config(folder / "arm.xml", folder / "arm.yaml", None, None)
    np.savez(folder / "log", **ARM.record(np.random.default_rng(1), seconds=12))
    return folder


def with_values(values, **limits):
    fixed = {name: {"nominal": value} for name, value in values.items()}
    return fixed | {name: {"limits": ends} for name, ends in limits.items()}


def test_a_regression_finds_the_drives_within_the_limits_of_init(folder):
    config = adr.load_config(folder / "arm.yaml")
    logs = read_motion_logs(config, LogFiles.read(folder / "log.npz", TORQUES))
    parameters = FreeParameters(config.space, np.ones(len(config.space), bool))
    regression = regress(config.simulation.model, logs, parameters)
    found = config.space.named(regression.solution.values)
    assert regression.unexplained < 0.02
    for name, value in ARM.values().items():
        if not name.endswith(".armature") or "wrist" in name:
            assert found[name] / found["actuator.*.gain"] == pytest.approx(value, rel=0.12), name


def test_a_free_gain_does_not_shrink_the_robot_to_lessen_its_errors(folder, tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "log", **planted_arm.Arm.draw_with_effects(rng).record(rng, seconds=6))
    config = adr.load_config(folder / "arm.yaml")
    logs = read_motion_logs(config, LogFiles.read(tmp_path / "log.npz", TORQUES))
    parameters = FreeParameters(config.space, np.ones(len(config.space), bool))
    values = regress(config.simulation.model, logs, parameters).solution.values
    assert config.space.named(values)["actuator.*.gain"] > 0.87  # Its limit is 0.8.


def test_the_true_values_leave_little_torque_error_in_any_joint(folder, write_config):
    robot, columns = {"mjcf": str(folder / "arm.xml")}, TORQUES
    truth = with_values(ARM.values() | {"link.wrist_3_link.payload": 1})
    true, wrong = (
        json_of(
            "replay",
            write_config(robot=robot, columns=columns, parameters=each),
            folder / "log.npz",
        )
        for each in (truth, truth | with_values({"actuator.elbow.torque_offset": 20}))
    )
    errors = np.array([each["torque_rmse"] for each in true["joints"].values()])
    assert (errors < 0.015 * planted_arm.EFFORTS).all()
    assert true["torque_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert wrong["joints"]["elbow"]["torque_rmse"] == pytest.approx(20, rel=0.03)
    assert wrong["joints"]["shoulder"]["torque_rmse"] == errors[1]
    assert wrong["joints"]["elbow"]["position_rmse"] > 0.1 > 10 * true["position_rmse"]


@pytest.mark.slow
def test_measured_torques_give_the_dynamics_and_a_replay_the_servo(folder, make_config):
    gains = {"kp": planted_arm.KP, "kd": planted_arm.KD}
    known = {
        f"actuator.{name}.{key}": float(gains[key][column])
        for key in gains
        for column, name in enumerate(planted_arm.NAMES)
    }
    limits = {"link.wrist_3_link.payload": [0, 3], "joint.elbow.friction": [0, 20]}
    parameters = with_values(ARM.values() | known, **limits)
    parameters["actuator.elbow.kp"] = {"limits": [300, 3000], "nominal": 500}
    parameters["actuator.*.delay"] = {"limits": [0, 0.04], "nominal": 0.02, "shared": True}
    robot = {"mjcf": str(folder / "arm.xml"), "control": "position"}
    columns = {"q": "*.position", "target": "*.command", "tau": "*.torque"}
    config = make_config(robot=robot, parameters=parameters)
    fit = calibrate(config, LogFiles.read(folder / "log.npz", columns))
    expected = {"link.wrist_3_link.payload": 1, "joint.elbow.friction": ARM.friction[2]}
    assert fit.fault == ""
    assert fit.values.pop("actuator.*.delay") < 0.005  # Its loop is sampled, and so a little late.
    assert fit.values == pytest.approx(expected | {"actuator.elbow.kp": 1200}, rel=0.05)
    assert estimate_from(config.space, fit.evidence).identified.all()


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "is_held"), [(0.9, False), (0.3, True)])
def test_a_value_that_presses_against_its_limit_is_not_determined(
    folder, make_config, limit, is_held
):
    name = "link.wrist_3_link.payload"
    parameters = with_values(ARM.values(), **{name: [0, limit], "joint.base.friction": [0, 20]})
    config = make_config(robot={"mjcf": str(folder / "arm.xml")}, parameters=parameters)
    fit = calibrate(config, LogFiles.read(folder / "log.npz", TORQUES))
    estimate = estimate_from(config.space, fit.evidence)
    assert not estimate.identified[config.space.index(name)]
    assert estimate.identified[config.space.index("joint.base.friction")]
    [message] = [fit.fault] if is_held else fit.contents.notes
    assert name in message
    assert 1 < float(message.split("A limit of ")[1].split()[0]) < 1.6


@pytest.mark.slow
def test_a_wrong_command_is_held_although_the_measured_torques_add_up(
    folder, make_config, tmp_path
):
    log = dict(np.load(folder / "log.npz"))
    np.savez(tmp_path / "log", **log, wrong=log["tau"] * [1, -1, 1, 1, 1, 1])
    parameters = with_values(ARM.values(), **{"link.wrist_3_link.payload": [0, 3]})
    config = make_config(robot={"mjcf": str(folder / "arm.xml")}, parameters=parameters)
    columns = {"q": "*.position", "wrong": "*.command", "tau": "*.torque"}
    assert "shoulder" in calibrate(config, LogFiles.read(tmp_path / "log.npz", columns)).fault


def test_no_log_determines_a_gain_beside_all_masses_and_losses(folder):
    config = adr.load_config(folder / "arm.yaml")
    logs = read_motion_logs(config, LogFiles.read(folder / "log.npz", TORQUES))
    parameters = FreeParameters(config.space, np.ones(len(config.space), bool))
    model, point = config.simulation.model, np.full(len(config.space), 0.5)
    sure = without_scale(1e8 * np.eye(len(point)), model, parameters, point)
    assert np.sum(np.linalg.eigvalsh(sure) < 1) == 1
    evidence = regress(model, logs, parameters).solution.evidence
    gain = config.space.index("actuator.*.gain")
    assert not estimate_from(config.space, evidence).identified[gain]


def test_a_log_needs_no_channel_for_a_locked_or_a_mimic_joint(make_config, tmp_path):
    coupling = (
        '<equality><joint joint1="wrist_2" joint2="wrist_1" polycoef="0 2 0 0 0"/></equality>'
    )
    text = planted_arm.MJCF.replace("<actuator>", f"{coupling}<actuator>")
    (tmp_path / "arm.xml").write_text(
        text.replace('<motor joint="wrist_2" ctrlrange="-28 28"/>', "")
    )
    config = make_config(robot={"mjcf": "arm.xml", "locked": ["shoulder"]})
    time = np.arange(50) / 100
    whole = np.outer(time, [1, 0, 3, 4, 8, 6])
    for columns in ([0, 1, 2, 3, 4, 5], [0, 2, 3, 4, 5], [0, 2, 3, 5]):
        np.savez(tmp_path / "log", time=time, q=whole[:, columns], tau=whole[:, columns])
        [log] = read_motion_logs(config, LogFiles.read(tmp_path / "log.npz", TORQUES))
        assert log.position == pytest.approx(whole[:, [0, 2, 3, 4, 5]])
        assert log.command[-1] == pytest.approx(0.49 * np.array([1, 3, 4, 0, 6]))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_servo_s_whole_command_is_replayed_and_leaves_its_armature_unbiased(
    make_config, tmp_path, engine
):
    rng, time = np.random.default_rng(0), np.arange(600) / 200
    ends = {"command": (-0.5, 0.5), "target_velocity": (-2, 2), "feedforward": (-1, 1)}
    ends |= {"kp": (5, 60), "kd": (1, 8)}
    signals = {name: rng.uniform(*each, 30).repeat(20) for name, each in ends.items()}
    armature, delay, state, angles = 0.05, 2, [0.0, 0.0], []
    for row in range(len(time)):
        angles.append(state[0])
        target, speed, extra, kp, kd = (each[max(row - delay, 0)] for each in signals.values())

        def slope(_, y, target=target, speed=speed, extra=extra, kp=kp, kd=kd):
            torque = kp * (target - y[0]) + kd * (speed - y[1]) + extra - 2.943 * np.sin(y[0])
            return y[1], torque / (0.150216 + armature)

        state = solve_ivp(slope, (0, 1 / 200), state, rtol=1e-8).y[:, -1]
    header = " ".join(["time", "hinge.position", *(f"hinge.{name}" for name in signals)])
    np.savetxt(tmp_path / "log.csv", np.c_[time, angles, *signals.values()], header=header)
    (tmp_path / "arm.xml").write_text(mjcf.pendulum('<option timestep="0.005"/>'))
    known = {"actuator.hinge.kp": 1, "actuator.hinge.delay": delay / 200}
    config = make_config(
        robot={"mjcf": "arm.xml", "control": "position", "engine": engine},
        parameters=with_values(known, **{"joint.hinge.armature": [0, 0.2]}),
    )
    fit = calibrate(config, LogFiles.read(tmp_path / "log.csv"))
    assert (fit.fault, fit.after.position_rmse < 0.004) == ("", True)
    # An explicit loop would be off by kd · step / 2, which is about 0.011.
    assert fit.values["joint.hinge.armature"] == pytest.approx(armature, abs=0.002)


def test_legs_share_their_replays_and_give_the_same_jacobian(make_config, tmp_path):
    robot = {"mjcf": str(mjcf.GYMNASIUM / "ant.xml"), "base": "fixed"}
    limits = {"joint.*.damping": [0, 3], "world.gravity": [8, 12]}
    config = make_config(robot=robot, parameters=with_values({}, **limits))
    time = np.arange(20) / 100
    waves = np.sin(np.outer(time, np.arange(1, 9)))
    np.savez(tmp_path / "log", time=time, q=waves, tau=waves)
    logs = read_motion_logs(config, LogFiles.read(tmp_path / "log.npz", TORQUES))
    with closing(ReplaySimulator(config.simulation.model)) as simulator:
        parameters = FreeParameters(config.space, simulator.affects_replay)
        windows, point = cut_windows(logs, simulator), parameters.nominal
        objective = ReplayObjective(simulator, windows, free_parameters=parameters)
        [residual], steps = objective.residuals_at(point), difference_steps(point)
        [one_by_one] = objective.residuals(point + np.diag(steps))
        before = simulator.steps_taken
        [[jacobian]] = finite_differences(objective, point, [residual], steps)
    assert simulator.steps_taken - before == 3 * windows[0].steps
    assert jacobian == pytest.approx((one_by_one - residual).T / steps, abs=1e-9)


def test_a_replay_that_diverges_names_the_joint_and_the_reason(folder, write_config, tmp_path):
    log = dict(np.load(folder / "log.npz"))
    np.savez(tmp_path / "log", **log | {"tau": log["tau"] * [0, 0, 0, 0, 0, 500]})
    config = write_config(robot={"mjcf": str(folder / "arm.xml")}, columns=TORQUES)
    message = refusal("replay", config, tmp_path / "log.npz")
    assert 'joint "wrist_3" diverged' in message
    assert "lacks its armature" in message


@pytest.mark.slow
def test_the_lwr4_is_identified_from_the_config_of_init(hardware, tmp_path):
    config, fitted = tmp_path / "a.yaml", tmp_path / "fitted.yaml"
    write_starter_config(hardware / "lwr4/kuka_lwr4.urdf", config, None, None)
    columns = {"columns": {"positions": "*.position", "torques": "*.command"}}
    config.write_text(config.read_text() + yaml.safe_dump(columns))
    seen, unseen = (hardware / f"lwr4/measurements_{number}.npz" for number in (3, 1))
    fit = json_of("calibrate", config, seen, "-o", fitted)
    assert (fit["held"], fit["torque_rmse_before"]) == (None, pytest.approx(1, abs=0.03))
    assert json_of("replay", fitted, unseen)["torque_rmse"] < 0.38
