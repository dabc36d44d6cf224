from dataclasses import replace

import numpy as np
import pytest

import adr
from adr.core.episodes import Transition
from adr.rl.learner import Learner
from adr.rl.learner_config import LearnerConfig, RolloutPolicies, learner_config_for
from adr.rl.sampler import ROLLOUT_STEPS, Sampler, run_episodes


class HiddenSign:
    """A point to bring to 0, by a motor whose sign no single observation shows."""

    robots, action_size, episode_steps, image_size = 64, 1, 20, (0, 0)

    def __init__(self):
        self._position, self._sign, self._steps = np.zeros((3, self.robots))

    def reset(self, robots, values, seeds):
        self._position[robots] = [np.random.default_rng(seed).choice([-1, 1]) for seed in seeds]
        self._sign[robots] = np.sign(values[:, 0])
        self._steps[robots] = 0
        return self._position[robots, None], self._position[robots, None]

    def render(self, robots):
        return np.empty((len(robots), 0, 0, 3), np.uint8)

    def step(self, action):
        self._position = np.clip(self._position + 0.3 * self._sign * action[:, 0], -2, 2)
        self._steps += 1
        done, distance = self._steps >= self.episode_steps, np.abs(self._position)
        observation = self._position[:, None]
        return Transition(
            observation,
            observation.copy(),
            1 - distance,
            done,
            done & False,
            done & (distance < 0.25),
        )


@pytest.fixture
def config(make_config):
    parameters = {"sign": {"limits": [-1, 1], "range": [-1, 1], "nominal": 0.5}}
    return make_config(parameters=parameters, adaptation={"strategy": "fixed"})


@pytest.fixture
def sampler(config):
    return Sampler(HiddenSign(), config.space, seed=[0])


@pytest.fixture
def learner(sampler):
    return Learner(sampler.shapes, LearnerConfig(control_period=0.2, seed=0), saved={})


def policies_of(learner, parameters=("sign",)):
    return RolloutPolicies.from_checkpoint(learner.checkpoint(), parameters)


def train(config, sampler, learner, updates):
    """Return the results of all episodes."""
    controller, results = adr.Controller(config), []
    for _ in range(updates):
        assignments = controller.assign(sampler.assignments_needed())
        batch = sampler.collect(policies_of(learner), assignments)
        results += batch.results
        learner.update(batch.rollout)
    return results


@pytest.mark.slow
def test_the_actor_learns_to_infer_a_hidden_parameter_from_its_history(config, sampler, learner):
    def success_rate():
        signs = np.resize([[1.0], [-1.0]], (64, 1))
        return run_episodes(HiddenSign(), policies_of(learner).policy, signs, range(64)).mean()

    assert success_rate() < 0.2
    train(config, sampler, learner, 80)
    assert success_rate() > 0.9
    assert np.abs(learner.checkpoint()["critic_parameters/sign"]).max() > 0.01


def test_results_belong_to_their_assignments_and_none_is_reported_twice(config, sampler, learner):
    assignments = adr.Controller(config).assign(100)
    batches = [sampler.collect(policies_of(learner), given) for given in (assignments, [])]
    results = [result for batch in batches for result in batch.results]
    assert sorted(result.id for result in results) == [given.id for given in assignments]
    assert {result.steps for result in results} == {20}

    # The robot that is cut short first takes the first assignment, from its second step on.
    rollout = batches[0].rollout
    first = next(result for result in results if result.id == 1)
    assert rollout.reward.shape == (ROLLOUT_STEPS, 64)
    assert first.episode_return == pytest.approx(rollout.reward[1:21, 0].sum(), abs=1e-4)
    assert rollout.parameters[1:21, 0, 0] == pytest.approx((assignments[0].values["sign"] + 1) / 2)


def test_history_holds_applied_actions_and_nothing_of_the_last_episode(config, sampler, learner):
    rollout = sampler.collect(policies_of(learner), adr.Controller(config).assign(200)).rollout
    done = rollout.done[:-1]
    assert np.array_equal(rollout.next_features[:-1][~done], rollout.features[1:][~done])
    assert np.array_equal(rollout.next_features[..., 1], np.clip(rollout.action[..., 0], -1, 1))
    fresh = rollout.features[1:][done]
    assert np.all(np.abs(fresh[:, 0::2]) == 1)
    assert not fresh[:, 1::2].any()
    assert rollout.next_features[:-1][done][:, 1].all()


@pytest.mark.parametrize("best", [-0.3, 0.3])
def test_an_old_policy_s_rollout_moves_the_present_one_toward_the_best_action(
    sampler, learner, best
):
    """The old policy's actions lay about −0.6, and the present one's lie about 0.

    Without the weights it would move up in both cases, as the old one should. Clipped about the
    old policy, it would be drawn back down in both.
    """
    present = policies_of(learner).policy
    *hidden, (weight, bias) = present.layers
    old = replace(present, layers=(*hidden, (weight, bias - 0.6)))
    rollout = sampler.collect(RolloutPolicies(old), []).rollout
    ended = np.ones_like(rollout.done)
    reward = -((rollout.action[..., 0] - best) ** 2)
    learner.update(replace(rollout, reward=reward, done=ended, terminated=ended))
    features = rollout.features.reshape(-1, rollout.features.shape[-1])
    moved = policies_of(learner).policy.mean(features) - present.mean(features)
    assert 0.1 < moved.mean() / best < 1


