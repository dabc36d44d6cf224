"""Reads edges off the success model: each side's own, and a box that succeeds as a whole."""

from functools import cache

import numpy as np
from scipy.special import expit

from adr.core.arrays import Array
from adr.ranges.strategies.adaptive.success_model import SuccessModel, softplus
from adr.ranges.strategies.protocol import LIMIT_EDGES, Box, clip_edges

_PLACES = np.r_[0, np.geomspace(0.002, 1, 47)]  # Along a side, as shares of the way to its limit
_SAMPLE_VALUES, _MIN_SAMPLES, _MAX_SAMPLES = 32_768, 64, 1024
_HARMLESS, _HOPELESS = 0.005, 5.0  # The hazards between which a side's edge is looked for
_BISECTIONS = 8
_WHEN_OUT_OF_REACH = 0.85  # The share of the best rate to aim for, if even that is too low


class SideHazards:
    """What each side adds to the hazard, from the center, which is the anchor, to its limit."""

    def __init__(self, model: SuccessModel, box: Box) -> None:
        self._model = model
        self._box = box
        self._offsets = (LIMIT_EDGES - box.center)[..., None] * _PLACES
        self._walls = softplus(model.wall_logits(self._offsets))
        self._joint_changes = model.joint_changes(self._offsets)
        self._quantiles = _latin_hypercube(len(box.center))

    def own_edges(self, factor: float) -> Array:
        """Return where each side alone cuts success to this factor, with the others centered."""
        return self._crossing(self._own_hazards(self._offsets), -np.log(factor))

    def own_success(self, edges: Array) -> Array:
        """Return the success at each edge, with the other parameters at their centers."""
        hazards = self._own_hazards((edges - self._box.center)[..., None])[..., 0]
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
        rough = self._bisect(self._hazards_within(widest), widest, goal, least)
        # The blame depends on the box, so it is worked out again near the answer.
        return self._bisect(self._hazards_within(rough), widest, goal, least)

    def _own_hazards(self, offsets: Array) -> Array:
        model = self._model
        bias = model.weights.bias[0, :, None, None, None]
        joint = softplus(bias + model.joint_changes(offsets)) - softplus(bias)
        hazards: Array = softplus(model.wall_logits(offsets)) + joint.sum(axis=0)
        return hazards

    def _bisect(self, hazards: Array, widest: Array, goal: float, least: float) -> Array:
        def edges_at(level: float) -> Array:
            return clip_edges(self._crossing(hazards, level), self._box.inner, widest)

        low, high = _HARMLESS, _HOPELESS
        best = self.success_rate(edges_at(low))
        goal = min(goal, (best + least) / 2 if best > least else _WHEN_OUT_OF_REACH * best)
        for _ in range(_BISECTIONS):
            middle = (low * high) ** 0.5
            enough = self.success_rate(edges_at(middle)) >= goal
            low, high = (middle, high) if enough else (low, middle)
        return edges_at(low)

    def _hazards_within(self, edges: Array) -> Array:
        """Return what each side adds while the others are uniform in a box, to first order."""
        model, samples = self._model, self._samples(edges)
        logits = model.logits(model.offsets(samples), np.zeros(len(samples), bool))
        weights = model.probability(samples) + 1e-30
        sensitivity = np.average(expit(logits.joint), axis=1, weights=weights)
        joint: Array = np.einsum("k,kspg->spg", sensitivity, self._joint_changes)
        return self._walls - self._walls[..., :1] + joint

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
