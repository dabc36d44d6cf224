import runpy
import subprocess
import sys
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit, TransformObservation

import adr
from adr.service.grpc.server import serve_grpc

from support.paths import CHECKOUT
from support.processes import until

EXAMPLES = CHECKOUT / "examples"

IN_SUBPROCESSES = """
import sys
from adapters.test_wrapper import *

controller = adr.connect(sys.argv[1])
before = controller.status().episodes
for mode in AutoresetMode:
    before += run_vector(partial(AsyncVectorEnv, context=sys.argv[2]), controller, mode)
    assert controller.status().episodes == before
"""


class Gusts(gymnasium.Env):
    """Three steps, each rewarded with the wind. Its reset reads the wind, and then undoes it."""

    observation_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(1)
    wind = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.first_wind, self.wind, self.steps = self.wind, 0.0, 0
        return np.array([self.first_wind]), {}

    def step(self, action):
        self.steps += 1
        return np.array([self.first_wind]), self.wind, False, self.steps == 3, {}


def set_wind(env, values):
    env.wind = values["wind"]


def is_calm(episode):
    return episode.episode_return / episode.steps < 0.7


def wrapped(controller, **options):
    return adr.Randomize(Gusts(), controller, set_wind, is_calm, **options)


def run_episode(env):
    """Return an episode's wind."""
    _, info = env.reset()
    steps = [env.step(0) for _ in range(3)]
    assert {steps[0][0][0], steps[0][1], steps[2][1]} == {info["adr_values"]["wind"]}
    return steps[0][1]


def run_vector(kind, controller, mode):
    """Return how many episodes ended."""
    ended = 0
    with closing(kind([partial(wrapped, controller)] * 2, autoreset_mode=mode)) as envs:
        envs.reset(seed=0)
        for _ in range(100):
            *_, truncated, _ = envs.step([0, 0])
            ended += truncated.sum()
            if mode == AutoresetMode.DISABLED and truncated.any():
                envs.reset(options={"reset_mask": truncated})
    assert ended >= 50
    return ended


@pytest.fixture
def config_file(write_config):
    return write_config(parameters={"wind": {"limits": [0.1, 1], "nominal": 0.5}})


@pytest.fixture
def controller(config_file):
    with adr.Controller(adr.load_config(config_file)) as controller:
        yield controller


def test_each_result_belongs_to_the_values_that_were_applied(controller):
    with wrapped(controller) as env:
        for _ in range(4000):
            run_episode(env)
    status = controller.status()
    assert status.steps == 3 * status.episodes > 10_000
    wind = status.parameters["wind"]
    assert (wind.low, wind.high) == pytest.approx((0.1, 0.7), abs=0.03)
    for bin in wind.bins:
        assert 3 * bin.low <= bin.mean_return <= 3 * bin.high


@pytest.mark.parametrize(
    ("when", "seen", "felt"), [("before", True, False), ("after", False, True)]
)
def test_when_the_values_are_applied(controller, when, seen, felt):
    with wrapped(controller, when=when) as env:
        observation, _ = env.reset()
        assert (observation[0] > 0, env.step(0)[1] > 0) == (seen, felt)


def test_an_episode_cut_short_by_a_reset_or_a_close_is_no_failure(controller):
    with wrapped(controller) as env:
        env.reset()
        env.step(0)
        run_episode(env)
        env.reset()
    assert (controller.status().episodes, controller.status().success_rate) == (1, 1)
    issued = range(1, controller.assign(1)[0].id)
    assert controller.report(adr.EpisodeResult(id, False) for id in issued) == 0


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_episode_counts_once_under_each_autoreset_mode(controller, mode):
    assert run_vector(SyncVectorEnv, controller, mode) == controller.status().episodes
    assert controller.status().steps == 3 * controller.status().episodes


