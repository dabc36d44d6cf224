"""Runs a policy in an environment: rollouts for training, and whole episodes for scoring."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Indices, Mask
from adr.core.episode_rng import EpisodeRng
from adr.core.episodes import Assignment, EpisodeResult
from adr.core.parameters import Space
from adr.policy.network import Network
from adr.policy.runner import PolicyRunner
from adr.rl.learner_config import RolloutPolicies
from adr.rl.rollout import STUDENT_ROBOTS, TEACHER_ROBOTS, Rollout, Shapes
from adr.tasks.environment import Environment

ROLLOUT_STEPS = 50
_PHASES = 16


@dataclass(frozen=True)
class RolloutBatch:
    """A sampler's rollout, with the results of the episodes that ended in it."""

    rollout: Rollout
    results: list[EpisodeResult]
    assignments_needed: int  # For the next rollout


class Sampler:
    """A batch of robots that collects rollouts on assigned episodes, which may span several.

    A teacher drives every other robot, at its neighbor's values. Only the student's episodes are
    assigned and reported, since the ranges must be those that the exported policy can handle.
    """

    def __init__(self, environment: Environment, space: Space, seed: Sequence[int]) -> None:
        robots, actions = environment.robots, environment.action_size
        self.environment = environment
        self._space = space
        self._rng = np.random.default_rng(seed)
        self._exploration = EpisodeRng(robots, actions, "exploration")
        self._queue: deque[Assignment] = deque()
        self._last_started = 0
        self._ids: list[int | None] = [None] * robots
        self._is_teacher = np.zeros(robots, dtype=bool)
        self._explores = np.ones(robots, dtype=bool)
        self._values = np.repeat(space.nominal[None], robots, axis=0)
        self._unit_values = space.to_unit(self._values)
        self._returns = np.zeros(robots)
        self._steps = np.zeros(robots, dtype=int)
        # The first episodes are unassigned and truncated at even intervals, so that every
        # rollout holds every phase of an episode. In groups, since a reset has a fixed cost.
        everyone = np.arange(robots)
        self._truncate_at = 1 + everyone * _PHASES // robots * environment.episode_steps // _PHASES
        seeds = self._rng.integers(2**32, size=robots).tolist()
        observation, self._state = environment.reset(everyone, self._values, seeds)
        self._exploration.reset(everyone, seeds)
        self._runner = PolicyRunner(actions)
        self._runner.observe(observation)
        features, state = self._runner.features().shape[1], self._state.shape[1]
        self.shapes = Shapes(features, state, actions, space.names, environment.image_size)

    def assignments_needed(self) -> int:
        """Return how many to add, to have a few more in stock than the last rollout started."""
        min_started = self.environment.robots * ROLLOUT_STEPS / self.environment.episode_steps
        stock = math.ceil(1.25 * max(self._last_started, min_started)) + 4
        return max(stock - len(self._queue), 0)

    def collect(self, policies: RolloutPolicies, assignments: Iterable[Assignment]) -> RolloutBatch:
        self._is_teacher[TEACHER_ROBOTS] = policies.teacher is not None
        self._queue.extend(assignments)
        rollout = Rollout.zeros(self.shapes, ROLLOUT_STEPS, self.environment.robots)
        results = []
        for step in range(ROLLOUT_STEPS):
            success = self._step(policies, rollout, step)
            if len(done := np.flatnonzero(rollout.done[step])):
                results += self._results(done, success)
                self._reset(done)
        self._last_started = int(rollout.done[:, ~self._is_teacher].sum())
        return RolloutBatch(rollout, results, self.assignments_needed())

    def abandon(self) -> list[int]:
        """Give up all assignments, and return their ids. Running episodes go on, unreported."""
        running = [id for id in self._ids if id is not None]
        queued = [assignment.id for assignment in self._queue]
        self._ids = [None] * len(self._ids)
        self._queue.clear()
        return running + queued

    def _step(self, policies: RolloutPolicies, rollout: Rollout, step: int) -> Mask:
        """Fill in one step of the rollout, and tell which episodes ended in success."""
        rollout.features[step] = features = self._runner.features()
        rollout.state[step] = self._state
        rollout.parameters[step] = self._unit_values
        policy, teacher = policies.policy, policies.teacher
        if teacher is None:
            mean, log_std = policy.mean(features), policy.log_std
        else:
            privileged = np.hstack([features, rollout.state[step], rollout.parameters[step]])
            rollout.teacher_action[step] = mean = teacher.mean(privileged)
            rollout.image[step] = self.environment.render(np.flatnonzero(~self._is_teacher))
            mean[STUDENT_ROBOTS] = policy.mean(features[STUDENT_ROBOTS], rollout.image[step])
            log_std = np.where(self._is_teacher[:, None], teacher.log_std, policy.log_std)
        noise = self._exploration.normal() * self._explores[:, None]
        rollout.explored[step] = self._explores
        rollout.action[step] = action = mean + noise * np.exp(log_std)
        # Without the constant term, which cancels in every ratio.
        rollout.log_probability[step] = -0.5 * (noise**2).sum(axis=1) - log_std.sum(axis=-1)
        transition = self.environment.step(self._runner.record_action(action))
        self._runner.observe(transition.observation)
        self._returns += transition.reward
        self._steps += 1
        rollout.reward[step] = transition.reward
        rollout.terminated[step] = transition.terminated
        rollout.done[step] = transition.done | (self._steps == self._truncate_at)
        rollout.next_features[step] = self._runner.features()
        rollout.next_state[step] = self._state = transition.state
        return transition.success

    def _results(self, robots: Indices, success: Mask) -> list[EpisodeResult]:
        # A student's steps stand for its teacher's too, so that the run counts all that it takes.
        steps = 2 * self._steps if self._is_teacher.any() else self._steps
        columns = (success, self._returns, steps, self._explores)
        return [
            EpisodeResult(id, *(column[robot].item() for column in columns))
            for robot in robots
            if (id := self._ids[robot]) is not None
        ]

    def _reset(self, robots: Indices) -> None:
        """Start the next assignments. With none left, a robot repeats its values, unreported."""
        seeds = self._rng.integers(2**32, size=len(robots)).tolist()
        for index, robot in enumerate(robots):
            self._ids[robot], self._explores[robot] = None, True
            if self._is_teacher[robot]:
                self._values[robot] = self._values[robot + 1]
            elif self._queue:
                assignment = self._queue.popleft()
                self._ids[robot], seeds[index] = assignment.id, assignment.seed
                self._explores[robot] = not assignment.evaluation
                self._values[robot] = [assignment.values[name] for name in self._space.names]
        values = self._values[robots]
        observation, self._state[robots] = self.environment.reset(robots, values, seeds)
        self._unit_values[robots] = self._space.to_unit(values)
        self._exploration.reset(robots, seeds)
        self._runner.reset(robots, observation)
        self._returns[robots] = self._steps[robots] = self._truncate_at[robots] = 0


def run_episodes(
    environment: Environment,
    policy: Network,
    values: Array,
    seeds: Sequence[int],
    after_step: Callable[[], None] = lambda: None,
) -> Mask:
    """Run one episode on every robot, without exploration, and tell which succeeded."""
    everyone = np.arange(environment.robots)
    observation, _ = environment.reset(everyone, values, seeds)
    runner = PolicyRunner(environment.action_size, policy.history)
    runner.observe(observation)
    done = np.zeros(environment.robots, dtype=bool)
    success = done.copy()
    while not done.all():
        transition = environment.step(runner.act(policy, environment.render(everyone)))
        runner.observe(transition.observation)
        after_step()
        success |= transition.success & ~done
        done |= transition.done
        # A robot whose episode has terminated would tumble on, and might diverge.
        if transition.terminated.any() and not done.all():
            robots = np.flatnonzero(transition.terminated)
            runner.reset(robots, environment.reset(robots, values[robots], [0] * len(robots))[0])
    return success
