"""What becomes of measurements that are held, accepted, retracted or superseded."""

import numpy as np
import pytest

import adr

from support import reference

MASS = "link.arm.mass"
PLANTED = {"mass": 0.8, "friction": 0.1, "damping": 0.03}
HEADER = "time hinge.command hinge.position"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    log = reference.write_log(tmp_path_factory.mktemp("logs") / "log.csv", 8, **PLANTED)
    return np.loadtxt(log, delimiter=",", skiprows=1)


def test_a_held_log_moves_nothing_until_it_is_accepted_and_that_outlasts_a_restart(table, tmp_path):
    config, run = adr.load_config("pendulum"), tmp_path / "run"
    np.savetxt(tmp_path / "flipped.csv", table * [1, 1, -1], header=HEADER)
    with adr.Controller(config, directory=run) as controller:
        receipt = controller.wait(controller.submit_logs(tmp_path / "flipped.csv").id)
        assert (receipt.state, controller.ranges().version) == ("held", 1)
        controller.accept(receipt.id)
    with adr.Controller(config, directory=run) as controller:
        assert controller.receipt(receipt.id).state == "applied"
        assert controller.status().parameters[MASS].estimate is not None


def test_a_log_that_is_retracted_during_its_fit_never_counts(tmp_path):
    with adr.Controller(adr.load_config("pendulum")) as controller:
        id = controller.submit_logs(reference.write_log(tmp_path / "log.csv", **PLANTED)).id
        controller.retract(id)
        assert (controller.wait(id).state, controller.ranges().version) == ("retracted", 1)


@pytest.mark.slow
def test_a_payload_is_followed_from_logs_and_a_direct_value_of_another_part_stays(tmp_path):
    with adr.Controller(adr.load_config("pendulum")) as controller:
        controller.submit_value("joint.hinge.damping", 0.03, 0.0001)
        states = []
        for seed, mass in enumerate([0.8, 0.8, 0.9, 0.9]):
            log = reference.write_log(tmp_path / "log.csv", 5, seed, **PLANTED | {"mass": mass})
            states.append(controller.wait(controller.submit_logs(log).id).state)
        assert states == ["applied", "applied", "held", "applied"]
        robot = controller.status().robots["default"]
        assert "has changed: link.arm.mass is 0." in controller.ranges().cause
    damping = robot.estimates["joint.hinge.damping"]
    assert (len(robot.changes), robot.estimates[MASS].value) == (1, pytest.approx(0.9, abs=0.01))
    assert damping.high - damping.low < 0.0004


def test_a_value_that_tells_nothing_is_held():
    with adr.Controller(adr.load_config("pendulum")) as controller:
        assert "tells nothing" in controller.submit_value(MASS, 0.7, 50).reason
        assert controller.ranges().version == 1


def test_a_corrected_log_supersedes_the_held_one(table, tmp_path):
    np.savetxt(log := tmp_path / "flipped.csv", table * [1, 1, -1], header=HEADER)
    with adr.Controller(adr.load_config("pendulum")) as controller:
        for columns in ({}, {"hinge.position": "hinge.position * -1"}):
            controller.wait(controller.submit_logs(log, columns=columns).id)
        assert [entry.state for entry in controller.measurements()] == ["superseded", "applied"]
