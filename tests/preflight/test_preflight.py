"""`adr init` and `adr check`."""

import json
from pathlib import Path

import pybullet_data
import pytest

import adr
from adr.preflight.check import check_config
from adr.preflight.starter_config import write_starter_config
from adr.tasks import pendulum

from support.mjcf import GYMNASIUM
from support.processes import command
from support.reference import DOUBLE_PENDULUM_URDF

SAMPLES = Path(pybullet_data.getDataPath())
MORE_SAMPLES = {
    "TwoJointRobot_w_fixedJoints.urdf": "fixed",
    "biped/biped2d_pybullet.urdf": "fixed",
    "franka_panda/panda.urdf": "fixed",
    "kuka_iiwa/model.urdf": "fixed",
    "pendulum5.urdf": "fixed",
    "xarm/xarm6_robot.urdf": "fixed",
    "a1/a1.urdf": "floating",
    "husky/husky.urdf": "floating",
    "laikago/laikago_toes_zup.urdf": "floating",
    "r2d2.urdf": "floating",
}


def check(config):
    result = command("check", config, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 3)
    return report


def init_and_check(urdf, config, *options):
    result = command("init", urdf, "-o", config, *options)
    assert result.returncode == 0, result.stderr
    report = check(config)
    assert report["problems"] == []
    assert len(report["parameters"]) >= 7
    return adr.load_config(config).simulation.model.rig


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("cartpole.urdf", "fixed"),
        ("racecar/racecar.urdf", "floating"),
        *(pytest.param(*sample, marks=pytest.mark.slow) for sample in MORE_SAMPLES.items()),
    ],
)
def test_init_then_check_pass_on_pybullet_s_samples(tmp_path, name, base):
    assert init_and_check(SAMPLES / name, tmp_path / "a.yaml").robot.floating == (
        base == "floating"
    )


@pytest.mark.parametrize(
    ("name", "control"),
    [("pendulum/pendulum.urdf", "velocity"), ("double-pendulum/double_pendulum.urdf", "torque")],
)
def test_init_then_check_pass_on_the_real_robots(hardware, tmp_path, name, control):
    assert (
        init_and_check(hardware / name, tmp_path / "a.yaml", "--control", control).control
        == control
    )


@pytest.mark.parametrize("name", ["hopper", "ant", "reacher", "swimmer"])
def test_init_then_check_pass_on_gymnasium_s_models(tmp_path, name):
    write_starter_config(GYMNASIUM / f"{name}.xml", tmp_path / "a.yaml", None, None)
    report = check_config(adr.load_config(tmp_path / "a.yaml"))
    assert (report.problems, len(report.parameters) >= 7) == ([], True)


@pytest.mark.parametrize(("name", "control"), [("go2", "torque"), ("so101", "position")])
def test_init_then_check_pass_on_real_robots_mjcf(hardware, tmp_path, name, control):
    rig = init_and_check(hardware / name / f"{name}.xml", tmp_path / "a.yaml")
    assert (rig.engine, rig.control) == ("mujoco", control)


def test_init_says_what_it_assumed_leaves_out_what_does_nothing_and_overwrites_nothing(tmp_path):
    urdf, config = tmp_path / "my arm.urdf", tmp_path / "arm.yaml"
    # The mass of a link whose joint is stuck changes nothing.
    stuck = DOUBLE_PENDULUM_URDF.replace('damping="0.02"', 'friction="1e3"/><limit effort="1"')
    urdf.write_text(stuck.replace('lower="-2" upper="2"', "").replace("forearm", "fore: arm"))
    assert "Assumed: Joints whose limits are absent" in command("init", urdf, "-o", config).stdout
    text = config.read_text()
    assert "# - Joints whose limits are absent" in text
    assert "# link.upper_arm.mass" in text
    assert "link.fore: arm.mass" in check(config)["parameters"]
    again = command("init", urdf, "-o", config)
    assert (again.returncode, config.read_text()) == (2, text)
    assert "exists already" in again.stderr


@pytest.mark.parametrize("task", ["pendulum", "cartpole", "push", "quadruped"])
def test_the_built_in_tasks_pass(task):
    assert check(task)["problems"] == []


def test_check_names_each_parameter_without_effect_and_no_other(write_config):
    parameters = {
        "link.arm.com_y": {"limits": [-0.1, 0.1]},  # Along the hinge.
        "actuator.hinge.torque_limit": {"limits": [3, 5]},  # Beyond the task's commands.
        "sensor.hinge.saturation": {"limits": [1, 1e4]},
        "link.arm.com_x": {"limits": [-0.1, 0.1]},
        "world.push": {"limits": [0, 3]},
        "world.push_duration": {"limits": [0.05, 0.3]},  # Hidden while the push is 0.
        "sensor.hinge.bias": {"limits": [-0.1, 0.1]},
    }
    report = check(write_config(task="pendulum", parameters=parameters))
    changes = [effect["changes"] for effect in report["parameters"].values()]
    assert changes == [None, None, "readings", "motion", "motion", "motion", "readings"]
    assert "link.arm.com_y, actuator.hinge.torque_limit." in report["problems"][0]
    assert report["warnings"] == [
        "No effect was seen of sensor.hinge.saturation above 5000. Lower its upper limit."
    ]


def test_what_matters_only_after_an_episode_is_lost_has_no_effect(write_config, tmp_path):
    (tmp_path / "brief.py").write_text(
        "from adr.tasks.pendulum import Pendulum\n"
        "class Brief(Pendulum):\n    lost = lambda self, truth: truth.time > 0.05\n"
    )
    parameters = {"actuator.hinge.delay": {"limits": [0.1, 0.2], "nominal": 0.1}}
    config = write_config(
        task="brief:Brief", robot={"urdf": str(pendulum.URDF)}, parameters=parameters
    )
    assert check(config)["parameters"]["actuator.hinge.delay"]["changes"] is None


@pytest.mark.parametrize("limit", [1e9, 3])
def test_check_finds_a_corner_that_is_unstable_though_the_nominal_values_are_not(
    write_config, limit
):
    """A loop is unstable once kd · step / inertia passes 2, which takes both parameters here."""
    parameters = {
        "link.arm.mass": {"limits": [0.02, 1]},
        "actuator.hinge.kd": {"limits": [1, 8], "nominal": 1},
        "actuator.hinge.torque_limit": {"nominal": limit},
    }
    robot = {"urdf": str(pendulum.URDF), "control": "velocity"}
    (unstable,) = check(write_config(robot=robot, parameters=parameters))["unstable"]
    assert (unstable["joint"], unstable["at_nominal"]) == ("hinge", False)
    assert unstable["values"] == {"link.arm.mass": 0.02, "actuator.hinge.kd": 8}
    assert check(write_config(robot=robot | {"physics_step": 0.0005}, parameters=parameters))["ok"]


@pytest.mark.slow
def test_init_offers_a_light_wrist_its_losses_and_gives_a_tool_to_the_hand(tmp_path):
    def parameters(name):
        output = tmp_path / f"{Path(name).stem}.yaml"
        write_starter_config(SAMPLES / name, output, None, None)
        return {each.name: each for each in adr.load_config(output).space.parameters}

    assert {"joint.joint6.damping", "joint.joint6.armature"} <= {
        *parameters("xarm/xarm6_robot.urdf")
    }
    panda = parameters("franka_panda/panda.urdf")
    assert (
        panda["link.panda_leftfinger.mass"].limits[1]
        < 0.2
        < 2
        < panda["link.panda_hand.mass"].limits[1]
    )
