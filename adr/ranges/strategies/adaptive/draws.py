"""Where `adaptive` draws episodes: to test edges, and where the policy has most to learn."""

from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.ranges.episodes import EDGE_TEST, Outcomes
from adr.ranges.strategies.adaptive.success_model import SuccessModel
from adr.ranges.strategies.protocol import OUTWARD, Box, uniform_between

# An edge is known once enough episodes have succeeded near it.
_NEAR, _MIN_NEAR = 0.2, 0.004  # Relative to its distance from the center, and at the least
_SUCCESSES_AT_EDGE, _SUCCESSES_AT_BOUND = 20, 3
_MIN_SCATTER, _MAX_SCATTER = 0.15, 0.5  # Of a test's distance about the edge's, on a log scale
_TEST_SUCCESS = 0.55  # With more, a test says little. With less, its failure has too many causes.
_RECENT_TESTS = 128

_REACHES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 64)  # From the ranges out to their bounds
_MIN_WEIGHT = 1e-3  # So that nothing is left out where all is easy, or all is hard
_REGION_VALUES = 16_384
_MIN_SUCCESS_IN_REACH = 0.05
_CANDIDATE_VALUES, _MAX_CANDIDATES_PER_DRAW = 256, 32
_MIN_CANDIDATES = 8


@dataclass(frozen=True)
class EdgeTests:
    """A plan for group tests: a few parameters at their likely edges, and the rest centered."""

    edges: Array
    doubt: Array  # Of each side, from 0 for a known edge to 1 for an untried one
    size: float  # How many sides a test takes

    @classmethod
    def plan(cls, box: Box, edges: Array, episodes: Outcomes) -> "EdgeTests":
        distance = np.abs(edges - box.center)
        near = np.maximum(_NEAR * distance, _MIN_NEAR)
        succeeded = episodes.points[episodes.success]
        successes = np.array(
            [(np.abs(succeeded - edges[side]) < near[side]).sum(axis=0) for side in range(2)]
        )
        needed = np.where(edges == box.outer, _SUCCESSES_AT_BOUND, _SUCCESSES_AT_EDGE)
        doubt = np.maximum(1 - successes / needed, 0) * (box.inner != box.outer)

        # The size follows from how the latest tests went.
        tests = episodes[np.flatnonzero(episodes.roles == EDGE_TEST)[-_RECENT_TESTS:]]
        tested_sides = (np.abs(tests.points - box.center) > 1e-6).sum()
        rate = (tests.success.sum() + 1) / (len(tests) + 2)
        hazard_per_side = -np.log(rate) * (len(tests) + 1) / (tested_sides + 1)
        return cls(edges, doubt, max(-np.log(_TEST_SUCCESS) / hazard_per_side, 1))

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        parameters = len(box.center)
        points = np.tile(box.center, (count, 1))
        sizes = (min(self.size, parameters) + rng.random(count)).astype(int)
        episode = np.repeat(np.arange(count), sizes)
        chosen = rng.choice(self.doubt.size, len(episode), p=self.doubt.ravel() / self.doubt.sum())
        side, parameter = np.divmod(chosen, parameters)
        offset = np.maximum(np.abs(self.edges - box.center), _MIN_NEAR) * OUTWARD
        scatter = np.interp(self.doubt[side, parameter] ** 4, [0, 1], [_MIN_SCATTER, _MAX_SCATTER])
        points[episode, parameter] += offset[side, parameter] * rng.lognormal(0, scatter)
        return np.clip(points, *box.outer)


def training_regions(model: SuccessModel, box: Box, edges: Array) -> Array:
    """Return two boxes to train in, shaped (2, sides, parameters).

    Both are the widest around the edges in which the policy does not nearly always fail. If there
    is none, nothing says that the center is the easiest place, so one is as wide as may be.
    """
    rng = np.random.default_rng(0)
    count = int(np.clip(_REGION_VALUES // len(box.center), 32, 256))
    for reach in _REACHES:
        region = box.outer + (1 - reach) * (edges - box.outer)
        if model.probability(uniform_between(region, count, rng)).mean() > _MIN_SUCCESS_IN_REACH:
            return np.array([region, region])
    return np.array([edges, box.outer])


def draw_for_training(
    model: SuccessModel, region: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draw in proportion to p (1 − p), where the policy neither always succeeds nor fails."""
    per_draw = int(np.clip(_CANDIDATE_VALUES // region.shape[1], 1, _MAX_CANDIDATES_PER_DRAW))
    candidates = uniform_between(region, max(count * per_draw, _MIN_CANDIDATES), rng)
    success = model.probability(candidates)
    weights = success * (1 - success) + _MIN_WEIGHT
    # Systematic resampling, which repeats a candidate only if it is due more than one draw.
    places = (np.arange(count) + rng.random()) / count * weights.sum()
    chosen: Array = candidates[np.searchsorted(np.cumsum(weights[:-1]), places)]
    return chosen