@pytest.mark.slow
def test_in_subprocesses_of_a_trainer_that_has_used_its_connection(start, config_file):
    service = start("serve", config_file, "--listen", "127.0.0.1:0")
    for context in ("fork", "forkserver", "spawn"):
        script = [sys.executable, "-c", IN_SUBPROCESSES, service.address, context]
        subprocess.run(script, check=True, cwd=CHECKOUT / "tests", timeout=200)
    with adr.connect(service.address) as connection:
        assert connection.status().episodes >= 9 * 50


def test_a_local_controller_refuses_to_be_copied_into_a_subprocess(controller):
    with pytest.raises(Exception, match="start adr serve and give them"):
        AsyncVectorEnv([partial(wrapped, controller)], context="spawn")


def test_it_goes_on_with_the_last_ranges_while_the_service_is_away(controller, caplog):
    controller.pin("wind", 0.2, 0.4)
    with serve_grpc(controller, "127.0.0.1:0") as address:
        env = wrapped(adr.connect(address))
        run_episode(env)
    winds = [run_episode(env) for _ in range(300)]
    assert 0.2 <= min(winds[-200:]) < 0.22 < 0.38 < max(winds[-200:]) <= 0.4
    assert caplog.text.count("Going on with the last ranges") == 1

    controller.pin("wind", 0.8, 0.9)
    with serve_grpc(controller, address), env:
        until(lambda: run_episode(env) >= 0.8, "the new ranges")
    assert 2 <= controller.status().episodes < 20


def test_mistakes_are_named(controller):
    with pytest.raises(adr.InputError, match="not a vector of them"):
        adr.Randomize(SyncVectorEnv([Gusts]), controller, set_wind, is_calm)
    with (
        adr.Randomize(
            Gusts(), controller, set_wind, lambda episode: episode.info.get("won")
        ) as env,
        pytest.raises(adr.InputError, match="success is None"),
    ):
        run_episode(env)
    with serve_grpc(controller, "127.0.0.1:0") as address:
        stranger = wrapped(adr.connect(address, experiment="other"))
        with stranger, pytest.raises(adr.InputError, match='not "other"'):
            stranger.reset()


def test_the_batched_example(capsys):
    example = runpy.run_path(str(EXAMPLES / "batched.py"))
    mass, delay, _ = example["controller"].ranges().values()
    near_edges = example["simulate"](
        np.array([0.85 * mass.high, 1, 1.15 * mass.high, 1]),
        np.array([0, 0.7 * delay.high, 0, 1.3 * delay.high]),
    )
    assert (near_edges < 0.05).tolist() == [True, True, False, False]
    assert capsys.readouterr().out.endswith("color: 0 to 1, no effect\n")


@pytest.mark.slow
def test_the_stable_baselines_example():
    pytest.importorskip("stable_baselines3", reason="make test-all installs it")
    pytest.importorskip("torch").set_num_threads(1)  # Its threads spin while other tests run.
    status = runpy.run_path(str(EXAMPLES / "stable_baselines.py"))["controller"].status()
    assert status.steps > 36_000
    assert status.parameters["length"].high > 2 * status.parameters["length"].low


def test_the_return_can_stand_in_for_success(make_config):
    parameters = {"wind": {"limits": [0.1, 1], "nominal": 0.5}}
    controller = adr.Controller(
        make_config(parameters=parameters, adaptation={"success_return": 0.9})
    )
    with adr.Randomize(Gusts(), controller, set_wind) as env:
        for _ in range(1500):
            run_episode(env)
    wind = controller.ranges()["wind"]
    assert (wind.low, wind.high) == pytest.approx((0.3, 1), abs=0.03)


def test_without_success_or_a_return_that_decides_it_stops(controller):
    refusal = pytest.raises(adr.InputError, match=r"adaptation\.success_return")
    with adr.Randomize(Gusts(), controller, set_wind) as env, refusal:
        [run_episode(env) for _ in range(5000)]


