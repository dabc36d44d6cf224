"""Reads edges off the success model: each side's own, and a box that succeeds as a whole."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import logit

from adr.core.arrays import Array
from adr.ranges.strategies.adaptive.success_model import SuccessModel, softplus
from adr.ranges.strategies.protocol import LIMIT_EDGES, Box, clip_edges

_PLACES = np.r_[0, np.geomspace(0.002, 1, 47)]  # Along a side, as shares of the way to its limit
_SAMPLE_VALUES, _MIN_SAMPLES, _MAX_SAMPLES = 32_768, 128, 1024
_HARMLESS, _HOPELESS = 0.005, 5000.0  # The hazards between which a side's edge is looked for
_BISECTIONS = 10
_WHEN_OUT_OF_REACH = 0.85  # The share of the best rate to aim for, if even that is too low


class SideHazards:
    """What each side adds to the hazard, from the center, which is the anchor, to its limit."""

    def __init__(self, model: SuccessModel, box: Box) -> None:
        self._model = model
        self._box = box
        self._offsets = (LIMIT_EDGES - box.center)[..., None] * _PLACES
        self._own_hazards = self._hazards_at(self._offsets, model.weights.bias[0])
        self._quantiles = _latin_hypercube(len(box.center))

    def own_edges(self, factor: float) -> Array:
        """Return where each side alone cuts success to this factor, with the others centered."""
        return self._crossing(self._own_hazards, -np.log(factor))

    def own_success(self, edges: Array) -> Array:
        """Return the success at each edge, with the other parameters at their centers."""
        offsets = (edges - self._box.center)[..., None]
        hazards = self._hazards_at(offsets, self._model.weights.bias[0])[..., 0]
        return self._model.best_success * np.exp(-hazards)

    def success_rate(self, edges: Array) -> float:
        """Return the model's success on uniform draws between these edges."""
        return float(self._model.probability(self._samples(edges)).mean())

    def shrunk(self, widest: Array, goal: float, least: float) -> Array:
        """Return the largest box within `widest` whose uniform draws succeed at the `goal`.

        In that box, every side that had to give way adds the same hazard at its edge. So those
        that are most to blame move most, and harmless ones stay. Where the policy cannot do so
        well in any box, the goal drops toward the `least` acceptable rate.
        """
        if self.success_rate(widest) >= goal:
            return widest
        # The blame depends on the box, so it is worked out in one of about the right size.
        hazards = self._hazards_within(self._scaled_down(widest, goal))

        def edges_at(share: float) -> Array:
            level = _HARMLESS * (_HOPELESS / _HARMLESS) ** share
            return clip_edges(self._crossing(hazards, level), self._box.inner, widest)

        best = max(self.success_rate(edges_at(0)), self.success_rate(self._box.inner))
        goal = min(goal, (best + least) / 2 if best > least else _WHEN_OUT_OF_REACH * best)
        return self._scaled_down(self._widest_of(edges_at, goal), goal)

    def _scaled_down(self, edges: Array, goal: float) -> Array:
        """Shrink all sides alike, if that is needed to reach the goal and does reach it."""
        inner = self._box.inner
        if self.success_rate(edges) >= goal or self.success_rate(inner) < goal:
            return edges
        return self._widest_of(lambda share: inner + share * (edges - inner), goal)

    def _widest_of(self, edges_at: Callable[[float], Array], goal: float) -> Array:
        """Bisect among boxes that grow with a share from 0 to 1."""
        low, high = 0.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            enough = self.success_rate(edges_at(middle)) >= goal
            low, high = (middle, high) if enough else (low, middle)
        return edges_at(low)

    def _hazards_at(self, offsets: Array, joint_logits: Array) -> Array:
        """Return each side's own hazards, plus what it adds to joint causes at these logits."""
        before = joint_logits[:, None, None, None]
        joint = softplus(before + self._model.joint_changes(offsets)) - softplus(before)
        grades = self._model.weights.grade[..., None] * np.abs(offsets)
        hazards: Array = softplus(self._model.wall_logits(offsets)) + grades + joint.sum(axis=0)
        return hazards

    def _hazards_within(self, edges: Array) -> Array:
        """Return about what each side adds while the others are uniform in a box."""
        model, samples = self._model, self._samples(edges)
        success, joint_failures = model.predictions(samples)
        failing = np.average(joint_failures, axis=1, weights=success + 1e-30)
        hazards = self._hazards_at(self._offsets, logit(np.clip(failing, 1e-9, 0.9)))
        added: Array = hazards - hazards[..., :1]
        return added

    def _samples(self, edges: Array) -> Array:
        samples: Array = edges[0] + (edges[1] - edges[0]) * self._quantiles
        return samples

    def _crossing(self, hazards: Array, level: float) -> Array:
        """Return where each side's hazard first passes the level, or else its limit."""
        beyond = hazards > level
        after = beyond.argmax(axis=-1)
        around = np.stack([np.maximum(after - 1, 0), after], axis=-1)
        near, far = np.moveaxis(np.take_along_axis(self._offsets, around, axis=-1), -1, 0)
        less, more = np.moveaxis(np.take_along_axis(hazards, around, axis=-1), -1, 0)
        share = np.clip((level - less) / np.maximum(more - less, 1e-12), 0, 1)
        places = self._box.center + near + share * (far - near)
        return np.where(beyond.any(axis=-1), places, LIMIT_EDGES)


@cache
def _latin_hypercube(parameters: int) -> Array:
    """Return points that fill the unit cube. They are always the same, so they add no jitter."""
    count = int(np.clip(_SAMPLE_VALUES // parameters, _MIN_SAMPLES, _MAX_SAMPLES))
    strata = np.tile((np.arange(count) + 0.5) / count, (parameters, 1))
    return np.random.default_rng(0).permuted(strata, axis=1).T
