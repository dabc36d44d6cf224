"""The rules of `cartpole`, `push`, `reach` and `quadruped`, and of a user's own task."""

import pickle
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import adr
from adr.rl.environments import make_environment
from adr.rl.sampler import run_episodes
from adr.sim.model.kinematics import link_transforms
from adr.sim.model.robot import Pose
from adr.sim.state import BodyState
from adr.tasks import pendulum
from adr.tasks.registry import BUILT_INS
from adr.tasks.task import Truth

from support.driving import ENGINES
from support.paths import CHECKOUT

EXAMPLE = CHECKOUT / "examples/hold.yaml"


class FunctionPolicy:
    """A policy that is a function of the newest observation."""

    history, action_limit = 6, 1

    def __init__(self, act):
        self.mean = lambda features, images: act(features)


def outcomes(source, act, engine="pybullet", robots=16):
    config = adr.load_config(source)
    with closing(make_environment(config, robots, engine)) as environment:
        return run_episodes(
            environment,
            FunctionPolicy(act),
            np.tile(config.space.nominal, (robots, 1)),
            range(robots),
        )


def body_at(x, y=0, z=0.3, rpy=(0, 0, 0)):
    return BodyState.at_rest(Pose((x, y, z), rpy).matrix()[None])


def truth_at(time, position=(), base=None, goal=(), **objects):
    position = np.array([position], float)
    return Truth(position, 0 * position, base, objects, np.array([time]), np.array([goal]), None)


@pytest.mark.parametrize(
    ("source", "actions"),
    [("pendulum", 1), ("cartpole", 1), ("push", 2), ("quadruped", 12), (EXAMPLE, 1)],
)
def test_doing_nothing_fails(source, actions):
    assert not outcomes(source, lambda features: np.zeros((len(features), actions))).any()


@pytest.mark.parametrize("source", BUILT_INS)
def test_a_config_reaches_another_process_whatever_its_task_holds(source):
    config = adr.load_config(source)
    config.task.shaping = lambda error: -error
    sent = pickle.loads(pickle.dumps(config))
    assert (type(sent.task), sent.task.shaping(2)) == (type(config.task), -2)


def test_the_rule_of_cartpole():
    task = adr.load_config("cartpole").task
    cases = [(5.0, 0.19), (5.0, -0.21), (4.9, 2.0), (6.0, 0.19 + 2 * np.pi)]
    on_track = [task.on_track(truth_at(time, (0, np.pi + tilt)))[0] for time, tilt in cases]
    assert on_track == [True, False, True, True]
    assert [task.lost(truth_at(0, (x, 0)))[0] for x in (0.99, -1.01)] == [False, True]


def test_the_rule_of_reach():
    task, bent = adr.load_config("reach").task, (0, np.pi / 2)
    cases = [(1.7, 0.029), (1.7, 0.031), (1.6, 0.2)]
    on_track = [task.on_track(truth_at(t, bent, goal=(0.35, 0.35 + y)))[0] for t, y in cases]
    assert on_track == [True, False, True]


def test_without_looking_reach_succeeds_by_chance_alone():
    assert (
        outcomes(
            "reach", lambda observation: ((0.42, 0) - observation[:, :2]) / 0.06, robots=64
        ).mean()
        < 0.12
    )


def test_gymnasium_gives_a_cameras_frame_beside_the_numbers():
    with gymnasium.make("adr/Reach-v0") as env:
        first, _ = env.reset(seed=0)
        second = env.step(np.ones(2, np.float32))[0]
        assert second in env.observation_space
    assert not np.array_equal(first["image"], second["image"])


def test_the_rule_of_push():
    task = adr.load_config("push").task
    cases = [(5.5, 0.024), (5.5, 0.026), (5.4, 0.1)]
    on_track = [
        task.on_track(truth_at(t, goal=(0.4, 0), block=body_at(0.4, y)))[0] for t, y in cases
    ]
    assert on_track == [True, False, True]


