"""Runs a policy on assigned episodes, for training or to score it. Needs NumPy alone."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from adr.arrays import Array, Indices, Mask
from adr.episodes import Assignment, EpisodeResult, Transition
from adr.learn.rollout import Rollout, Shapes
from adr.parameters import Space
from adr.policy import History, Policy

ROLLOUT_STEPS = 50


class Environment(Protocol):
    robots: int
    action_size: int
    episode_steps: int

    def reset(self, robots: Indices, values: Array, seeds: Sequence[int]) -> tuple[Array, Array]:
        """Start episodes. Return their first observations, as sensed and without noise."""

    def step(self, action: Array) -> Transition: ...


@dataclass(frozen=True)
class Harvest:
    rollout: Rollout
    results: list[EpisodeResult]
    wanted: int
    """How many assignments to bring next time."""


class Sampler:
    """Keeps every robot busy. An episode may span several calls of `collect`."""

    def __init__(self, environment: Environment, space: Space, seed: Sequence[int]) -> None:
        robots = environment.robots
        self._environment = environment
        self._space = space
        self._rng = np.random.default_rng(seed)
        self._waiting: deque[Assignment] = deque()
        self._stock = math.ceil(1.25 * robots * ROLLOUT_STEPS / environment.episode_steps) + 1
        self._ids: list[int | None] = [None] * robots
        self._values = np.repeat(space.nominal[None], robots, axis=0)
        self._returns = np.zeros(robots)
        self._steps = np.zeros(robots, dtype=int)
        # The first episodes are unassigned and cut short at even intervals, so that every
        # rollout holds every phase of an episode.
        self._cut = 1 + np.arange(robots) * environment.episode_steps // robots
        seeds = self._rng.integers(2**32, size=robots).tolist()
        observation, self._state = environment.reset(np.arange(robots), self._values, seeds)
        self._history = History(observation, environment.action_size)

    def introduce(self) -> tuple[Shapes, int]:
        """Return the shapes of the rollouts, and how many assignments the first one needs."""
        features = self._history.features().shape[1]
        actions = self._environment.action_size
        return Shapes(features, self._state.shape[1], actions, self._space.names), self._stock

    def collect(self, policy: Policy, assignments: Iterable[Assignment]) -> Harvest:
        self._waiting.extend(assignments)
        steps, results = [], []
        for _ in range(ROLLOUT_STEPS):
            step, success = self._step(policy)
            steps.append(step)
            if len(over := np.flatnonzero(step.over[0])):
                results += self._results(over, success)
                self._restart(over)
        return Harvest(
            Rollout.join(steps, axis=0), results, max(self._stock - len(self._waiting), 0)
        )

    def _step(self, policy: Policy) -> tuple[Rollout, Mask]:
        features, state = self._history.features(), self._state
        noise = self._rng.standard_normal((len(features), len(policy.log_std)))
        action = policy.mean(features) + noise * np.exp(policy.log_std)
        applied = np.clip(action, -1, 1)
        transition = self._environment.step(applied)
        self._history.push(transition.observation, applied)
        self._state = transition.state
        self._returns += transition.reward
        self._steps += 1
        numbers = {
            "features": features,
            "state": state,
            "parameters": self._space.to_unit(self._values),
            "action": action,
            # Without the constant term, which cancels in every ratio.
            "log_probability": np.sum(-0.5 * noise**2 - policy.log_std, axis=1),
            "reward": transition.reward,
            "next_features": self._history.features(),
            "next_state": transition.state,
        }
        step = Rollout(
            over=(transition.over | (self._steps == self._cut))[None],
            **{name: array.astype(np.float32)[None] for name, array in numbers.items()},
        )
        return step, transition.success

    def _results(self, robots: Indices, success: Mask) -> list[EpisodeResult]:
        return [
            EpisodeResult(
                id, bool(success[robot]), float(self._returns[robot]), int(self._steps[robot])
            )
            for robot in robots
            if (id := self._ids[robot]) is not None
        ]

    def _restart(self, robots: Indices) -> None:
        """Start the next assignments. With none left, a robot repeats its values, unreported."""
        seeds = self._rng.integers(2**32, size=len(robots)).tolist()
        for index, robot in enumerate(robots):
            self._ids[robot] = None
            if self._waiting:
                assignment = self._waiting.popleft()
                self._ids[robot], seeds[index] = assignment.id, assignment.seed
                self._values[robot] = [assignment.values[name] for name in self._space.names]
        observation, self._state[robots] = self._environment.reset(
            robots, self._values[robots], seeds
        )
        self._history.reset(robots, observation)
        self._returns[robots] = self._steps[robots] = self._cut[robots] = 0


def play(environment: Environment, policy: Policy, values: Array, seeds: Sequence[int]) -> Mask:
    """Run one episode on every robot, without exploration, and tell which succeeded."""
    observation, _ = environment.reset(np.arange(environment.robots), values, seeds)
    history = History(observation, environment.action_size)
    for _ in range(environment.episode_steps):
        action = policy.act(history.features())
        transition = environment.step(action)
        history.push(transition.observation, action)
    return transition.success
