"""Learning an actuator from logs, and what the simulation then does with it."""

import io
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import jax
import numpy as np
import pytest
import yaml
from scipy.optimize import check_grad
from scipy.signal import lfilter, savgol_filter

import adr
from adr.core.measurements import LogFiles, Value
from adr.estimation.fleet import estimate_from, evidence_of
from adr.export.twin import twin_files
from adr.rl.environments import make_environment
from adr.sim.model.actuator_network import (
    FILTER_TIME_CONSTANT,
    HIDDEN,
    SIGNALS,
    forward,
    unpack_network,
)
from adr.store import RunDirectory
from adr.sysid.actuator import training
from adr.sysid.actuator.learning import learn_actuator_network
from adr.sysid.actuator.loss import SEGMENTS, QuadraticLoss

from support import odd_motor, reference
from support.driving import ENGINES
from support.networks import SPAN, blank
from support.odd_motor import PLAIN, Odd, write_log
from support.processes import json_of, refusal
from support.servers import metric, titled

TRUE = {
    "link.arm.mass": odd_motor.MASS,
    "joint.hinge.friction": odd_motor.FRICTION,
    "joint.hinge.damping": odd_motor.DAMPING,
}


def steady(torque, *joints):
    """A network that gives one torque throughout its data."""
    network = blank(*joints)
    network.first[:, 0, HIDDEN] = np.arctanh(np.divide(torque, network.bound))
    return network


@pytest.fixture
def with_network(tmp_path, write_config):
    def write(network, task="pendulum", **parameters):
        (tmp_path / "net.npz").write_bytes(network.pack())
        return write_config(task=task, robot={"network": "net.npz"}, parameters=parameters)

    return write


@pytest.fixture(scope="module")
def odd_logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    return [write_log(folder / f"{seed}.csv", Odd(), seed) for seed in range(5)]


@pytest.fixture(scope="module")
def learned(odd_logs):
    config = odd_logs[0].with_name("fitted.yaml")
    return config, json_of("calibrate", "pendulum", *odd_logs[:4], "--learn-actuator", "-o", config)


@pytest.mark.slow
def test_from_motion_alone_it_halves_the_error_on_an_unseen_log(learned, odd_logs, tmp_path):
    config, report = learned
    assert report["learned_actuator"]["kept"]
    assert report["learned_actuator"]["source"] == "motion"
    document = yaml.safe_load(config.read_text())
    shutil.copy(config.with_name(document["robot"]["network"]), tmp_path)
    moved = shutil.copy(config, tmp_path)
    del document["robot"]["network"]
    (analytic := tmp_path / "analytic.yaml").write_text(yaml.safe_dump(document))
    before, after = (json_of("replay", c, odd_logs[4])["position_rmse"] for c in (analytic, moved))
    assert after < before / 2


@pytest.mark.slow
def test_from_measured_torque_it_finds_the_motor_itself(tmp_path):
    motor = Odd()
    logs = [write_log(tmp_path / f"{seed}.csv", motor, seed, torque=True) for seed in range(2)]
    outcome = learn_actuator_network(adr.load_config("pendulum"), [LogFiles.read(logs)], TRUE)
    assert outcome.source.startswith("torque")
    assert outcome.network.frequencies[0, 1] == pytest.approx(motor.teeth, abs=0.5)
    _, command, angle, _ = np.loadtxt(logs[0], delimiter=",", skiprows=1).T
    speed = savgol_filter(angle, 25, 3, 1, odd_motor.ROW)
    decay = np.exp(-odd_motor.ROW / FILTER_TIME_CONSTANT)
    filtered = lfilter([1 - decay], [1, -decay], [command, speed])
    signals = np.transpose([angle, command, speed, *filtered])[None]
    missing = list(map(motor, command, angle)) - command
    assert np.std(outcome.network.torque(signals)[0] - missing) < 0.25 * np.std(missing)


