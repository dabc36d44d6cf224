"""Stand-ins for what a large cluster does. They import little, so that hundreds fit in memory."""

import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adr.core.episodes import EpisodeResult
from adr.rl.learner_process import make_learner
from adr.rl.rollout import Rollout


@dataclass(frozen=True)
class Recording:
    """A real worker's rollout, whose arrays are in `folder`, with the worker's pace."""

    folder: Path
    seconds: float
    episodes: float  # That end in a rollout
    limits: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Batch:
    """What `Sampler.collect` returns."""

    rollout: Rollout
    results: list[EpisodeResult]
    assignments_needed: int


class ReplayedSampler:
    """A sampler that sleeps for a rollout's time, and returns the recorded one.

    While the file `switch` exists, the rollout is emptied of its robots.
    Its episodes succeed less often toward the upper limits, so that the ranges have edges to find.
    """

    def __init__(self, recording: Recording, switch: Path, seed) -> None:
        files = {file.stem: file for file in recording.folder.glob("*.npy")}
        arrays = {name: np.asarray(np.load(file, mmap_mode="r")) for name, file in files.items()}
        self._recording, self._rollout = recording, Rollout(**arrays)
        self._empty = Rollout(**{name: array[:, :0] for name, array in arrays.items()})
        self._switch = switch
        self._rng, self._open = np.random.default_rng(seed), deque()
        self._steps = round(self._rollout.reward.size / recording.episodes)

    def assignments_needed(self) -> int:
        robots = self._rollout.reward.shape[1]
        return max(robots + round(1.25 * self._recording.episodes) + 4 - len(self._open), 0)

    def collect(self, policies, assignments) -> Batch:
        deadline = time.monotonic() + self._recording.seconds * self._rng.uniform(0.9, 1.1)
        self._open += assignments
        count = min(int(self._recording.episodes + self._rng.random()), len(self._open))
        results = [self._result(self._open.popleft()) for _ in range(count)]
        time.sleep(max(deadline - time.monotonic(), 0))
        rollout = self._empty if self._switch.exists() else self._rollout
        return Batch(rollout, results, self.assignments_needed())

    def _result(self, assignment) -> EpisodeResult:
        limits = self._recording.limits.items()
        heights = [(assignment.values[name] - low) / (high - low) for name, (low, high) in limits]
        success = sum(heights) / len(heights) < self._rng.normal(0.6, 0.05)
        explored = not assignment.evaluation
        return EpisodeResult(assignment.id, bool(success), float(success), self._steps, explored)


class SkippingLearner:
    """The real learner, which skips its updates while the file `switch` exists."""

    def __init__(self, switch: Path, shapes, config, saved) -> None:
        self._switch, self._learner = switch, make_learner(shapes, config, saved)
        self.checkpoint = self._learner.checkpoint

    def update(self, rollout: Rollout, *arguments) -> None:
        if not self._switch.exists():
            self._learner.update(rollout, *arguments)
