"""Fits the walk of a quadruped that MuJoCo simulates by itself, under another contact model."""

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

import adr
from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import Subject, diagnose_logs
from adr.estimation.fleet import estimate_from
from adr.logs.mapping import ACCELEROMETER, ATTITUDE, BASE_POSITION, GYRO
from adr.sysid.actuator.learning import learn_actuator_network
from adr.sysid.floating.mounting import base_floats
from adr.sysid.floating.windows import cut_floating_windows
from adr.sysid.identification import calibrate
from adr.sysid.reading import read_motion_logs
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.scores import replay_logs

from support.planted_walker import MJCF, PARAMETERS, Walker, write_csv
from support.processes import json_of

PAYLOAD, FRICTION, DELAY = PARAMETERS
SLIPPING = Walker(3, 0.3, 0.015, cone="elliptic")
FAITHFUL = Walker(0, 0.8, 0, stride=0.15, cone="elliptic")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walker")
    (folder / "walker.xml").write_text(MJCF)
    document = {"robot": {"mjcf": "walker.xml"}, "parameters": PARAMETERS}
    (folder / "walker.yaml").write_text(yaml.safe_dump(document))
    return folder


@pytest.fixture(scope="module")
def config(folder):
    return adr.load_config(folder / "walker.yaml")


@pytest.fixture(scope="module")
def tracked():
    return FAITHFUL.record(np.random.default_rng(0), 3, tracked=True)[0]


@pytest.fixture
def save(tmp_path):
    def save(columns, without=(), name="log.csv"):
        kept = {header: column for header, column in columns.items() if header not in without}
        return LogFiles.read(write_csv(tmp_path / name, kept), {})

    return save


def test_the_legs_and_the_imu_give_the_height_and_the_velocity(config, tracked, save):
    model = config.simulation.model
    simulator = ReplaySimulator(model, robots=1, floating=True)
    starts = []
    for without in ((), BASE_POSITION):
        logs = read_motion_logs(config, save(tracked, without))
        windows = cut_floating_windows(model.rig.robot, logs, simulator, 0.1)[8:]
        starts.append([[each.base.position[2], *each.base.velocity] for each in windows])
    height, *velocity = np.median(np.abs(np.subtract(*starts)), axis=0)
    assert height < 0.003
    assert max(velocity) < 0.06 < np.abs(starts[0]).max(axis=0)[1:].min()


def test_a_replay_scores_the_base_and_shows_a_wrong_value(folder, config, tracked, save, tmp_path):
    logs = read_motion_logs(config, save(tracked))
    scores = json_of("replay", folder / "walker.yaml", tmp_path / "log.csv", "--window", 0.2)
    assert scores["base_position_error"] < 0.01
    assert scores["base_rotation_error"] < 0.02
    assert scores["torque_rmse"] is None
    heavy = PARAMETERS | {PAYLOAD: {"nominal": 8}}
    document = {"robot": {"mjcf": str(folder / "walker.xml")}, "parameters": heavy}
    (tmp_path / "heavy.yaml").write_text(yaml.safe_dump(document))
    wrong = replay_logs(adr.load_config(tmp_path / "heavy.yaml"), logs, 0.2)
    assert wrong.base_position_error > 1.5 * scores["base_position_error"]
    untracked = read_motion_logs(config, save(tracked, BASE_POSITION))
    assert replay_logs(config, untracked, 0.2).base_position_error is None


def test_a_robot_on_a_stand_is_told_from_one_on_the_floor(config, tracked, save):
    model, swaying = config.simulation.model, Walker(0, 0.8, 0.03, stride=0)
    late = Walker(0, 0.8, 0.03)
    held = save(late.record(np.random.default_rng(0), 2, held=True)[0], name="held.csv")
    free = save(swaying.record(np.random.default_rng(0), 2)[0])
    assert not base_floats(model, read_motion_logs(config, held))
    assert base_floats(model, read_motion_logs(config, free))
    with pytest.raises(adr.InputError, match=r"free in .*log.csv, and is held .*held.csv"):
        calibrate(config, LogFiles(held.files + free.files, {}))
    with pytest.raises(adr.InputError, match="on a stand"):
        learn_actuator_network(config, [free], {})


def scaled(channels, factor):
    return lambda log: {name: factor * log[name] for name in channels}


def scalar_last(log):
    return dict(zip(ATTITUDE, (log[name] for name in np.roll(ATTITUDE, -1)), strict=True))


def turned_gyro(log):
    turned = Rotation.from_rotvec([0, 0, np.pi]).apply(np.transpose([log[name] for name in GYRO]))
    return dict(zip(GYRO, turned.T, strict=True))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (scaled(GYRO, 57.3), "rad/s"),
        (scaled(ACCELEROMETER, 1 / 9.81), "a gravity of 0.99"),
        (scalar_last, "the quaternion's scalar"),
        (turned_gyro, "different turns"),
    ],
)
def test_an_imu_that_disagrees_with_itself_is_held(config, tracked, save, change, cause):
    assert cause in calibrate(config, save(tracked | change(tracked), BASE_POSITION)).fault


