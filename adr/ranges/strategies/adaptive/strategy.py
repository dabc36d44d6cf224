"""Fits the success model as episodes arrive, and turns it into edges and draws."""

from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.ranges.episodes import EDGE_TEST, LIMITS, OTHER, UNIFORM, Draws, Outcomes
from adr.ranges.strategies.adaptive.draws import EdgeTests, draw_for_training, training_region
from adr.ranges.strategies.adaptive.edges import SideHazards
from adr.ranges.strategies.adaptive.fitting import T, fit, prior_fit
from adr.ranges.strategies.adaptive.window import Window
from adr.ranges.strategies.protocol import (
    LIMIT_EDGES,
    OUTWARD,
    Box,
    Proposal,
    Settings,
    clip_edges,
    uniform_between,
)

_UNIFORM_SHARE, _LIMITS_SHARE, _PROBE_SHARE = T("UNIFORM", 0.22), T("LIMITS", 0.03), T("PROBE", 0.04)
_MAX_TEST_SHARE = T("TESTS", 0.55)
_UNIFORM_EVALUATIONS = T("UEVAL", 0.4)

_MIN_ARRIVALS = 16
_VALUES_PER_EPISODE = 5000
_MIN_PASSES, _MAX_PASSES = 4, int(T("PASSES", 30))
_MIN_FAILURES = 3
_HYSTERESIS, _MIN_MOVE = 0.05, 0.001


class Adaptive:
    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._model = prior_fit(box.center).model
        self._window = Window(len(box.center))
        own = clip_edges(SideHazards(self._model, box).own_edges(0.5), box.inner, box.outer)
        self._tests = EdgeTests.plan(box, own, self._window.episodes)
        self._region = box.edges

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Draws:
        movable = (box.inner != box.outer).any()
        test_share = _MAX_TEST_SHARE * min(self._tests.doubt.sum() / T("DOUBTS", 2), 1) * movable
        limits_share = _LIMITS_SHARE * (box.outer == LIMIT_EDGES).all()
        shares = [_UNIFORM_SHARE, _PROBE_SHARE, limits_share, test_share, 0]
        uniform, probes, limits, tests, training = rng.multinomial(count, shares)
        region = clip_edges(self._region, box.edges, box.outer)
        probe_points = box.probes(np.ones(box.edges.shape, bool), probes, rng)
        from adr.ranges.performance import roles_of
        parts = [
            Draws.of(box.uniform(uniform, rng), UNIFORM, rng.random(uniform) < _UNIFORM_EVALUATIONS),
            Draws.of(probe_points, roles_of(box, probe_points), True),
            Draws.of(uniform_between(box.outer, limits, rng), LIMITS, True),
            Draws.of(self._tests.draw(box, tests, rng), EDGE_TEST, False),
            Draws.of(draw_for_training(self._model, region, training, rng), OTHER, False)
            if movable else Draws.of(box.uniform(training, rng), UNIFORM, False),
        ]
        return Draws.concatenate(parts)[rng.permutation(count)]

    def learn(self, box: Box, outcomes: Outcomes) -> Proposal | None:
        window = self._window
        window.add(outcomes)
        size, parameters = window.episodes.points.shape
        affordable = (_MIN_PASSES + 1) * size * parameters / _VALUES_PER_EPISODE
        if window.arrived < max(_MIN_ARRIVALS, size / 16, affordable):
            return None
        budget = window.arrived * _VALUES_PER_EPISODE + 1e6
        window.advance()
        passes = int(np.clip(budget / window.episodes.points.size, _MIN_PASSES, _MAX_PASSES))
        self._model = fit(self._model.anchored_at(box.center), window.episodes, passes).model
        predicted = self._model.probability(window.episodes.points, window.episodes.explored)
        if window.forget_if_drifted(predicted):
            self._model = fit(self._model, window.episodes, passes).model
            predicted = self._model.probability(window.episodes.points, window.episodes.explored)
        return self._propose(box, predicted)

    def _propose(self, box: Box, predicted: Array) -> Proposal:
        settings, model, episodes = self._settings, self._model, self._window.episodes
        sides = SideHazards(model, box)
        own = sides.own_edges((settings.widen_above + settings.narrow_below) / 2)
        own = clip_edges(own, box.inner, box.outer)
        self._tests = EdgeTests.plan(box, own, episodes)
        succeeded = episodes.points[episodes.success]
        reached = np.array([succeeded.min(axis=0, initial=1), succeeded.max(axis=0, initial=0)])
        reached = box.center + 1.05 * (reached - box.center)
        allowed = OUTWARD * np.maximum(OUTWARD * reached, OUTWARD * box.edges)
        widest = clip_edges(own, box.inner, allowed)

        even = np.flatnonzero((episodes.roles == UNIFORM) & ~episodes.explored)[-500:]
        correction = (episodes.success[even] - predicted[even]).sum() / (len(even) + 50)
        margin = T("MARGIN", 0.05) + 0.5 / (len(even) + 25) ** 0.5
        goal = settings.narrow_below + margin * 2 * (settings.narrow_below * (1 - settings.narrow_below)) ** 0.5
        if model.best_success + max(correction, 0) < settings.narrow_below:
            target = box.inner
            self._tests = EdgeTests(own, 0 * own, 1)
        else:
            target = sides.shrunk(widest, goal - correction, settings.narrow_below - correction)

        failed = episodes.points[~episodes.success]
        failures = np.array([(failed <= target[0] + 1e-6).sum(axis=0), (failed >= target[1] - 1e-6).sum(axis=0)])
        widening = OUTWARD * (target - box.edges)
        target = np.where((widening < 0) & (failures < _MIN_FAILURES), box.edges, target)
        small = np.abs(widening) < np.maximum(_HYSTERESIS * np.abs(box.edges - box.center), _MIN_MOVE)
        small &= (target != box.inner) & (target != box.outer)
        edges = np.where(small, box.edges, target)
        if sides.success_rate(edges) < sides.success_rate(target) - 0.02:
            edges = target
        self._region = training_region(model, box, edges)
        return Proposal(edges, {}, target != widest)

    def state(self) -> Any:
        return None

    def restore(self, state: Any) -> None:
        pass
