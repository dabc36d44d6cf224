import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import adr
from adr.rl.environments import make_environment
from adr.tasks.task import Truth

from support import reference


def one_joint_urdf(axis="0 1 0", rpy="0 0 0", center="0 0 -0.5", kind="revolute"):
    return f"""<robot name="other"><link name="wall"/>
      <link name="rod"><inertial><origin xyz="{center}"/><mass value="0.5"/></inertial></link>
      <joint name="pivot" type="{kind}"><parent link="wall"/><child link="rod"/>
        <origin rpy="{rpy}"/><axis xyz="{axis}"/><limit lower="-1" upper="1"/></joint></robot>"""


def test_the_default_limits():
    parameters = adr.load_config("pendulum").space.parameters
    limits = {parameter.name: parameter.limits for parameter in parameters}
    assert limits["link.arm.mass"] == (0.3, 1.0)
    assert limits["actuator.hinge.delay"] == (0, 0.1)
    assert limits["joint.hinge.friction"] == (0, 0.25)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "observations"), [("Pendulum", 3), ("Cartpole", 5), ("Push", 10), ("Quadruped", 34)]
)
def test_it_passes_check_env_as_the_other_tasks_do(name, observations):
    with gymnasium.make(f"adr/{name}-v0") as env:
        check_env(env.unwrapped)
        assert env.observation_space.shape == (observations,)


@pytest.mark.parametrize("imports", ["adr, gymnasium", "gymnasium, adr"])
def test_it_is_registered_in_either_order_of_import(imports):
    script = f"import {imports}; print(gymnasium.spec('adr/Pendulum-v0').name)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Pendulum\n"


def test_an_episode_is_250_steps_of_20_ms_with_torque_limited_to_2():
    with gymnasium.make("adr/Pendulum-v0") as env:
        first, _ = env.reset(seed=0, options={"values": {"joint.hinge.damping": 0.1}})
        steps = [env.step(np.array([5.0], np.float32)) for _ in range(250)]
    assert [step[3] for step in steps] == [False] * 249 + [True]
    assert not any(step[2] for step in steps)
    assert steps[-1][4] == {"is_success": False}
    start = np.arctan2(first[1], first[0]) + np.pi
    expected = reference.swing(np.arange(51) * 0.02, np.full(51, 2.0), (start, 0), damping=0.1)
    assert [step[0][0] for step in steps[:50]] == pytest.approx(-np.cos(expected[1:]), abs=5e-3)


def test_bad_options_are_refused():
    with gymnasium.make("adr/Pendulum-v0") as env:
        with pytest.raises(adr.InputError, match="outside the limits"):
            env.reset(options={"values": {"link.arm.mass": 7}})
        with pytest.raises(adr.InputError, match='Did you mean "values"'):
            env.reset(options={"value": {}})


def test_starts_are_at_rest_and_all_around():
    task, rng = adr.load_config("pendulum").task, np.random.default_rng(0)
    starts = [task.start(rng) for _ in range(2000)]
    angles = [start.position for start in starts]
    assert not any(start.velocity for start in starts)
    assert np.histogram(angles, 4, (-np.pi, np.pi))[0] == pytest.approx([500] * 4, abs=70)


def test_the_tolerance_is_a_fifth_of_a_radian_and_counts_from_second_four():
    tilt = np.array([0.19, -0.19, 0.21, -0.21, 0.19 + 4 * np.pi, 3.0, 3.0])
    time = np.array([4.5, 4.5, 4.5, 5.0, 5.0, 3.98, 4.0])
    truth = Truth(np.pi + tilt[:, None], np.zeros((7, 1)), None, {}, time, None, None)
    on_track = adr.load_config("pendulum").task.on_track(truth)
    assert on_track.tolist() == [True, True, False, False, True, True, False]


def test_one_lapse_in_the_last_second_fails_the_episode(make_config):
    """A bob so light that the motor can lift it, and push it away and back within a second."""
    config = make_config(task="pendulum", parameters={"link.arm.mass": {"nominal": 0.1}})
    with closing(make_environment(config, 3)) as environment:
        state, _ = environment.reset(np.arange(3), np.zeros((3, 0)), [0, 0, 0])
        for step in range(250):
            goal = 0.8 * np.array([0, 150 <= step < 160, 205 <= step < 215])
            action = -1.5 * (np.arctan2(state[:, 1], state[:, 0]) - goal) - 0.2 * state[:, 2]
            transition = environment.step(action[:, None])
            state = transition.state
    assert state[:, 0] == pytest.approx(1, abs=1e-3)
    assert transition.success.tolist() == [True, True, False]


@pytest.mark.parametrize(
    "geometry",
    [
        {},
        {"center": "0 0 0.4"},
        {"center": "0.3 0.1 0.2"},
        {"axis": "-1 0 0", "rpy": "0.7 0 1", "center": "0 0.4 0"},
        {"axis": "0 0 2", "rpy": "1.2 0.3 0", "center": "0.4 0.1 0"},
    ],
)
def test_on_any_one_joint_urdf_it_comes_to_rest_opposite_upright(make_config, tmp_path, geometry):
    (tmp_path / "other.urdf").write_text(one_joint_urdf(**geometry))
    config = make_config(task="pendulum", robot={"urdf": "other.urdf"})
    values = config.space.vector({"joint.pivot.damping": 0.1})
    with closing(make_environment(config, 1)) as environment:
        environment.reset(np.arange(1), values[None], [1])
        for _ in range(1200):
            state = environment.step(np.zeros((1, 1))).state
    assert state[0] == pytest.approx([-1, 0, 0], abs=0.02)


@pytest.mark.parametrize(
    ("urdf", "message"),
    [
        (one_joint_urdf(axis="0 0 1", center="0.5 0 0"), "has no upright"),
        (one_joint_urdf(kind="prismatic"), r"one revolute joint, and this has: pivot \(prismatic"),
        (reference.DOUBLE_PENDULUM_URDF, "one revolute joint, and this has: elbow"),
    ],
    ids=["vertical", "prismatic", "two joints"],
)
def test_a_robot_that_is_no_pendulum_is_refused(make_config, tmp_path, urdf, message):
    (tmp_path / "other.urdf").write_text(urdf)
    with pytest.raises(adr.InputError, match=message):
        make_config(task="pendulum", robot={"urdf": "other.urdf"})
