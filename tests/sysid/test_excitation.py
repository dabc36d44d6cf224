"""Designed experiments, tried on the independent integrator."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.sysid.excitation.experiment import RequestedLimits, design_experiment, resolve_limits
from adr.sysid.identification import calibrate
from adr.tasks import pendulum

from support import reference
from support.processes import json_of

PARAMETERS = {
    "link.arm.mass": {"limits": [0.4, 1.0]},
    "joint.hinge.damping": {"limits": [0, 0.1]},
    "actuator.hinge.delay": {"limits": [0, 0.04]},
}
LIMITS = RequestedLimits({"*": (-0.8, 0.6)}, {"hinge": 3.0}, {"*": 1.5})
SERVO = {"torque": {}, "position": {"kp": 5, "kd": 0.3}, "velocity": {"kd": 0.6}}


def design(config, weights=(1, 1, 1), seconds=5):
    return design_experiment(
        config, estimate_from(config.space), np.array(weights), LIMITS, seconds
    )


@pytest.mark.parametrize("control", SERVO)
@pytest.mark.slow
def test_the_motion_is_lively_and_within_the_limits(make_config, control):
    gains = {f"actuator.hinge.{name}": {"nominal": gain} for name, gain in SERVO[control].items()}
    robot = {"urdf": str(pendulum.URDF), "control": control}
    plan = design(make_config(robot=robot, parameters=PARAMETERS | gains))
    assert plan.time[-1] == pytest.approx(4.98)
    for mass, damping, delay in ((0.4, 0, 0.04), (0.6, 0.02, 0), (1.0, 0, 0.02)):
        values = {"mass": mass, "damping": damping, "delay": delay} | SERVO[control]
        angle = reference.swing(plan.time, plan.commands["hinge"], control=control, **values)
        assert -0.8 < angle.min() < angle.max() < 0.6
        assert 0.5 < np.abs(np.diff(angle)).max() / 0.02 < 3
    assert control != "torque" or np.abs(plan.commands["hinge"]).max() <= 1.5


@pytest.mark.slow
def test_it_gives_narrower_intervals_than_a_chirp_that_moves_as_far(make_config, tmp_path):
    config, times = make_config(task="pendulum", parameters=PARAMETERS), np.arange(2000) / 200

    def width(commands):
        angle = reference.swing(times, commands, mass=0.7, damping=0.04, delay=0.01)
        angle += np.random.default_rng(0).normal(0, 0.005, len(times))
        header = "time hinge.command hinge.position"
        np.savetxt(tmp_path / "log.csv", np.c_[times, commands, angle], header=header)
        calibration = calibrate(config, LogFiles.read(tmp_path / "log.csv"))
        stderr = estimate_from(config.space, calibration.evidence).stderr
        return np.linalg.norm(stderr / config.space.span)

    chirp = np.sin(2 * np.pi * (0.2 * times + 0.14 * times**2))
    chirp *= 0.6 / np.abs(reference.swing(times, 0.1 * chirp, mass=0.4) / 0.1).max()
    assert width(np.repeat(design(config, seconds=10).commands["hinge"], 4)) < width(chirp)


@pytest.mark.slow
def test_the_weights_decide_what_it_goes_after(make_config):
    config = make_config(task="pendulum", parameters=PARAMETERS)
    # In less time damping stays as unknown as its limits, whatever the weights.
    for_damping = design(config, (0, 1, 0), 12).parameters
    for_delay = design(config, (0, 0, 1), 12).parameters
    damping, delay = "joint.hinge.damping", "actuator.hinge.delay"
    assert for_damping[damping].expected_reach < for_delay[damping].expected_reach
    assert for_delay[delay].expected_reach < for_damping[delay].expected_reach


def test_a_run_says_what_is_known_and_what_the_policy_needs(make_config, tmp_path):
    config, rng = make_config(task="pendulum", parameters=PARAMETERS), np.random.default_rng(0)
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        controller.submit_value("link.arm.mass", 0.6, 0.001)
        for _ in range(60):
            batch = controller.assign_arrays(64)
            controller.report_arrays(batch.ids, rng.random(64) > 15 * batch.values[:, 2])
    limits = ("--speed", 3, "--torque", 1, "--seconds", 2)
    plan = json_of("excite", tmp_path / "run", "-o", tmp_path / "next.csv", *limits)["parameters"]
    assert plan["link.arm.mass"]["reach"] == pytest.approx(0.00196, rel=0.01)
    assert [row["weight"] for row in plan.values()] == pytest.approx([0.05, 0.05, 1], abs=0.15)
    lines = (tmp_path / "next.csv").read_text().splitlines()
    assert (lines[0], len(lines)) == ("time,hinge.command", 101)


def test_a_start_for_all_joints_leaves_a_passive_one_at_rest():
    def start(**given):
        limits = RequestedLimits(speed={"*": 5}, torque={"*": 5}, start=given)
        return resolve_limits(config, limits).start.tolist()

    config = adr.load_config("cartpole")
    [passive] = config.simulation.model.rig.passive
    assert start(**{"*": 0.3}) == [0.3, 0]
    assert start(**{"*": 0.3, passive: 0.1}) == [0.3, 0.1]
