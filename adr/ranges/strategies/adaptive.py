"""The `adaptive` strategy: sequential tests on a success model that learns from every episode."""

from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import OUTWARD, Box, Settings, Verdict
from adr.ranges.strategies.success_model import SuccessModel

_MIN_BATCH, _MAX_BATCH = 16, 64
_CONFIDENCE = 0.85
_NARROWING_CONFIDENCE = 0.97  # Higher, since some sides will seem to cause failures by chance.
_MIN_SUCCESSES = 2  # At an edge, before it widens. The model alone would extrapolate.
_FIRST_STEP, _MIN_STEP, _MAX_STEP = 0.03, 0.005, 0.15
_STEP_GROWTH, _STEP_SHRINKAGE = 2.5, 0.5
_TOLERANCE = 0.07  # An edge is not moved by less than this share of its distance from the anchor.
_UNTRIED_UNCERTAINTY = 0.25
_PROBE_SHARE = 0.2  # Boundary samples cover all sides for ever, since the policy changes.
_MAX_GROUP_TEST_SHARE = 0.55
# The expected −log of the product of the success factors at a group test's edges. Much less and it
# nearly always succeeds; much more and its failure has too many possible causes.
_GROUP_TEST_RISK = 0.35
_STORED_AS = {"uncertainty": "doubt", "success_factor": "fade"}
"""The attributes of `_Sides` that a run stores under another key than their name."""


class _Sides:
    """The state of each side's sequential test, in arrays shaped (sides, parameters)."""

    def __init__(self, edges: Array) -> None:
        zeros: Array = np.zeros(edges.shape)
        self.step = zeros + _FIRST_STEP
        self.direction = zeros  # 1 after widening, −1 after narrowing, and 0 before either.
        self.uncertainty = zeros + 0.5  # The probability that a verdict made now would be wrong.
        self.success_factor = zeros + 0.9  # The share of the base rate that is left at the edge.
        self.edge = edges  # Where `trials` and `successes` were counted.
        self.trials = self.successes = zeros


