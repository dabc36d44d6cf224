"""The checks of a diagnosis that involve a policy."""

import shutil

import pytest

import adr
from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import Subject, diagnose_logs
from adr.robot.program import try_policy
from adr.robot.stand_in import StandIn

from support import reference
from support.paths import FORMATS
from support.processes import json_of


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FORMATS / "1/run", tmp_path / "run")


@pytest.mark.parametrize(
    ("fault", "blamed"), [({"noise": 0.3}, "sensors"), ({"mass": 1.9, "friction": 0.4}, "dynamics")]
)
@pytest.mark.slow
def test_a_run_s_policy_tells_whether_sensors_or_dynamics_harm_it(run, tmp_path, fault, blamed):
    centers = json_of("status", "--dir", run)["parameters"]
    robot = {
        name.rpartition(".")[2]: status["center"]
        for name, status in centers.items()
        if "noise" not in name
    }
    log = reference.write_log(tmp_path / "log.csv", seconds=10, **robot | fault)
    check = json_of("diagnose", run, log)["checks"][3]
    assert f"The {blamed} harm the policy." in check["verdict"]
    recorded, simulated = (row["Value"] for row in check["evidence"][-2:])
    assert recorded > 2 * simulated or blamed == "dynamics"


def test_putting_the_robot_back_between_rollouts_is_no_fault_of_its_encoder(run, tmp_path):
    config, outbox = adr.load_config("pendulum"), adr.Outbox(tmp_path / "outbox")
    with adr.Controller(adr.load_config(run / "config.yaml"), directory=run) as controller:
        try_policy(StandIn(config, {}, seed=0), controller.policy(), 4, outbox, logged=True)
    with adr.Controller(config, directory=tmp_path / "other") as controller:
        outbox.send(controller)
    (log,) = (tmp_path / "other/logs").iterdir()
    diagnosis = diagnose_logs(Subject.load("pendulum"), LogFiles.read(log))
    assert diagnosis.real["sensor.hinge.dropout"] < 0.005


@pytest.mark.slow
def test_wider_ranges_are_recommended_for_a_robot_just_beyond_them(write_config, tmp_path):
    delay = {"limits": [0, 0.2], "range": [0, 0.075]}
    config = write_config(task="pendulum", parameters={"actuator.hinge.delay": delay})
    log = reference.write_log(tmp_path / "late.csv", delay=0.14)
    width = json_of("diagnose", config, log, "--width")["checks"][6]
    rates = {row["Ranges"]: row["Success"] for row in width["evidence"]}
    assert rates["doubled"] > rates["halved"] + 0.2
    assert "doubled" in width["verdict"]
