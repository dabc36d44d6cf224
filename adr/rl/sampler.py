"""Runs a policy on assigned episodes, for training or to score it. Needs NumPy alone."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from adr.core.arrays import Array, Images, Indices, Mask
from adr.core.episode_rng import EpisodeRng
from adr.core.episodes import Assignment, EpisodeResult, Transition
from adr.core.parameters import Space
from adr.policy.network import PolicyNetwork
from adr.policy.runner import PolicyRunner
from adr.rl.learner_config import RolloutPolicies
from adr.rl.rollout import STUDENTS, TEACHERS, Rollout, Shapes

ROLLOUT_STEPS = 50
_PHASES = 16


class Environment(Protocol):
    robots: int
    action_size: int
    episode_steps: int
    image_size: tuple[int, int]

    def reset(self, robots: Indices, values: Array, seeds: Sequence[int]) -> tuple[Array, Array]:
        """Start episodes. Return their first observations and states, as in a `Transition`."""

    def step(self, action: Array) -> Transition: ...

    def render(self, robots: Indices) -> Images: ...


@dataclass(frozen=True)
class RolloutBatch:
    rollout: Rollout
    results: list[EpisodeResult]
    wanted: int
    """How many assignments to bring next time."""


class Sampler:
    """Keeps every robot busy. An episode may span several calls of `collect`.

    A teacher drives every other robot, at its neighbor's values. Only the student's episodes are
    assigned and reported, since the ranges must be those that the exported policy can handle.
    """

    def __init__(self, environment: Environment, space: Space, seed: Sequence[int]) -> None:
        robots = environment.robots
        self._environment = environment
        self._space = space
        self._rng = np.random.default_rng(seed)
        self._exploration = EpisodeRng(robots, environment.action_size, "exploration")
        self._waiting: deque[Assignment] = deque()
        self._least_started = robots * ROLLOUT_STEPS / environment.episode_steps
        self._ids: list[int | None] = [None] * robots
        self._values = np.repeat(space.nominal[None], robots, axis=0)
        self._unit_values = space.to_unit(self._values)
        self._returns = np.zeros(robots)
        self._steps = np.zeros(robots, dtype=int)
        # The first episodes are unassigned and cut short at even intervals, so that every
        # rollout holds every phase of an episode. In groups, since a reset has a fixed cost.
        self._cut = 1 + np.arange(robots) * _PHASES // robots * environment.episode_steps // _PHASES
        everyone, seeds = np.arange(robots), self._rng.integers(2**32, size=robots).tolist()
        observation, self._state = environment.reset(everyone, self._values, seeds)
        self._exploration.reset(everyone, seeds)
        self._runner = PolicyRunner(environment.action_size)
        self._runner.observe(observation)
        sizes = self._runner.features().shape[1], self._state.shape[1], environment.action_size
        self._shapes = Shapes(*sizes, space.names, environment.image_size)
        self._teaching = np.zeros(robots, dtype=bool)

    def introduce(self) -> tuple[Shapes, int]:
        """Return the shapes of the rollouts, and how many assignments the first one needs."""
        return self._shapes, self._wanted(0)

    def collect(self, players: RolloutPolicies, assignments: Iterable[Assignment]) -> RolloutBatch:
        self._teaching[TEACHERS] = players.teacher is not None
        self._waiting.extend(assignments)
        rollout = Rollout.blank(self._shapes, ROLLOUT_STEPS, self._environment.robots)
        results = []
        for step in range(ROLLOUT_STEPS):
            success = self._step(players, rollout, step)
            if len(over := np.flatnonzero(rollout.done[step])):
                results += self._results(over, success)
                self._restart(over)
        return RolloutBatch(
            rollout, results, self._wanted(int(rollout.done[:, ~self._teaching].sum()))
        )

    def unfinished(self) -> list[int]:
        """Return the ids of the assignments that it holds."""
        return [*(id for id in self._ids if id is not None), *(each.id for each in self._waiting)]

    def _wanted(self, started: int) -> int:
        """Stock up for a few more episodes than the last rollout started."""
        stock = math.ceil(1.25 * max(started, self._least_started)) + 4
        return max(stock - len(self._waiting), 0)

    def _step(self, players: RolloutPolicies, rollout: Rollout, step: int) -> Mask:
        """Fill in one step of the rollout, and tell which episodes ended in success."""
        rollout.features[step] = self._runner.features()
        rollout.state[step], rollout.parameters[step] = self._state, self._unit_values
        (mean, log_std), noise = self._intent(players, rollout, step), self._exploration.normal()
        rollout.action[step] = action = mean + noise * np.exp(log_std)
        # Without the constant term, which cancels in every ratio.
        rollout.log_probability[step] = -0.5 * (noise**2).sum(axis=1) - log_std.sum(axis=-1)
        transition = self._environment.step(self._runner.take(action))
        self._runner.observe(transition.observation)
        self._returns += transition.reward
        self._steps += 1
        rollout.reward[step], rollout.terminated[step] = transition.reward, transition.terminated
        rollout.done[step] = transition.done | (self._steps == self._cut)
        rollout.next_features[step] = self._runner.features()
        rollout.next_state[step] = self._state = transition.state
        return transition.success

    def _intent(self, players: RolloutPolicies, rollout: Rollout, step: int) -> tuple[Array, Array]:
        """Return the mean and the logarithm of the noise of each robot's action."""
        policy, teacher, features = players.policy, players.teacher, rollout.features[step]
        if teacher is None:
            return policy.mean(features), policy.log_std
        truth = np.hstack([features, rollout.state[step], rollout.parameters[step]])
        rollout.advice[step] = mean = teacher.mean(truth)
        rollout.image[step] = self._environment.render(np.flatnonzero(~self._teaching))
        mean[STUDENTS] = policy.mean(features[STUDENTS], rollout.image[step])
        return mean, np.where(self._teaching[:, None], teacher.log_std, policy.log_std)

    def _results(self, robots: Indices, success: Mask) -> list[EpisodeResult]:
        # A student's steps stand for its neighbor's too, so that the run counts all that it takes.
        steps = self._steps * (1 + self._teaching.any())
        return [
            EpisodeResult(id, bool(success[robot]), float(self._returns[robot]), int(steps[robot]))
            for robot in robots
            if (id := self._ids[robot]) is not None
        ]

    def _restart(self, robots: Indices) -> None:
        """Start the next assignments. With none left, a robot repeats its values, unreported."""
        seeds = self._rng.integers(2**32, size=len(robots)).tolist()
        for index, robot in enumerate(robots):
            self._ids[robot] = None
            if self._teaching[robot]:
                self._values[robot] = self._values[robot + 1]
            elif self._waiting:
                assignment = self._waiting.popleft()
                self._ids[robot], seeds[index] = assignment.id, assignment.seed
                self._values[robot] = [assignment.values[name] for name in self._space.names]
        observation, self._state[robots] = self._environment.reset(
            robots, self._values[robots], seeds
        )
        self._unit_values[robots] = self._space.to_unit(self._values[robots])
        self._exploration.reset(robots, seeds)
        self._runner.reset(robots, observation)
        self._returns[robots] = self._steps[robots] = self._cut[robots] = 0


def run_episodes(
    environment: Environment,
    policy: PolicyNetwork,
    values: Array,
    seeds: Sequence[int],
    after_step: Callable[[], None] = lambda: None,
) -> Mask:
    """Run one episode on every robot, without exploration, and tell which succeeded."""
    observation, _ = environment.reset(everyone := np.arange(environment.robots), values, seeds)
    runner = PolicyRunner(environment.action_size)
    runner.observe(observation)
    ended, success = np.zeros((2, environment.robots), dtype=bool)
    while not ended.all():
        action = runner.act(policy, environment.render(everyone))
        transition = environment.step(action)
        runner.observe(transition.observation)
        after_step()
        success |= transition.success & ~ended
        ended |= transition.done
        # A robot that is lost would tumble on, and might diverge.
        if transition.terminated.any() and not ended.all():
            lost = np.flatnonzero(transition.terminated)
            runner.reset(lost, environment.reset(lost, values[lost], [0] * len(lost))[0])
    outcomes: Mask = success
    return outcomes