class Adaptive:
    """A strategy that moves each edge by its *own success*: the rate without the other edges."""

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._model = SuccessModel(box.center)
        self._sides = _Sides(box.edges)
        self._buffer = np.empty((0, len(box.center) + 1))

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        uncertainty = np.where(box.inner != box.outer, self._sides.uncertainty, 0)
        group_test_share = min(_MAX_GROUP_TEST_SHARE, 2 * uncertainty.max(initial=0))
        # The last share is whatever the others leave.
        group_tests, probes, uniform = rng.multinomial(count, [group_test_share, _PROBE_SHARE, 0])
        parts = [
            self._draw_group_tests(box, uncertainty, group_tests, rng),
            box.probes(np.ones_like(uncertainty, dtype=bool), probes, rng),
            box.uniform(uniform, rng),
        ]
        return rng.permutation(np.vstack(parts))

    def learn(self, box: Box, points: Array, success: Mask) -> list[Verdict]:
        self._buffer = np.vstack([self._buffer, np.column_stack([points, success])])
        if len(self._buffer) < _MIN_BATCH:
            return []
        points, success = self._buffer[:, :-1], self._buffer[:, -1] > 0
        self._buffer = self._buffer[:0]
        for first in range(0, len(points), _MAX_BATCH):
            batch = slice(first, first + _MAX_BATCH)
            self._model.update(points[batch], success[batch])
        sides = self._sides
        at_edge = points[:, None] == box.edges
        unmoved = sides.edge == box.edges
        sides.edge = box.edges
        sides.trials = unmoved * sides.trials + at_edge.sum(axis=0)
        sides.successes = unmoved * sides.successes + at_edge[success].sum(axis=0)
        self._update_anchor(box)
        return self._decide(box)

    def state(self) -> dict[str, Any]:
        sides = {
            _STORED_AS.get(name, name): array.tolist() for name, array in vars(self._sides).items()
        }
        return {"model": self._model.state(), "sides": sides, "waiting": self._buffer.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        self._model.restore(state["model"])
        for name in vars(self._sides):
            setattr(self._sides, name, np.array(state["sides"][_STORED_AS.get(name, name)]))
        self._buffer = np.reshape(state["waiting"], (-1, self._buffer.shape[1]))

    def _draw_group_tests(
        self, box: Box, uncertainty: Array, count: int, rng: np.random.Generator
    ) -> Array:
        """Draw points at several uncertain edges at once, since one success then clears them all.

        The other parameters stay at their centers, so that a failure is not theirs.
        """
        total_risk = (uncertainty * -np.log(self._sides.success_factor)).sum()
        p_low, p_high = np.minimum(uncertainty * _GROUP_TEST_RISK / max(total_risk, 1e-9), 0.5)
        selector = rng.random((count, len(box.center)))
        low, high = box.edges
        points = np.where(selector > 1 - p_high, high, box.center)
        return np.where(selector < p_low, low, points)

    def _update_anchor(self, box: Box) -> None:
        """Move the anchor to a center that has moved away, unless the policy is failing there.

        In that case the old anchor is what shows which parameter is at fault.
        """
        halfway = (box.center + box.edges) / 2
        left_behind = (OUTWARD * (self._model.anchor - halfway) > 0).any(axis=0)
        if left_behind.any():
            weights, factors = self._model.posterior_at(box.center)
            p_succeeds = (weights * (factors > self._settings.widen_above)).sum(axis=-1).min(axis=0)
            may_move = (p_succeeds > _CONFIDENCE) | (not self._succeeds_at_anchor())
            self._model.move_anchor(left_behind & may_move, box.center)

    def _succeeds_at_anchor(self) -> bool:
        return self._model.base_rate > self._settings.narrow_below

    def _decide(self, box: Box) -> list[Verdict]:
        """Give each side a verdict as soon as the posterior is sure of one."""
        sides = self._sides
        own_success, probabilities = self._predict(box.edges)
        confidence = probabilities.max(axis=0)
        direction = probabilities.argmax(axis=0) - 1
        movable = box.edges != np.where(direction > 0, box.outer, box.inner)
        untried = (direction > 0) & movable & (sides.successes < _MIN_SUCCESSES)
        required = np.where(direction < 0, _NARROWING_CONFIDENCE, _CONFIDENCE)
        decided = (confidence > required) & ~untried
        edges = self._step_edges(box, direction * decided, movable)
        moving = (edges != box.edges) & movable

        verdicts = []
        for side, parameter in np.argwhere(decided).tolist():
            at = side, parameter
            evidence = self._evidence(at, own_success[at], confidence[at]) if moving[at] else ""
            verdicts.append(Verdict(side, parameter, edges.item(at), evidence))

        if moving.any():
            own_success, probabilities = self._predict(np.where(moving, edges, box.edges))
        sides.success_factor = own_success / self._model.base_rate
        min_uncertainty = _UNTRIED_UNCERTAINTY * (moving | untried)
        sides.uncertainty = np.maximum(1 - probabilities.max(axis=0), min_uncertainty)
        return verdicts

    def _step_edges(self, box: Box, direction: Array, movable: Mask) -> Array:
        """Step toward the targets. A step grows while moves agree, and shrinks as they flip."""
        sides = self._sides
        distance = direction * OUTWARD * (self._target_edges() - box.edges)
        tolerance = np.maximum(_TOLERANCE * np.abs(box.edges - self._model.anchor), _MIN_STEP / 5)
        if self._succeeds_at_anchor():
            # At a cliff no place has a rate between the thresholds, and being close must do.
            direction = direction * (np.abs(distance) >= tolerance)
        agreement = direction * sides.direction * movable
        growth = np.where(agreement > 0, _STEP_GROWTH, 1)
        growth[agreement < 0] = _STEP_SHRINKAGE
        sides.step = np.clip(sides.step * growth, _MIN_STEP, _MAX_STEP)
        sides.direction = np.where((direction != 0) & movable, direction, sides.direction)
        length = np.maximum(np.minimum(distance, sides.step), tolerance)
        edges: Array = box.edges + direction * OUTWARD * length
        return edges

    def _evidence(self, at: tuple[int, int], own_success: float, confidence: float) -> str:
        successes, trials = self._sides.successes[at], self._sides.trials[at]
        return (
            f"its own success is about {own_success:.0%} ({min(confidence, 0.99):.0%} sure; "
            f"{successes:.0f} of {trials:.0f} at the edge succeeded)"
        )

    def _predict(self, edges: Array) -> tuple[Array, Array]:
        """Return each side's own success, and how probably it should narrow, stay and widen."""
        weights, factors = self._model.posterior_at(edges)
        base_rate = self._model.base_rate

        def expectation(by_curve: Array | Mask) -> Array:
            mean: Array = np.einsum("spc,spc->sp", weights, by_curve).astype(float)
            return mean

        narrow = expectation(factors < self._settings.narrow_below / base_rate)
        widen = expectation(factors > self._settings.widen_above / base_rate)
        return base_rate * expectation(factors), np.array([narrow, 1 - narrow - widen, widen])

    def _target_edges(self) -> Array:
        """Return where each side's own success most likely lies midway between the thresholds."""
        if not self._succeeds_at_anchor():
            return np.tile(self._model.anchor, (2, 1))
        midway = (self._settings.widen_above + self._settings.narrow_below) / 2
        return self._model.median_crossing(min(midway / self._model.base_rate, 0.9))