def test_motion_capture_that_disagrees_with_the_legs_is_held(config, tracked, save):
    turned = tracked | {"base.x": -tracked["base.y"], "base.y": tracked["base.x"]}
    fault = calibrate(config, save(turned)).fault
    assert float(fault.split("turned by ")[1].split()[0]) == pytest.approx(90, abs=10)
    in_millimeters = tracked | scaled(BASE_POSITION, 1000)(tracked)
    assert "must be in m" in calibrate(config, save(in_millimeters)).fault


def test_what_the_imu_did_not_measure_is_not_used(config, tracked, save):
    def read(changes):
        return read_motion_logs(config, save(tracked | changes, BASE_POSITION))

    time = tracked["time"]
    [log] = read(scaled(ATTITUDE, time > 1)(tracked))
    assert log.origin == pytest.approx(1, abs=0.01)
    [log] = read(scaled(ACCELEROMETER, np.where(time < 2, 1, np.nan))(tracked))
    assert log.time[-1] == pytest.approx(2, abs=0.01)
    [log] = read(scaled(GYRO, 0)(tracked))
    assert log.base_channels
    assert not log.has_vector(GYRO)
    [log] = read(scaled(ATTITUDE, 0)(tracked) | {"base.qw": 1 + 0 * time})
    assert not log.base_channels


def test_an_attitude_must_be_whole_and_a_quaternion(config, tracked, save):
    with pytest.raises(adr.InputError, match=r"no column with values for base\.qz"):
        calibrate(config, save(tracked, ["base.qz"]))
    with pytest.raises(adr.InputError, match="no unit quaternion"):
        calibrate(config, save(tracked | scaled(ATTITUDE, 16384)(tracked)))


def test_a_recorder_writes_an_attitude_as_scipy_does(tmp_path):
    angles = np.random.default_rng(0).uniform(-3, 3, (5, 3))
    with adr.Outbox(tmp_path).record(["hinge"]) as log:
        for row in angles:
            log.add([0], [0], attitude=row, gyro=row)
        with pytest.raises(adr.InputError, match="gyro with every sample"):
            log.add([0], [0], attitude=row)
        log._file.flush()
        _, header, *rows = next(tmp_path.glob("*.recording")).read_text().splitlines()
    assert header.replace('"', "").split(",")[3:] == ATTITUDE + GYRO
    written = Rotation.from_quat(np.loadtxt(rows, delimiter=",")[:, 3:7], scalar_first=True)
    assert written.approx_equal(Rotation.from_euler("xyz", angles), atol=1e-7).all()


@pytest.mark.slow
def test_a_walk_gives_the_payload_the_friction_and_the_delay(config, save):
    fit = calibrate(config, save(SLIPPING.record(np.random.default_rng(1), 8, rate=100)[0]))
    assert not fit.fault
    estimates = estimate_from(config.space, fit.evidence).estimates(config.space)
    for (name, value), tolerance in zip(SLIPPING.values().items(), (0.4, 0.05, 0.002), strict=True):
        assert estimates[name].identified
        assert estimates[name].value == pytest.approx(value, abs=tolerance)
        assert estimates[name].low < value < estimates[name].high
    assert fit.after.position_rmse < fit.before.position_rmse / 2


@pytest.mark.slow
def test_feet_that_never_slip_leave_a_range_that_covers_all_above_their_bound(config, tmp_path):
    log, sliding = Walker(1, 1.3, 0.01, stride=0, cone="elliptic").record(
        np.random.default_rng(2), 5
    )
    assert sliding < 0.02
    with adr.Controller(config) as controller:
        receipt = controller.wait(controller.submit_logs(write_csv(tmp_path / "log.csv", log)).id)
        friction = controller.status().parameters[FRICTION]
    assert receipt.state == "applied"
    assert friction.estimate.is_lower_bound
    assert 0.15 < friction.estimate.low < 1.3
    assert friction.low <= friction.estimate.low < friction.high == 1.5


@pytest.mark.slow
def test_a_joint_with_the_wrong_sign_is_held_by_name(config, tracked, save):
    flipped = tracked | {"RL_thigh.command": -tracked["RL_thigh.command"]}
    assert "RL_thigh" in calibrate(config, save(flipped, BASE_POSITION)).fault


@pytest.mark.slow
@pytest.mark.parametrize(
    ("walker", "causes"), [(FAITHFUL, set()), (SLIPPING, {"contact", "inertia", "delay"})]
)
def test_a_diagnosis_names_what_was_planted_and_nothing_else(folder, save, walker, causes):
    log, _ = walker.record(np.random.default_rng(3), 8)
    diagnosis = diagnose_logs(Subject.load(str(folder / "walker.yaml")), save(log))
    assert {finding.cause for finding in diagnosis.findings} == causes
    sizes = {size.name: size.found for finding in diagnosis.findings for size in finding.sizes}
    assert sizes == (pytest.approx(walker.values(), rel=0.2) if causes else {})
