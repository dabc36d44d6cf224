import ast
import shutil
from pathlib import Path

import numpy as np
import pytest

import adr
from adr.robot import commands, program
from adr.robot.stand_in import StandIn, hidden_model
from adr.service.grpc.server import serve_grpc

from support.paths import FORMATS
from support.processes import json_of, refusal

STORED_RUN = FORMATS / "1/run"
MASS = "link.arm.mass"


@pytest.fixture
def service(tmp_path):
    """A new run that has a trained policy, with its address."""
    with (
        adr.Controller(adr.load_config("pendulum"), directory=tmp_path / "run") as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
    ):
        shutil.copy(STORED_RUN / "checkpoint.npz", tmp_path / "run")
        yield controller, ("--server", address)


def positions(hardware, log_commands):
    hardware.come_to_rest(program.LOG_PERIOD)
    path = []
    for row in log_commands:
        hardware.drive(row)
        path.append(hardware.sense()["position"].copy())
    return np.array(path)


@pytest.mark.slow
def test_a_visit_reports_outcomes_and_a_log_that_finds_the_hidden_values(service):
    controller, server = service
    hidden = {MASS: 0.8, "joint.hinge.armature": 0.02, "sensor.hinge.noise": 0.03}
    real = [f"--real={name}={value}" for name, value in hidden.items()]
    options = ("--episodes", 5, "--seconds", 15, "--seed", 0, "--wait", "--robot", "lab")
    report = json_of("robot", "pendulum", *server, *real, *options)
    assert report["log"]["state"] == "applied"
    robot = controller.status().robots["lab"]
    assert (robot.successes, robot.episodes) == (report["successes"], 5)
    assert robot.estimates[MASS].value == pytest.approx(0.8, abs=0.06)
    assert robot.estimates["sensor.hinge.noise"].value == pytest.approx(0.03, rel=0.15)


def test_the_hidden_values_decide_the_outcomes(service):
    def rate(*real):
        options = ("--episodes", 6, "--seconds", 0, "--seed", 0)
        return json_of("robot", "pendulum", *service[1], *options, *real)["success_rate"]

    assert rate(f"--real={MASS}=0.8") > 0.8
    assert rate("--real=actuator.hinge.gain=0.05") == 0


def test_another_robot_and_bad_values_are_refused_before_anything_is_sent(service, tmp_path):
    controller, server = service
    (tmp_path / "bad.csv").write_text("time,elbow.command\n0,1\n1,0\n")
    for arguments, message in [
        (["cartpole"], "is for the joints hinge, and this robot has slider, hinge"),
        (["pendulum", "--real", f"{MASS}=5"], "outside the limits"),
        (["pendulum", "--real", "link.a*.mass=5"], f"{MASS}: 5 is outside the limits"),
        (["pendulum", "--excitation", tmp_path / "bad.csv"], "under time, hinge.command"),
    ]:
        assert message in refusal("robot", *arguments, *server)
    assert controller.status().measurements == 0


def test_it_has_effects_that_the_config_lacks_and_leaves_the_configs_own_alone(make_config):
    assert hidden_model(adr.load_config("pendulum"), {}).fixed["actuator.hinge.lag"] > 0
    parameters = {"actuator.hinge.lag": {"limits": [0, 0.1]}, "control.missed": {"nominal": 0}}
    fixed = hidden_model(make_config(task="pendulum", parameters=parameters), {}).fixed
    assert fixed["actuator.hinge.lag"] == fixed["control.missed"] == 0


@pytest.mark.parametrize("task", ["cartpole", "push", "quadruped"])
def test_a_sweep_moves_every_joint_and_stays_near(task):
    config = adr.load_config(task)
    lightest = config.space.named(config.space.lower)
    path = positions(StandIn(config, lightest, 0), commands.sweep(config, 10))
    assert np.ptp(path[700:], axis=0).min() > 0.02
    assert np.abs(path - path[0])[:, 0].max() < 1


@pytest.mark.parametrize(
    "text",
    [
        "time,slider.command\n0,1\n0.02,-2\n0.03,3\n",
        "Time (ms);Slider.Command\n500;1,0\n520;-2,0\n530;3,0\n",
    ],
)
def test_a_files_commands_hold_until_the_next(text, tmp_path):
    (file := tmp_path / "next.csv").write_text(text)
    after_rest = commands.from_file(adr.load_config("cartpole"), file)[600:]
    assert after_rest.tolist() == [[force, 0] for force in (1, 1, 1, 1, -2, -2, 3)]


def test_the_program_to_copy_uses_the_public_interface_alone():
    nodes = list(ast.walk(ast.parse(Path(program.__file__).read_text())))
    sources = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if ast.unparse(node.value) == "adr"}
    assert not any(source.startswith("adr") for source in sources)
    assert used
    assert used <= {*adr.__all__}