@pytest.mark.slow
def test_it_is_not_kept_for_a_motor_that_the_analytic_model_describes(tmp_path):
    logs = [write_log(tmp_path / f"{seed}.csv", PLAIN, seed) for seed in range(2)]
    output = tmp_path / "fitted.yaml"
    report = json_of("calibrate", "pendulum", *logs, "--learn-actuator", "-o", output)
    assert not report["learned_actuator"]["kept"]
    assert "network" not in output.read_text()
    assert not list(tmp_path.glob("*.npz"))


@pytest.mark.slow
def test_a_service_learns_one_trains_on_it_and_drops_it_with_its_logs(start, odd_logs, tmp_path):
    run = RunDirectory(tmp_path / "run")
    options = ("--dir", run.path, "--listen", "127.0.0.1:0", "--workers", 1, "--learn-actuator")
    running = start("run", "pendulum", *options, "--metrics", "127.0.0.1:0")
    with adr.connect(running.address) as service:
        receipt = service.submit_logs(odd_logs[:3])
        running.printed("(The workers start anew)")
        steps = service.status().steps
        running.until(lambda: service.status().steps > steps + 20_000, "more training")
        exported = json_of("export", run.path, "--only", "twin")["output"]
        assert json_of("replay", f"{exported}/twin.yaml", odd_logs[4])["position_rmse"] < 0.025
        running.until(lambda: metric(running, "adr_workers"), "Ray's worker")
        [worker] = titled(running.descendants(), "ray::Worker")
        service.retract(receipt.id)
        running.until(lambda: not run.actuator_file.exists(), "the network to go")
        running.until(lambda: not worker.is_running(), "the worker that has it to go")
    running.interrupt()


def test_too_little_motion_is_refused(tmp_path):
    logs = [LogFiles.read(write_log(tmp_path / "short.csv", Odd(), 0, seconds=4))]
    with pytest.raises(adr.InputError, match=r"hold 4 s of motion.* needs 10 s"):
        learn_actuator_network(adr.load_config("pendulum"), logs, TRUE)


def test_the_trainers_gradient_is_that_of_its_cost(monkeypatch):
    rng = np.random.default_rng(0)
    signals = SPAN * rng.uniform(-1.2, 1.2, (2, 3, 30, len(SIGNALS)))
    jacobians, targets = rng.normal(size=(3, 5, 2 * SEGMENTS)), rng.normal(size=(3, 5))
    minimize, errors = training.minimize, []

    def checked(cost, start, **options):
        point = start + 0.1 * rng.normal(size=len(start))
        error = check_grad(lambda at: cost(at)[0], lambda at: cost(at)[1], point)
        errors.append(error / np.linalg.norm(cost(point)[1]))
        return minimize(cost, start, **options)

    monkeypatch.setattr(training, "minimize", checked)
    loss = QuadraticLoss.from_least_squares(signals, jacobians, targets)
    training.train(blank("a", "b"), loss, damping=10)
    assert errors == [pytest.approx(0, abs=1e-4)]


def test_training_compiles_once_per_shape_and_leaves_jax_in_single_precision(monkeypatch):
    rng, traces = np.random.default_rng(0), []
    monkeypatch.setattr(training, "forward", lambda *args: traces.append(1) or forward(*args))
    for damping in (0, 10):
        signals = SPAN * rng.uniform(-1, 1, (1, 2, 13, len(SIGNALS)))
        jacobians, targets = rng.normal(size=(2, 5, SEGMENTS)), rng.normal(size=(2, 5))
        loss = QuadraticLoss.from_least_squares(signals, jacobians, targets)
        training.train(blank("a"), loss, damping)
    assert len(traces) == 1
    assert jax.numpy.zeros(1).dtype == np.float32


