"""Locomotion on any legs: what it finds in a model, its rules, and its settings."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pybullet_data
import pytest

import adr
from adr.rl.environments import make_environment
from adr.sim.model.kinematics import link_transforms
from adr.sim.model.robot import Pose
from adr.sim.state import BodyState
from adr.tasks.locomotion.legs import FootKinematics, sole_point
from adr.tasks.task import Truth

from support.exports import packaged, with_random_policy
from support.mjcf import GYMNASIUM

A1 = {"urdf": str(Path(pybullet_data.getDataPath(), "a1/a1.urdf"))}
ANT = {"mjcf": str(GYMNASIUM / "ant.xml")}


@pytest.fixture
def load(make_config):
    return lambda robot=None, **settings: make_config(
        task="locomotion", robot=robot, locomotion=settings
    )


def truth_of(task, goal, time=1.0, place=(0, 0), yaw=0.0, velocity=(0, 0, 0), turn=0.0):
    start = task.start(np.random.default_rng(0))
    rest = BodyState.at_rest(Pose((*place, start.base[2]), (0, 0, yaw)).matrix()[None])
    base = BodyState(
        rest.position, rest.rotation, np.array([velocity], float), np.array([[0, 0, turn]])
    )
    pose = start.position[None]
    return Truth(pose, 0 * pose, base, {}, np.array([time]), np.array([goal], float), 0 * pose)


@pytest.mark.parametrize(
    ("robot", "foot"),
    [
        (None, "front_left_shank"),
        (A1, "FL_toe"),
        (ANT, "body4"),
        (A1 | {"engine": "mujoco"}, "FL_toe"),
    ],
)
def test_a_robot_stands_level_on_the_feet_that_are_found(load, robot, foot):
    config = load(robot)
    feet, rig = config.task.settings.feet, config.simulation.model.rig
    assert (len(feet), foot in feet) == (4, True)
    with closing(make_environment(config, 1)) as environment:
        environment.reset(np.arange(1), config.space.nominal[None], [0])
        height = environment.truth().base.position[0, 2]
        for _ in range(75):
            environment.step(np.zeros((1, environment.action_size)))
        base, forces = environment.truth().base, environment.world.contact_forces()[0]
    assert (base.position[0, 2], base.rotation[0, 2, 2]) == pytest.approx((height, 1), rel=0.15)
    assert {link.name for link, force in zip(rig.colliders, forces, strict=True) if force} == set(
        feet
    )


def test_a_biped_s_arms_and_waist_are_no_legs(load):
    settings = load({"mjcf": str(GYMNASIUM / "humanoid.xml")}).task.settings
    assert settings.feet == ["right_foot", "left_foot"]
    assert {name.split("_")[1] for name in settings.joints} == {"hip", "knee"}


def test_the_go2_stands_in_its_keyframe_with_the_gains_that_its_runs_rely_on(hardware, load):
    task = load({"mjcf": str(hardware / "go2/go2.xml")}).task
    assert list(task.settings.pose.values()) == [0, 0.9, -1.8] * 4
    assert (task.setup.kp, task.setup.kd) == (
        pytest.approx(37.6, abs=0.05),
        pytest.approx(0.752, abs=0.001),
    )


def test_the_soles_are_where_the_whole_robot_s_kinematics_puts_them(load):
    config = load({"mjcf": str(GYMNASIUM / "humanoid.xml")})
    robot, feet = config.simulation.file.robot, ["right_foot", "left_lower_arm"]
    poses = np.random.default_rng(0).uniform(-1, 1, (3, len(robot.joint_names)))
    frames = link_transforms(robot, poses)
    expected = [frames[foot][:, :3] @ np.r_[sole_point(robot, foot, poses[0]), 1] for foot in feet]
    assert FootKinematics(robot, feet, poses[0]).soles(poses) == pytest.approx(
        np.stack(expected, 1)
    )


def test_a_robot_is_on_track_near_the_arc_of_its_command(load):
    task, goal = load().task, (1, 0, np.pi / 4)
    quarter_circle = np.array([4, 4]) / np.pi
    assert task.target(truth_of(task, goal, 2))[0, :2] == pytest.approx(quarter_circle)
    places = [(quarter_circle, np.pi / 2), (quarter_circle, 0.5), ((2, 0), np.pi / 2)]
    on_track = [task.on_track(truth_of(task, goal, 2, *place))[0] for place in places]
    assert on_track == [True, False, False]


def test_the_command_is_in_the_robot_s_own_frame_and_weights_come_from_the_config(load):
    def reward(task, **state):
        return task.reward(truth_of(task, (0.8, 0, 0), yaw=np.pi / 2, **state), np.zeros((1, 12)))[
            0
        ]

    task = load().task
    ahead, still, aside = (reward(task, velocity=v) for v in ((0, 0.8, 0), (0, 0, 0), (0.8, 0, 0)))
    assert ahead > still + 0.4 > aside + 0.4
    assert reward(task, turn=1) < still - 0.1
    assert reward(load(rewards={"alive": 2.4}).task) == pytest.approx(still + 2)


def test_the_config_overrides_what_is_found(load):
    config = load(
        joints=["*_hip", "*_knee"],
        pose={"*_knee": -1.2, "rear_left_knee": -1},
        commands={"turn": [0, 0]},
    )
    start, pose = config.task.start(np.random.default_rng(0)), config.task.settings.pose
    assert (config.task.setup.actions, start.goal[2]) == (8, 0)
    assert (pose["front_left_knee"], pose["rear_left_knee"]) == (-1.2, -1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feet": ["front_left_shnk"]}, 'locomotion: feet: .*Did you mean "front_left_shank"'),
        ({"pose": "home"}, 'no keyframe "home"'),
        ({"pose": {"*_knee": 9}}, "outside its limits"),
        ({"rewards": {"tlt": -1}}, 'Did you mean "tilt"'),
        ({"gait": "trot"}, "locomotion.gait: unknown key"),
        ({"robot": {"mjcf": str(GYMNASIUM / "hopper.xml")}}, "freejoint"),
    ],
)
def test_a_wrong_setting_is_named(load, settings, message):
    with pytest.raises(adr.InputError, match=message):
        load(**settings)


def test_a_run_resumes_with_other_weights_and_not_with_other_actions(load, tmp_path):
    adr.Controller(load(), directory=tmp_path / "run").close()
    adr.Controller(
        adr.load_config(tmp_path / "run/config.yaml"), directory=tmp_path / "run"
    ).close()
    adr.Controller(load(rewards={"slip": 0}), directory=tmp_path / "run").close()
    with pytest.raises(adr.InputError, match=r"another locomotion\.action_scale"):
        adr.Controller(load(action_scale=0.3), directory=tmp_path / "run")


def test_the_exported_policy_needs_only_what_a_real_robot_has(load, tmp_path):
    policy = packaged(with_random_policy(load(), tmp_path / "run"))
    assert policy.tracing_error == ""
    assert policy.manifest.inputs.keys() == {
        "position",
        "velocity",
        "sensor_gyro",
        "sensor_attitude",
        "goal",
    }