class Coin(gymnasium.Env):
    """It falls at its second step one time in four, and its reset stills the wind."""

    observation_space = gymnasium.spaces.Box(0, 1, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.luck, self.wind, self.steps = self.np_random.random(), 0.0, 0
        return self._get_obs(), {}

    def step(self, action):
        self.steps += 1
        return self._get_obs(), 0.0, self.steps == 2 and self.luck < 0.25, False, {}

    def _get_obs(self):
        return np.array([self.luck, self.wind])


def standing(controller, env=None):
    return adr.Randomize(env or Coin(), controller, set_wind, lambda episode: episode.truncated)


@pytest.mark.parametrize("limit", ["inside", "outside", "gymnasium.make"])
def test_the_time_limit_may_be_on_either_side(limit, make_config):
    parameters = {"wind": {"limits": [0.1, 1]}}
    controller = adr.Controller(
        make_config(parameters=parameters, adaptation={"strategy": "fixed"})
    )
    spec = gymnasium.envs.registration.EnvSpec(
        "Coin-v0", lambda: standing(controller), max_episode_steps=5
    )
    makers = {
        "inside": lambda: standing(controller, TimeLimit(Coin(), 5)),
        "outside": lambda: TimeLimit(standing(controller), 5),
        "gymnasium.make": lambda: gymnasium.make(spec),
    }
    with makers[limit]() as env:
        env.reset(seed=0)
        for _ in range(600):
            while not any(env.step(0)[2:4]):
                pass
            env.reset()
    status = controller.status()
    assert status.episodes == 600
    assert status.success_rate == pytest.approx(0.75, abs=0.08)


def test_a_loop_that_cuts_every_episode_short_is_warned(controller, caplog):
    with standing(controller) as env:
        for _ in range(40):
            env.reset()
            [env.step(0) for _ in range(3)]
    assert caplog.text.count("reset after 3 steps, and count for nothing") == 1


def test_the_user_s_seed_decides_the_episodes_that_follow(controller):
    def episodes(env):
        return np.array([env.reset(seed=seed)[0] for seed in (7, None, None)])

    with standing(controller) as env:
        first = episodes(env)
        assert (first[:, 0] == episodes(Coin())[:, 0]).all()
        assert (first == episodes(env)).all()
        assert len({env.reset(seed=7)[0][1] for _ in range(60)}) > 10


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_passes_gymnasium_s_checker(controller):
    for env in (
        Coin(),
        gymnasium.make("CartPole-v1"),
        gymnasium.make("adr/Pendulum-v0", render_mode=None),
    ):
        with standing(controller, env) as randomized:
            check_env(randomized, skip_render_check=True)


@pytest.mark.parametrize("when", ["after", "both"])
def test_the_first_observation_has_the_values_that_a_reset_undid(controller, when):
    halved = TransformObservation(Coin(), lambda observation: observation / 2, None)
    with adr.Randomize(halved, controller, set_wind, is_calm, when=when) as env:
        observation, info = env.reset()
    assert observation[1] == info["adr_values"]["wind"] / 2


def test_an_outer_time_limit_counts_its_own_steps(controller):
    class Repeat(gymnasium.Wrapper):
        def step(self, action):
            first = self.env.step(action)
            return first if first[2] else self.env.step(action)

    episodes = []
    env = adr.Randomize(Coin(), controller, set_wind, lambda episode: not episodes.append(episode))
    with TimeLimit(Repeat(env), 3) as env:
        for seed in range(12):
            env.reset(seed=seed)
            while not any(env.step(0)[2:4]):
                pass
    assert {(each.steps, each.terminated) for each in episodes} == {(2, True), (6, False)}
    assert len(episodes) == 12


def test_an_own_method_that_takes_arguments_is_left_alone(controller):
    class Own(Gusts):
        def _get_obs(self, state): ...

    with adr.Randomize(Own(), controller, set_wind, is_calm) as env:
        assert run_episode(env) > 0
    with pytest.raises(adr.InputError, match="Put Autoreset outside"):
        standing(controller, gymnasium.wrappers.Autoreset(Coin()))