def test_jax_is_not_loaded_before_a_network_is_trained():
    script = "import sys, adr.sysid.actuator.learning; print(*sys.modules)"
    assert "jax" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_its_torque_is_bounded_and_fades_away_from_its_data():
    rng, network = np.random.default_rng(0), blank("hinge")
    wild = replace(network, first=100 * rng.normal(size=network.first.shape))
    inside = SPAN * rng.uniform(-1, 1, (1, 1000, len(SIGNALS)))
    assert np.abs(wild.torque(inside)).max() == pytest.approx(2)
    for column in (1, 2):
        beyond = np.outer([1, 1.25, 1.5, -9], SPAN * (np.arange(len(SIGNALS)) == column))
        assert steady(0.4, "hinge").torque(beyond[None])[0] == pytest.approx([0.4, 0.2, 0, 0])
    narrow = replace(steady(0.4, "hinge"), reach=SPAN[None] / 4)
    angles = np.outer([0.9, 2, 0.9 + 2 * np.pi], np.eye(len(SIGNALS))[0])
    assert narrow.torque(angles[None])[0] == pytest.approx([0.4, 0, 0.4])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_both_engines_add_its_torque_times_its_strength(with_network, engine, strength):
    limits = {"actuator.hinge.learned": {"limits": [0, 1.5]}}
    config = adr.load_config(with_network(steady(0.4, "hinge"), **limits))
    with closing(make_environment(config, 1, engine)) as environment:
        environment.reset(np.arange(1), np.array([[strength]]), [0])
        path = [environment.truth().position.item()]
        for _ in range(25):
            environment.drive(np.array([[0.3]]))
            path.append(environment.truth().position.item())
    time = 0.02 * np.arange(26)
    expected = reference.swing(time, np.full(26, 0.3 + 0.4 * strength), (path[0], 0))
    assert path == pytest.approx(expected, abs=0.005)


def test_a_twin_with_a_network_keeps_a_fitted_value_that_is_not_determined(with_network, tmp_path):
    damping = {"joint.hinge.damping": {"limits": [0, 0.2]}}
    config = adr.load_config(with_network(steady(0.4, "hinge"), **damping))
    estimate = estimate_from(config.space, evidence_of(Value("joint.hinge.damping", 0.1, 0.2)))
    assert not estimate.constrained.any()
    for name, content in twin_files(config, estimate).items():
        (tmp_path / name).write_bytes(content)
    [hinge] = adr.load_config(tmp_path / "twin.yaml").simulation.file.robot.movable_joints
    assert hinge.damping == pytest.approx(estimate.mean.item(), rel=1e-3)


def test_a_strength_without_a_network_is_refused(make_config):
    with pytest.raises(adr.InputError, match=r"learned: has no effect without robot\.network"):
        make_config(task="pendulum", parameters={"actuator.*.learned": {"limits": [0, 1]}})


def test_a_network_follows_its_joints_by_name_and_is_refused_for_others(with_network):
    network = steady([0.1, 0.2], "hinge", "slider")
    rig = adr.load_config(with_network(network, "cartpole")).simulation.model.rig
    assert rig.network.torque(np.zeros((2, 1, len(SIGNALS))))[:, 0] == pytest.approx([0.2, 0.1])
    message = refusal("check", with_network(network))
    assert "robot.network" in message
    assert "learned for the joints hinge, slider, and this robot has hinge" in message


def test_a_damaged_or_newer_file_is_refused():
    def saved(**changes):
        np.savez(content := io.BytesIO(), **dict(np.load(io.BytesIO(whole))) | changes)
        return content.getvalue()

    whole = steady(0.4, "hinge").pack()
    for content in (b"", whole[:500], saved(bound=[np.nan]), saved(first=np.zeros((1, 2, 3)))):
        with pytest.raises(adr.InputError, match="damaged"):
            unpack_network(content, ["hinge"])
    with pytest.raises(adr.InputError, match="format 2 of a newer adr"):
        unpack_network(saved(format=2), ["hinge"])


def test_a_run_keeps_a_copy_and_resumes_with_another_network(with_network, tmp_path):
    def cause(config):
        with adr.Controller(adr.load_config(config), directory=tmp_path / "run") as controller:
            return controller.ranges().cause

    assert cause(with_network(steady(0.4, "hinge"))) == "started"
    (tmp_path / "net.npz").unlink()
    assert cause(tmp_path / "run/config.yaml") == "started"
    assert cause(with_network(steady(0.2, "hinge"))) == "resumed with changes to robot.network"
