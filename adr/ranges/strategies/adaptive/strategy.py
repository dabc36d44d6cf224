"""Turns the success model into edges and draws."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, NamedArrays, nested, part_of
from adr.ranges.episodes import EDGE_TEST, LIMITS, OTHER, UNIFORM, Draws, Outcomes, roles_of
from adr.ranges.strategies.adaptive.backtracking import Backtracking
from adr.ranges.strategies.adaptive.draws import EdgeTests, draw_for_training, training_regions
from adr.ranges.strategies.adaptive.edges import SideHazards
from adr.ranges.strategies.adaptive.proposal import EdgeDecision
from adr.ranges.strategies.adaptive.tracker import ModelTracker
from adr.ranges.strategies.protocol import (
    Box,
    Proposal,
    Settings,
    clip_edges,
    uniform_between,
)

# The shares of the draws. Training takes what they leave.
_UNIFORM_SHARE, _PROBE_SHARE, _LIMITS_SHARE = 0.16, 0.02, 0.03
_MAX_TEST_SHARE = 0.25
_DOUBT_FOR_ALL_TESTS = 2  # Summed over the sides
_EVALUATED_UNIFORM = 0.5
# While no range can move, there is only plain randomization, with probes for the status.
_HELD_PROBE_SHARE, _EVALUATED_HELD = 0.2, 0.15


class Adaptive:
    """A strategy that publishes a box that succeeds, and trains on the brink of failure."""

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._tracker = tracker = ModelTracker(box)
        guess = clip_edges(SideHazards(tracker.model, box).own_edges(0.5), box.inner, box.outer)
        self._tests = EdgeTests.plan(box, guess, tracker.window.episodes())
        self._training_regions = np.array([box.edges, box.outer])
        self._backtracking = Backtracking(box, settings.narrow_below)

    def follow(self, box: Box, next_id: int) -> None:
        self._backtracking.follow(box, next_id)

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Draws:
        if (box.inner == box.outer).all():
            is_probe = rng.random((count, 1)) < _HELD_PROBE_SHARE
            points = np.where(is_probe, _probes(box, count, rng), box.uniform(count, rng))
            return Draws(points, roles_of(box.edges, points), rng.random(count) < _EVALUATED_HELD)

        tests = replace(self._tests, doubt=self._tests.doubt * (box.inner != box.outer))
        test_share = _MAX_TEST_SHARE * min(tests.doubt.sum() / _DOUBT_FOR_ALL_TESTS, 1)
        limits_share = _LIMITS_SHARE * box.may_draw_from_limits
        shares = [_UNIFORM_SHARE, _PROBE_SHARE, limits_share, test_share, 0]
        uniform, probes, limits, tested, training = rng.multinomial(count, shares)
        evaluated = rng.random(uniform) < _EVALUATED_UNIFORM
        parts = [Draws.of(box.uniform(uniform, rng), UNIFORM, evaluated)]
        if probes:
            points = _probes(box, probes, rng)
            parts.append(Draws.of(points, roles_of(box.edges, points), True))
        if limits:
            parts.append(Draws.of(uniform_between(box.outer, limits, rng), LIMITS, True))
        if tested:
            parts.append(Draws.of(tests.draw(box, tested, rng), EDGE_TEST, False))
        if training:
            parts.append(self.draw_for_training(box, training, rng))
        return Draws.concatenate(parts)[rng.permutation(count)]

    def draw_for_training(self, box: Box, count: int, rng: np.random.Generator) -> Draws:
        regions = clip_edges(self._training_regions, box.edges, box.outer)
        in_first = count if (regions[0] == regions[1]).all() else rng.binomial(count, 0.5)
        parts = [
            draw_for_training(self._tracker.model, region, size, rng)
            for region, size in zip(regions, (in_first, count - in_first), strict=True)
            if size
        ]
        return Draws.of(np.vstack(parts), OTHER, False)

    def learn(self, box: Box, outcomes: Outcomes) -> Proposal | None:
        tracker = self._tracker
        step_back = self._backtracking.learn(box, outcomes)
        if not tracker.update(outcomes, box.center):
            return step_back
        episodes = tracker.window.episodes()
        decision = EdgeDecision(tracker.model, box, self._settings, episodes, tracker.calibration)
        tests = EdgeTests.plan(box, decision.own_edges, episodes)
        self._tests = replace(tests, doubt=tests.doubt * (not decision.fails_everywhere))
        self._training_regions = training_regions(tracker.model, box, decision.edges)
        return decision.proposal(unsure=tests.doubt > 0)

    def state(self) -> None:
        """Return nothing. After a crash it starts again from the ranges, as after a rollback."""

    def restore(self, state: object) -> None:
        pass

    def arrays(self) -> NamedArrays:
        tests = {name: np.asarray(value) for name, value in vars(self._tests).items()}
        backtracking = self._backtracking.arrays()
        parts = nested(tracker=self._tracker.arrays(), backtracking=backtracking, tests=tests)
        return parts | {"training_regions": self._training_regions}

    def restore_arrays(self, arrays: NamedArrays) -> None:
        self._tracker.restore_arrays(part_of(arrays, "tracker"))
        self._backtracking.restore_arrays(part_of(arrays, "backtracking"))
        tests = part_of(arrays, "tests")
        self._tests = EdgeTests(tests["edges"], tests["doubt"], float(tests["size"]))
        self._training_regions = arrays["training_regions"]


def _probes(box: Box, count: int, rng: np.random.Generator) -> Array:
    return box.probes(box.edges != box.edges[::-1], count, rng)
