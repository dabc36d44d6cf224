from dataclasses import replace

import numpy as np
import pytest

import adr
from adr.episodes import Transition
from adr.learn.ppo import Learner
from adr.learn.sampler import ROLLOUT_STEPS, Sampler, play


class HiddenSign:
    """A point to bring to 0, by a motor whose sign no single observation shows."""

    robots, action_size, episode_steps = 64, 1, 20

    def __init__(self):
        self._position, self._sign, self._steps = np.zeros((3, self.robots))

    def reset(self, robots, values, seeds):
        self._position[robots] = [np.random.default_rng(seed).choice([-1, 1]) for seed in seeds]
        self._sign[robots] = np.sign(values[:, 0])
        self._steps[robots] = 0
        return self._position[robots, None], self._position[robots, None]

    def step(self, action):
        self._position = np.clip(self._position + 0.3 * self._sign * action[:, 0], -2, 2)
        self._steps += 1
        over, distance = self._steps >= self.episode_steps, np.abs(self._position)
        observation = self._position[:, None]
        return Transition(
            observation,
            observation.copy(),
            1 - distance,
            over,
            over & False,
            over & (distance < 0.25),
        )


@pytest.fixture
def config(make_config):
    return make_config(parameters={"sign": {"limits": [-1, 1], "range": [-1, 1], "nominal": 0.5}})


@pytest.fixture
def sampler(config):
    return Sampler(HiddenSign(), config.space, seed=[0])


@pytest.fixture
def learner(sampler):
    return Learner(sampler.introduce()[0], control_period=0.2, seed=0, checkpoint={})


def test_the_actor_learns_to_infer_a_hidden_parameter_from_its_history(config, sampler, learner):
    def success_rate():
        signs = np.resize([[1.0], [-1.0]], (64, 1))
        return play(HiddenSign(), learner.policy(), signs, range(64)).mean()

    assert success_rate() < 0.2
    controller, wanted = adr.Controller(config), sampler.introduce()[1]
    for _ in range(80):
        harvest = sampler.collect(learner.policy(), controller.assign(wanted))
        wanted = harvest.wanted
        learner.update(harvest.rollout)
    assert success_rate() > 0.9
    assert np.abs(learner.checkpoint()["critic_parameters/sign"]).max() > 0.01


def test_results_belong_to_their_assignments_and_none_is_reported_twice(config, sampler, learner):
    assignments = adr.Controller(config).assign(100)
    harvests = [sampler.collect(learner.policy(), batch) for batch in (assignments, [])]
    results = [result for harvest in harvests for result in harvest.results]
    assert sorted(result.id for result in results) == [each.id for each in assignments]
    assert {result.steps for result in results} == {20}

    # The robot that is cut short first takes the first assignment, from its second step on.
    rollout, first = harvests[0].rollout, next(each for each in results if each.id == 1)
    assert rollout.reward.shape == (ROLLOUT_STEPS, 64)
    assert first.episode_return == pytest.approx(rollout.reward[1:21, 0].sum(), abs=1e-4)
    assert rollout.parameters[1:21, 0, 0] == pytest.approx((assignments[0].values["sign"] + 1) / 2)


def test_history_holds_applied_actions_and_nothing_of_the_last_episode(config, sampler, learner):
    rollout = sampler.collect(learner.policy(), adr.Controller(config).assign(200)).rollout
    over = rollout.over[:-1]
    assert np.array_equal(rollout.next_features[:-1][~over], rollout.features[1:][~over])
    assert np.array_equal(rollout.next_features[..., 1], np.clip(rollout.action[..., 0], -1, 1))
    fresh = rollout.features[1:][over]
    assert np.all(np.abs(fresh[:, 0::2]) == 1)
    assert not fresh[:, 1::2].any()
    assert rollout.next_features[:-1][over][:, 1].all()


def test_a_checkpoint_restores_everything_and_survives_a_new_parameter(sampler, learner):
    rollout = sampler.collect(learner.policy(), []).rollout
    learner.update(rollout)
    saved, shapes = learner.checkpoint(), sampler.introduce()[0]
    restored = Learner(replace(shapes, parameters=("wind", "sign")), 0.2, 99, saved)
    for name, array in saved.items():
        assert np.array_equal(restored.checkpoint()[name], array)
    assert not restored.checkpoint()["critic_parameters/wind"].any()
    assert np.array_equal(
        restored.policy().act(rollout.features[0]), learner.policy().act(rollout.features[0])
    )


def test_exploration_cools_as_episodes_succeed_and_never_ends(sampler, learner):
    def noise_after(updates, success_rate):
        for _ in range(updates):
            learner.update(sampler.collect(learner.policy(), []).rollout, success_rate)
        return np.exp(learner.policy().log_std[0])

    assert noise_after(3, 0.5) > 0.6
    assert noise_after(200, 1.0) == pytest.approx(0.12, abs=0.01)
