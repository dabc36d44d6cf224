"""Diagnoses arms, on which many faults would fit by chance."""

from dataclasses import replace

import numpy as np
import pytest
import yaml

from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import Subject, diagnose_logs
from adr.preflight.starter_config import write_starter_config

from support.planted_arm import TORQUES, Arm

PAYLOAD = "link.wrist_3_link.payload"


def findings_of(arm, folder, change=lambda log: None, columns=None):
    log = arm.record(np.random.default_rng(1), seconds=10)
    change(log)
    np.savez(folder / "log", **log)
    subject = Subject.load(str(arm.write_config(folder)))
    return diagnose_logs(subject, LogFiles.read(folder / "log.npz", columns)).findings


def test_a_tool_is_the_only_finding_with_its_mass_and_its_place(tmp_path):
    arm = Arm.draw(np.random.default_rng(15), payload=2.0, tool_length=0.12)
    [finding] = findings_of(arm, tmp_path)
    expected = {PAYLOAD: 2.0, "link.wrist_3_link.com_y": 0.08 + 0.12 * 2 / 2.4}
    assert {size.name: size.found for size in finding.sizes} == pytest.approx(expected, rel=0.02)


@pytest.mark.slow
def test_a_payload_comes_first_among_effects_that_no_candidate_describes(tmp_path):
    arm = replace(Arm.draw_with_effects(np.random.default_rng(1)), payload=1.2)
    first, *others = findings_of(arm, tmp_path)
    assert (first.sizes[0].name, first.sizes[0].found) == (PAYLOAD, pytest.approx(1.2, rel=0.1))
    assert {finding.cause for finding in others} <= {"friction"}


@pytest.mark.slow
def test_a_faithful_arm_has_no_finding_though_it_is_logged_faster_than_a_policy_acts(tmp_path):
    assert findings_of(Arm.draw(np.random.default_rng(2)), tmp_path) == []


@pytest.mark.slow
def test_a_push_on_a_loaded_arm_is_no_fault_of_the_model(tmp_path):
    def push(log):
        log["tau"][1000:1100, 1] += 30

    arm = Arm.draw(np.random.default_rng(3), payload=2.0)
    tool, pushed = findings_of(arm, tmp_path, push)
    assert [size.name for size in tool.sizes] == [PAYLOAD]
    assert (pushed.cause, pushed.joint) == ("unexplained", "shoulder")
    assert "near 5.0 s" in pushed.summary


def test_a_weak_motor_is_found_although_the_measured_torques_add_up(tmp_path):
    def weaken(log):
        log["measured"], log["tau"] = log["tau"], log["tau"] / [1, 0.6, 1, 1, 1, 1]

    arm = Arm.draw(np.random.default_rng(4))
    [finding] = findings_of(arm, tmp_path, weaken, {"measured": "*.torque"})
    [size] = finding.sizes
    assert (size.name, size.found) == ("actuator.shoulder.gain", pytest.approx(0.6, rel=0.03))


@pytest.mark.slow
def test_a_controller_that_holds_the_weight_is_named_and_is_then_no_fault(tmp_path):
    arm = Arm.draw(np.random.default_rng(5), compensates_gravity=True)
    [finding] = findings_of(arm, tmp_path)
    assert finding.change == {"robot": {"gravity_compensation": True}}
    config = yaml.safe_load((tmp_path / "arm.yaml").read_text())
    config["robot"] |= finding.change["robot"]
    (tmp_path / "arm.yaml").write_text(yaml.safe_dump(config))
    subject = Subject.load(str(tmp_path / "arm.yaml"))
    assert diagnose_logs(subject, LogFiles.read(tmp_path / "log.npz")).findings == []


@pytest.mark.slow
def test_the_lwr4_has_many_small_errors_and_no_contact_or_weak_motor(hardware, tmp_path):
    write_starter_config(hardware / "lwr4/kuka_lwr4.urdf", tmp_path / "a.yaml", None, None)
    columns = dict(zip(("positions", "torques"), TORQUES.values(), strict=True))
    logs = LogFiles.read(hardware / "lwr4/measurements_3.npz", columns)
    findings = diagnose_logs(Subject.load(str(tmp_path / "a.yaml")), logs).findings
    [rest] = [finding for finding in findings if finding.cause == "unexplained"]
    assert "adr calibrate" in rest.advice
    sizes = (size for finding in findings if finding is not rest for size in finding.sizes)
    kinds = {size.name.rpartition(".")[2] for size in sizes}
    assert kinds <= {"torque_offset", "friction", "damping", "mass"}
