"""An episode follows from its seed and values alone, whatever else its world has seen."""

import re
from contextlib import closing

import numpy as np
import pytest

import adr
from adr.rl.environments import make_environment
from adr.sim.model.catalogue import CATALOGUE

from support.driving import ENGINES, PENDULUM_LIMITS
from support.networks import blank
from support.paths import CHECKOUT

FAULTS = {
    **{f"sensor.*.{fault}": [0, 0.05] for fault in ("noise", "velocity_noise", "bias", "drift")},
    **{f"sensor.*.{fault}": [0, 0.05] for fault in ("quantization", "delay", "dropout")},
    "sensor.*.saturation": [2, 1e9],
    "world.push": [0, 5],
    "world.push_interval": [0.1, 3],
    "world.push_duration": [0.02, 0.2],
    "control.period": [0.015, 0.02],
    "control.jitter": [0, 0.02],
    "control.missed": [0, 0.3],
}
ON_THE_GROUND = {
    "link.trunk.com_y": [-0.02, 0.02],
    "link.*.friction": [0.3, 1.2],
    "link.*.rolling_friction": [0, 0.01],
    "link.*.spinning_friction": [0, 0.01],
    "joint.*.friction": [0, 0.5],
    "joint.*_knee.armature": [0, 0.01],
    "actuator.*.kp": [30, 50],
    "actuator.*.kd": [0.5, 0.8],
}
BOUNCE = {"link.front_*.restitution": [0, 0.5]}
LEARNED = {"actuator.*.learned": [0, 2]}
SOFT = {"link.rear_*.contact_stiffness": [1e4, 1e5], "link.rear_*.contact_damping": [0, 100]}
PENDULUM = PENDULUM_LIMITS | {"joint.hinge.damping": [0, 0.1], "joint.hinge.armature": [0, 0.1]}
PENDULUM |= {f"link.arm.{moment}": [0, 0.02] for moment in ("ixx", "iyy", "izz")}
PENDULUM |= {f"link.arm.{product}": [-1e-4, 1e-4] for product in ("ixy", "ixz", "iyz")}
PENDULUM |= {"actuator.hinge.torque_offset": [-0.2, 0.2]}
LIMITS = {"pendulum": PENDULUM | FAULTS, "quadruped": ON_THE_GROUND | FAULTS}


def shared_parameters(limits):
    return {name: {"limits": ends, "shared": True} for name, ends in limits.items()}


def episode(environment, robot, values, seed, between=lambda step: None):
    first, _ = environment.reset(np.array([robot]), values[None], [seed])
    trajectory = [first[0]]
    for step in range(60):
        between(step)
        action = np.sin(step / 5 + np.arange(environment.action_size))
        trajectory.append(
            environment.step(np.tile(action, (environment.robots, 1))).observation[robot]
        )
    return np.array(trajectory)


def test_the_tests_here_and_the_docs_cover_the_catalogue():
    keys = {quantity.key for quantity in CATALOGUE}
    tried = {*LEARNED, *PENDULUM, *FAULTS, *ON_THE_GROUND, *BOUNCE, *SOFT}
    assert {f"{name.partition('.')[0]}.{name.rpartition('.')[2]}" for name in tried} == keys
    page = (CHECKOUT / "docs/reference/parameters.md").read_text()
    rows = "".join(re.findall(r"^\| (`\w+\.[^|]*)\|", page, re.MULTILINE))
    assert {re.sub(r"\.<\w+>", "", name) for name in re.findall("`(.*?)`", rows)} == keys


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("task", ["pendulum", "cartpole", "push", "quadruped"])
def test_an_episode_is_the_same_in_any_slot_whatever_came_before(
    make_config, tmp_path, task, engine
):
    parameters = shared_parameters(LIMITS[task]) if task in LIMITS else None
    if (task, engine) == ("quadruped", "pybullet"):
        parameters |= shared_parameters(BOUNCE | SOFT)
    robot = None
    if task == "pendulum":
        network = blank("hinge")
        network.second[:] = 0.05
        (tmp_path / "net.npz").write_bytes(network.pack())
        robot = {"network": "net.npz"}
        parameters |= shared_parameters(LEARNED)
    config = make_config(task=task, robot=robot, parameters=parameters)
    rng = np.random.default_rng(0)

    def draw(count):
        return config.space.from_unit(rng.random((count, len(config.space))))

    def restart(robots):
        batch.reset(robots, draw(len(robots)), rng.integers(99, size=len(robots)).tolist())

    (values,) = draw(1)
    with closing(make_environment(config, 1, engine)) as alone:
        expected = episode(alone, 0, values, seed=3)
        assert np.abs(episode(alone, 0, values, seed=4) - expected).max() > 0.01
        assert np.abs(episode(alone, 0, draw(1)[0], seed=3) - expected).max() > 0.001
        assert np.array_equal(episode(alone, 0, values, seed=3), expected)
    robots = 34 if engine == "pybullet" else 3  # More than one of PyBullet's worlds holds.
    with closing(make_environment(config, robots, engine)) as batch:
        restart(np.arange(robots))
        for robot in (1, robots - 3, robots - 1):
            others = np.delete(np.arange(robots), robot)

            def restart_others(step, others=others):
                if step % 7 == 0:
                    restart(others[step % 2 :: 2])

            trajectory = episode(batch, robot, values, 3, restart_others)
            assert trajectory == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("task", LIMITS)
def test_the_neutral_values_change_nothing(make_config, task):
    limits = {name: ends for name, ends in LIMITS[task].items() if not name.endswith("armature")}
    if task == "quadruped":
        limits |= {"link.*.restitution": [0, 1]}
        # It moves the point about which the base is integrated, and contacts magnify that.
        del limits["link.trunk.com_y"]
    trajectories = []
    for parameters in ({}, shared_parameters(limits)):
        config = make_config(task=task, parameters=parameters)
        with closing(make_environment(config, 1)) as environment:
            trajectories.append(episode(environment, 0, config.space.nominal, seed=1))
    assert trajectories[0] == pytest.approx(trajectories[1], abs=1e-4)


def test_a_simulation_that_diverges_says_at_which_values(make_config):
    config = make_config(task="pendulum", parameters={"actuator.hinge.gain": {"limits": [1, 1e9]}})
    message = r"diverged at actuator\.hinge\.gain = 1e\+09\. Try adr check"
    with (
        closing(make_environment(config, 1)) as environment,
        pytest.raises(adr.InputError, match=message),
    ):
        episode(environment, 0, np.array([1e9]), seed=0)
