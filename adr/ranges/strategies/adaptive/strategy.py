"""Fits the success model as episodes arrive, and turns it into edges and draws."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import NamedArrays, nested, part_of
from adr.ranges.episodes import EDGE_TEST, LIMITS, OTHER, UNIFORM, Draws, Outcomes, roles_of
from adr.ranges.strategies.adaptive.calibration import Calibration
from adr.ranges.strategies.adaptive.draws import EdgeTests, draw_for_training, training_regions
from adr.ranges.strategies.adaptive.edges import SideHazards
from adr.ranges.strategies.adaptive.fitting import T, fit, initial_model
from adr.ranges.strategies.adaptive.proposal import EdgeDecision
from adr.ranges.strategies.adaptive.success_model import SuccessModel, Weights
from adr.ranges.strategies.protocol import (
    LIMIT_EDGES,
    Box,
    Proposal,
    Settings,
    clip_edges,
    uniform_between,
)
from adr.ranges.window import Window, episodes_since_change

# The shares of the draws. Training takes what they leave.
_UNIFORM_SHARE, _LIMITS_SHARE, _PROBE_SHARE = (
    T("UNIFORM", 0.22),
    T("LIMITS", 0.03),
    T("PROBE", 0.04),
)
_MAX_TEST_SHARE = T("TESTS", 0.55)
_DOUBT_FOR_ALL_TESTS = T("DOUBTS", 2)  # Summed over the sides
_EVALUATED_UNIFORM = T("UEVAL", 0.4)

_MIN_WINDOW, _MAX_WINDOW, _MAX_WINDOW_VALUES = int(T("MINWINDOW", 64)), 8192, 4_000_000
_MIN_BETWEEN_FITS, _FITS_PER_WINDOW = 16, 16
# The first fit knows nothing of how the ranges came about, so wide ones wait for more episodes.
_FIRST_FIT_PER_WIDTH, _MAX_FIRST_FIT = 40, 1024
# The work that fits may take, as values read: for each new episode, and for each fit.
_VALUES_PER_EPISODE, _VALUES_PER_FIT = 5000, 1_000_000
_MIN_PASSES, _MAX_PASSES = 4, int(T("PASSES", 30))


class Adaptive:
    """A strategy that publishes a box that succeeds, and trains where the policy is on the brink."""

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._model = initial_model(box)
        self._calibration = Calibration()
        capacity = np.clip(_MAX_WINDOW_VALUES // len(box.center), _MIN_WINDOW, _MAX_WINDOW)
        self._window = Window(len(box.center), int(capacity))
        guess = clip_edges(SideHazards(self._model, box).own_edges(0.5), box.inner, box.outer)
        self._tests = EdgeTests.plan(box, guess, self._window.episodes())
        self._training_regions = np.array([box.edges, box.outer])
        self._new_episodes = self._since_restart = 0
        first_fit = _MIN_BETWEEN_FITS + _FIRST_FIT_PER_WIDTH * np.ptp(box.edges, axis=0).sum()
        self._next_fit = int(min(first_fit, _MAX_FIRST_FIT))

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Draws:
        tests = replace(self._tests, doubt=self._tests.doubt * (box.inner != box.outer))
        test_share = _MAX_TEST_SHARE * min(tests.doubt.sum() / _DOUBT_FOR_ALL_TESTS, 1)
        # While all ranges are held or at their limits, no draw can leave them.
        is_unbound = (box.outer == LIMIT_EDGES).all() and (box.edges != LIMIT_EDGES).any()
        shares = [_UNIFORM_SHARE, _PROBE_SHARE, _LIMITS_SHARE * is_unbound, test_share, 0]
        uniform, probes, limits, tested, training = rng.multinomial(count, shares)
        evaluated = rng.random(uniform) < _EVALUATED_UNIFORM
        parts = [Draws.of(box.uniform(uniform, rng), UNIFORM, evaluated)]
        if probes:
            points = box.probes(box.edges[::-1] != box.edges, probes, rng)
            parts.append(Draws.of(points, roles_of(box.edges, points), True))
        if limits:
            parts.append(Draws.of(uniform_between(box.outer, limits, rng), LIMITS, True))
        if tested:
            parts.append(Draws.of(tests.draw(box, tested, rng), EDGE_TEST, False))
        if training and (box.inner == box.outer).all():
            parts.append(Draws.of(box.uniform(training, rng), UNIFORM, False))
        elif training:
            regions = clip_edges(self._training_regions, box.edges, box.outer)
            in_first = training if (regions[0] == regions[1]).all() else rng.binomial(training, 0.5)
            for region, size in zip(regions, (in_first, training - in_first), strict=True):
                if size:
                    points = draw_for_training(self._model, region, size, rng)
                    parts.append(Draws.of(points, OTHER, False))
        return Draws.concatenate(parts)[rng.permutation(count)]

    def learn(self, box: Box, outcomes: Outcomes) -> Proposal | None:
        self._window.add(outcomes)
        self._calibration = self._calibration.after(self._model, outcomes)
        self._new_episodes += len(outcomes)
        if self._new_episodes < self._next_fit:
            return None
        episodes = self._refit(box)
        decision = EdgeDecision(self._model, box, self._settings, episodes, self._calibration)
        self._tests = EdgeTests.plan(box, decision.own_edges, episodes)
        unsure = self._tests.doubt > 0
        if decision.fails_everywhere:
            self._tests = replace(self._tests, doubt=0 * self._tests.doubt)
        self._training_regions = training_regions(self._model, box, decision.edges)
        return decision.proposal(unsure)

    def state(self) -> None:
        """Return nothing. After a crash it starts again from the ranges, as after a rollback."""

    def restore(self, state: object) -> None:
        pass

    def arrays(self) -> NamedArrays:
        tests = {name: np.asarray(value) for name, value in vars(self._tests).items()}
        parts = nested(weights=vars(self._model.weights), window=self._window.arrays(), tests=tests)
        return parts | {
            "calibration": np.array(self._calibration),
            "anchor": self._model.anchor,
            "training_regions": self._training_regions,
            "counts": np.array([self._new_episodes, self._next_fit, self._since_restart]),
        }

    def restore_arrays(self, arrays: NamedArrays) -> None:
        self._model = SuccessModel(arrays["anchor"], Weights(**part_of(arrays, "weights")))
        self._window.restore_arrays(part_of(arrays, "window"))
        tests = part_of(arrays, "tests")
        self._tests = EdgeTests(tests["edges"], tests["doubt"], float(tests["size"]))
        self._calibration = Calibration(*arrays["calibration"].tolist())
        self._training_regions = arrays["training_regions"]
        self._new_episodes, self._next_fit, self._since_restart = arrays["counts"].tolist()

    def _refit(self, box: Box) -> Outcomes:
        """Fit the model to the episodes since the policy last changed, and return those."""
        episodes = self._window.episodes()
        budget = self._new_episodes * _VALUES_PER_EPISODE + _VALUES_PER_FIT
        passes = int(np.clip(budget / episodes.points.size, _MIN_PASSES, _MAX_PASSES))
        self._since_restart += self._new_episodes
        can_restart = self._since_restart * _VALUES_PER_EPISODE >= 10 * episodes.points.size
        restart = can_restart and self._since_restart >= max(len(episodes) / 2, 48)
        self._model = fit(self._model.anchored_at(box.center), episodes, passes, restart)
        current = self._current_episodes(episodes)
        # A poor fit looks like a change when the draws move, so it is ruled out first.
        if current < len(episodes) and can_restart and not restart:
            self._model, restart = fit(self._model, episodes, passes, restart=True), True
            current = self._current_episodes(episodes)
        self._since_restart *= not restart
        if current < len(episodes):
            self._window.keep_latest(current)
            self._calibration = self._calibration.faded(T("CALKEEP", 0.25))
            episodes = self._window.episodes()
            self._model = fit(self._model, episodes, passes, restart=False)
        affordable = (_MIN_PASSES + 1) * episodes.points.size // _VALUES_PER_EPISODE
        self._next_fit = max(_MIN_BETWEEN_FITS, len(episodes) // _FITS_PER_WINDOW, affordable)
        self._new_episodes = 0
        return episodes

    def _current_episodes(self, episodes: Outcomes) -> int:
        predicted = self._model.probability(episodes.points, episodes.explored)
        return max(episodes_since_change(episodes.success, predicted), _MIN_WINDOW)