def test_a_checkpoint_restores_everything_and_survives_a_new_parameter(sampler, learner):
    rollout = sampler.collect(policies_of(learner), []).rollout
    learner.update(rollout)
    saved, shapes = learner.checkpoint(), sampler.shapes
    restored = Learner(replace(shapes, parameters=("wind", "sign")), LearnerConfig(0.2, 99), saved)
    for name, array in saved.items():
        assert np.array_equal(restored.checkpoint()[name], array)
    assert not restored.checkpoint()["critic_parameters/wind"].any()
    assert np.array_equal(
        policies_of(restored).policy.mean(rollout.features[0]),
        policies_of(learner).policy.mean(rollout.features[0]),
    )


@pytest.mark.slow
def test_exploration_is_annealed_as_episodes_succeed_and_never_ends(sampler, learner):
    def noise_after(updates, success_rate):
        for _ in range(updates):
            learner.update(sampler.collect(policies_of(learner), []).rollout, success_rate)
        return np.exp(policies_of(learner).policy.log_std[0])

    assert noise_after(3, 0.5) > 0.6
    assert noise_after(200, 1.0) == pytest.approx(0.12, abs=0.01)


@pytest.mark.slow
def test_a_student_learns_from_its_history_what_its_privileged_teacher_sees(config, sampler):
    shapes, settings = sampler.shapes, LearnerConfig(0.2, 0, "student")
    learner = Learner(shapes, settings, {})
    results = train(config, sampler, learner, 60)
    policies, signs = policies_of(learner), np.resize([[1.0], [-1.0]], (64, 1))
    assert run_episodes(HiddenSign(), policies.policy, signs, range(64)).mean() > 0.9
    assert sum(result.steps for result in results) == pytest.approx(
        60 * ROLLOUT_STEPS * 64, rel=0.05
    )
    # At its first step, only the teacher can know which way to push.
    features = np.tile([1.0, 0.0], (2, shapes.features // 2))
    first = policies.teacher.mean(np.c_[features, [1, 1], [0.1, 0.9]]).clip(-1, 1)
    assert first[0] > 0.5 > -0.5 > first[1]

    saved = learner.checkpoint()
    resumed = Learner(replace(shapes, parameters=("wind", "sign")), settings, saved)
    assert all(np.array_equal(resumed.checkpoint()[name], array) for name, array in saved.items())
    teacher = policies_of(resumed, ("wind", "sign")).teacher
    privileged = np.c_[features, [1, 1], [0.3, 0.3], [0.1, 0.9]]
    assert teacher.mean(privileged).clip(-1, 1) == pytest.approx(first, abs=1e-5)


def test_each_drives_its_own_robots_and_only_the_students_episodes_count(config, sampler):
    policies = policies_of(Learner(sampler.shapes, LearnerConfig(0.2, 0, "student"), {}))

    def always(policy, action):
        *hidden, (weight, bias) = policy.layers
        return replace(policy, layers=(*hidden, (0 * weight, bias + action)), log_std=bias - 20)

    policies = RolloutPolicies(always(policies.policy, 0.25), always(policies.teacher, -0.5))
    batch = sampler.collect(policies, adr.Controller(config).assign(200))
    rollout = batch.rollout
    assert rollout.action[:, 1::2] == pytest.approx(0.25)
    assert rollout.action[:, ::2] == pytest.approx(-0.5)
    assert rollout.teacher_action == pytest.approx(-0.5)
    assert len(batch.results) == rollout.done[:, 1::2].sum() - 32


def test_a_run_goes_on_with_the_learner_that_it_began_with(sampler):
    config = adr.load_config("pendulum")
    for method, other in (("student", "ppo"), ("ppo", "student")):
        saved = Learner(sampler.shapes, LearnerConfig(0.2, 0, method), {}).checkpoint()
        assert learner_config_for(config, saved).method == method
        with pytest.raises(adr.InputError, match=f"began with --learner {method}"):
            learner_config_for(config, saved, other)


@pytest.mark.parametrize("method", ["ppo", "student"])
def test_a_reference_policy_keeps_the_policy_closer_to_where_it_began(config, method):
    def drift(with_reference):
        sampler = Sampler(HiddenSign(), config.space, seed=[0])
        shapes, settings = sampler.shapes, LearnerConfig(0.2, 0, method)
        reference = policies_of(Learner(shapes, settings, {})).policy
        learner = Learner(
            shapes, replace(settings, reference_policy=reference if with_reference else None), {}
        )
        train(config, sampler, learner, 30)
        features = np.random.default_rng(0).uniform(-1, 1, (500, shapes.features))
        return np.abs(policies_of(learner).policy.mean(features) - reference.mean(features)).mean()

    assert drift(True) < 0.95 * drift(False)


def test_an_evaluation_runs_as_the_exported_policy_does(config, sampler, learner):
    policies, rows = policies_of(learner), adr.Controller(config).assign(300)
    batch = sampler.collect(policies, rows)
    assert batch.results
    assert all(result.explored != rows[result.id - 1].evaluation for result in batch.results)
    rollout = batch.rollout
    means = np.array(list(map(policies.policy.mean, rollout.features)))
    noise = np.abs(rollout.action - means)[..., 0]
    assert noise[~rollout.explored].max() < 1e-6 < noise[rollout.explored].min()


def test_the_actor_learns_nothing_from_actions_without_noise(config, sampler, learner):
    rollout = sampler.collect(policies_of(learner), []).rollout
    before = learner.checkpoint()
    learner.update(replace(rollout, explored=rollout.explored & False))
    after = learner.checkpoint()
    changed = {name.split("/")[0] for name in before if (before[name] != after[name]).any()}
    assert "critic" in changed
    assert not changed & {"actor", "log_std"}