def test_the_rule_of_quadruped():
    task = adr.load_config("quadruped").task
    bodies = [body_at(1.46), body_at(1.44), body_at(2, 0.56), body_at(2, rpy=(0, 0, 0.51))]
    on_track = [task.on_track(truth_at(4, base=body, goal=(0.5, 0)))[0] for body in bodies]
    assert on_track == [True, False, False, False]
    assert not task.on_track(truth_at(5, base=body_at(0), goal=(0.3, 0)))[0]  # Standing still.
    bodies = [body_at(0), body_at(0, z=0.17), body_at(0, rpy=(0.81, 0, 0))]
    assert [task.lost(truth_at(0, base=body))[0] for body in bodies] == [False, True, True]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_fingertip_follows_its_target_and_moves_the_block_by_contact_alone(engine):
    config = adr.load_config("push")
    with closing(make_environment(config, 8, engine)) as environment:
        observation, _ = environment.reset(
            np.arange(8), np.tile(config.space.nominal, (8, 1)), range(8)
        )
        first, gaps, moved = environment.truth().objects["block"].position, [], []
        for _ in range(16):
            toward = observation[:, 2:4] / np.hypot(*observation[:, 2:4].T)[:, None]
            observation = environment.step(0.7 * toward).observation
            gaps.append(np.hypot(*observation[:, 2:4].T))
            moved.append(
                np.linalg.norm(environment.truth().objects["block"].position - first, axis=1)
            )
        robot, angles = config.simulation.file.robot, environment.truth().position[0]
    assert observation[0, :2] == pytest.approx(
        (link_transforms(robot, angles)["forearm"] @ (0.35, 0, 0, 1))[:2]
    )
    assert np.array(moved)[np.minimum.accumulate(gaps) > 0.06].max() < 1e-3
    assert np.min(gaps) > 0.04  # Half the block, and the finger's radius.
    assert moved[-1].min() > 0.02


def test_a_lost_episode_is_terminated_and_no_success():
    with gymnasium.make("adr/Cartpole-v0") as env:
        env.reset(seed=0)
        steps = [env.step(np.ones(1, np.float32)) for _ in range(30)]
    first = next(step for step in steps if step[2])
    assert (first[0][0] > 1, first[3], first[4]) == (True, False, {"is_success": False})


def test_the_example_task_can_be_won():
    def steer(features):
        error, speed, goal = features[:, :3].T
        return np.clip((8 * error - speed + 0.6 * 9.81 * 0.5 * np.sin(goal))[:, None] / 3, -1, 1)

    assert outcomes(EXAMPLE, steer).all()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("start", "must return an adr.Start"),
        ("command", r"command\(\) returned the shape \(7,\), not \(1, 1\)"),
        ("reward", r"reward\(\) returned the shape \(7,\), not \(1,\)"),
        ("on_track", r"on_track\(\) returned the shape \(7,\)"),
        ("lost", r"lost\(\) returned the shape \(7,\)"),
        ("observe", r"observe\(\) returned the shape \(7,\)"),
    ],
)
def test_a_task_s_mistake_is_named(method, message):
    config = adr.load_config("pendulum")
    faulty = type("Faulty", (pendulum.Pendulum,), {method: lambda *_: np.zeros(7)})
    config = replace(config, task=faulty(config.simulation.file.robot))

    def run():
        with closing(make_environment(config, 1)) as environment:
            run_episodes(
                environment,
                FunctionPolicy(lambda _: np.zeros((1, 1))),
                config.space.nominal[None],
                [0],
            )

    with pytest.raises(adr.InputError, match=message):
        run()


def test_a_task_cannot_change_what_it_is_shown():
    config = adr.load_config(EXAMPLE)
    config.task.observe = lambda senses: senses.goal.__isub__(senses.position)
    with (
        closing(make_environment(config, 1)) as environment,
        pytest.raises(ValueError, match="read-only"),
    ):
        environment.reset(np.arange(1), config.space.nominal[None], [0])


SHELF = """
import adr
from adr.tasks.pendulum import Pendulum

class Shelf(Pendulum):
    ball = adr.Solid("ball", "sphere", (0.03,), 0.1)
    setup = adr.Setup(objects=[ball, adr.Solid("can", "cylinder", (0.03, 0.1), 0.2)])

    def start(self, rng):
        return adr.Start(0, objects={"ball": (1, 0, 0.9, 0, 0, 0), "can": (3, 0, 0.1, 0, 0, 0)})
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_objects_rest_on_the_ground_and_on_links_that_never_move(make_config, tmp_path, engine):
    table = """<collision><origin xyz="1 0 0.4"/>
      <geometry><box size="0.5 0.5 0.8"/></geometry></collision>"""
    stand = '<link name="stand">'
    (tmp_path / "shelf.urdf").write_text(pendulum.URDF.read_text().replace(stand, stand + table))
    (tmp_path / "shelf.py").write_text(SHELF)
    with closing(
        make_environment(make_config(task="shelf:Shelf", robot={"urdf": "shelf.urdf"}), 2, engine)
    ) as environment:
        environment.reset(np.arange(2), np.empty((2, 0)), [0, 1])
        for _ in range(50):
            environment.step(np.zeros((2, 1)))
        heights = [body.position[:, 2] for body in environment.truth().objects.values()]
    assert np.ravel(heights) == pytest.approx([0.83, 0.83, 0.05, 0.05], abs=2e-3)
