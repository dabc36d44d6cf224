"""The `adaptive` strategy: decisions and probes from a model that learns from every episode."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import OUTWARD, Box, Settings, Verdict
from adr.ranges.strategies.success_model import SuccessModel

_MIN_BATCH, _MAX_BATCH = 16, 64
_CONFIDENCE = 0.85
_NARROWING_CONFIDENCE = 0.97
"""Higher, since every side is a suspect in every failure, and some will look guilty by chance."""
_MIN_SUCCESSES = 2
"""At an edge, before it widens. The model alone would extrapolate past what has been tried."""
_FIRST_STEP, _MIN_STEP, _MAX_STEP = 0.03, 0.005, 0.15
_GROWTH, _SHRINKAGE = 2.5, 0.5
_CLOSE = 0.07
"""An edge is not moved by less than this share of its distance from the anchor."""
_UNTRIED_DOUBT = 0.25
_PROBE_SHARE = 0.2
"""Spread over all sides for ever, since the policy changes."""
_MAX_SEARCH_SHARE = 0.55
_SEARCH_RISK = 0.35
"""The expected −log of the fades at which a search episode is pinned.

Much less and it nearly always succeeds; much more and its failure has too many suspects.
"""


@dataclass
class _Sides:
    """Arrays are shaped (sides, parameters)."""

    step: Array
    direction: Array
    """1 after widening, −1 after narrowing, and 0 before either."""
    doubt: Array
    """The chance that the next verdict would be wrong, were it made now."""
    fade: Array
    """The share of the base rate that is left at the edge."""
    edge: Array
    trials: Array
    successes: Array
    """Of the episodes at `edge`."""


class Adaptive:
    """Judges each side by its own success: the rate at its edge if no other side interfered."""

    def __init__(self, box: Box, settings: Settings) -> None:
        self._widen_above = settings.widen_above
        self._narrow_below = settings.narrow_below
        self._model = SuccessModel(box.center)
        zeros = np.zeros(box.edges.shape)
        self._sides = _Sides(
            step=zeros + _FIRST_STEP,
            direction=zeros,
            doubt=zeros + 0.5,
            fade=zeros + 0.9,
            edge=box.edges,
            trials=zeros,
            successes=zeros,
        )
        self._waiting = np.empty((0, len(box.center) + 1))

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        doubt = np.where(box.inner != box.outer, self._sides.doubt, 0)
        search_share = min(_MAX_SEARCH_SHARE, 2 * doubt.max(initial=0))
        # The last share is whatever the others leave.
        searches, probes, plain = rng.multinomial(count, [search_share, _PROBE_SHARE, 0])
        parts = [
            self._search(box, doubt, searches, rng),
            box.probes(np.ones_like(doubt, dtype=bool), probes, rng),
            box.uniform(plain, rng),
        ]
        return rng.permutation(np.vstack(parts))

    def learn(self, box: Box, points: Array, success: Mask) -> list[Verdict]:
        self._waiting = np.vstack([self._waiting, np.column_stack([points, success])])
        if len(self._waiting) < _MIN_BATCH:
            return []
        points, success = self._waiting[:, :-1], self._waiting[:, -1] > 0
        self._waiting = self._waiting[:0]
        for first in range(0, len(points), _MAX_BATCH):
            batch = slice(first, first + _MAX_BATCH)
            self._model.update(points[batch], success[batch])
        sides, at_edge = self._sides, points[:, None] == box.edges
        same, sides.edge = sides.edge == box.edges, box.edges
        sides.trials = same * sides.trials + at_edge.sum(axis=0)
        sides.successes = same * sides.successes + at_edge[success].sum(axis=0)
        self._follow_center(box)
        return self._judge(box)

    def state(self) -> dict[str, Any]:
        return {
            "model": self._model.state(),
            "sides": {name: value.tolist() for name, value in vars(self._sides).items()},
            "waiting": self._waiting.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._model.restore(state["model"])
        self._sides = _Sides(**{name: np.array(value) for name, value in state["sides"].items()})
        self._waiting = np.reshape(state["waiting"], (-1, self._waiting.shape[1]))

    def _search(self, box: Box, doubt: Array, count: int, rng: np.random.Generator) -> Array:
        """Pin several doubtful sides at once, since one success then clears them all.

        The other parameters stay at their centers, so that a failure is not theirs.
        """
        risk = -np.log(self._sides.fade)
        chance = np.minimum(doubt * _SEARCH_RISK / max((doubt * risk).sum(), 1e-9), 0.5)
        coin = rng.random((count, len(box.center)))
        low, high = box.edges
        return np.where(coin < chance[0], low, np.where(coin > 1 - chance[1], high, box.center))

    def _follow_center(self, box: Box) -> None:
        """Move the anchor to a center that has travelled, unless the policy is failing there.

        In that case the old anchor is what shows which parameter is at fault.
        """
        halfway = (box.center + box.edges) / 2
        left_behind = (OUTWARD * (self._model.anchor - halfway) > 0).any(axis=0)
        if left_behind.any():
            weights, fades = self._model.at(box.center)
            works = (weights * (fades > self._widen_above)).sum(axis=-1).min(axis=0) > _CONFIDENCE
            nothing_works = not self._model.works(self._narrow_below)
            self._model.reanchor(left_behind & (works | nothing_works), box.center)

    def _judge(self, box: Box) -> list[Verdict]:
        """The sequential test: a side gets a verdict as soon as the posterior is sure of one."""
        sides = self._sides
        rate, chances = self._outlook(box.edges)
        sureness, direction = chances.max(axis=0), chances.argmax(axis=0) - 1
        free = box.edges != np.where(direction > 0, box.outer, box.inner)
        untried = (direction > 0) & free & (sides.successes < _MIN_SUCCESSES)
        sure = (sureness > np.where(direction < 0, _NARROWING_CONFIDENCE, _CONFIDENCE)) & ~untried
        edges = self._step(box, direction * sure, free)
        moving = (edges != box.edges) & free

        evidence = {
            (side, parameter): self._evidence((side, parameter), rate, sureness)
            for side, parameter in np.argwhere(moving).tolist()
        }
        verdicts = [
            Verdict(side, parameter, edge, evidence.get((side, parameter), ""))
            for (side, parameter), edge in zip(
                np.argwhere(sure).tolist(), edges[sure].tolist(), strict=True
            )
        ]

        if moving.any():
            rate, chances = self._outlook(np.where(moving, edges, box.edges))
        sides.fade = rate / self._model.base
        sides.doubt = np.maximum(1 - chances.max(axis=0), _UNTRIED_DOUBT * (moving | untried))
        return verdicts

    def _step(self, box: Box, direction: Array, free: Mask) -> Array:
        """Move toward the goal, by a step that grows while moves agree and shrinks as they flip."""
        sides = self._sides
        way = direction * OUTWARD * (self._goal(box) - box.edges)
        close = np.maximum(_CLOSE * np.abs(box.edges - self._model.anchor), _MIN_STEP / 5)
        if self._model.works(self._narrow_below):
            # At a cliff no place has a rate between the thresholds, and being close must do.
            direction = direction * (np.abs(way) >= close)
        agreement = direction * sides.direction * free
        factor = np.where(agreement > 0, _GROWTH, np.where(agreement < 0, _SHRINKAGE, 1))
        sides.step = np.clip(sides.step * factor, _MIN_STEP, _MAX_STEP)
        sides.direction = np.where((direction != 0) & free, direction, sides.direction)
        length = np.maximum(np.minimum(way, sides.step), close)
        edges: Array = box.edges + direction * OUTWARD * length
        return edges

    def _evidence(self, at: tuple[int, int], rate: Array, sureness: Array) -> str:
        wins, trials = self._sides.successes[at], self._sides.trials[at]
        return (
            f"its own success is about {rate[at]:.0%} ({min(sureness[at], 0.99):.0%} sure; "
            f"{wins:.0f} of {trials:.0f} at the edge succeeded)"
        )

    def _outlook(self, edges: Array) -> tuple[Array, Array]:
        """Return each side's own success, and the chances that it should narrow, stay or widen."""
        weights, fades = self._model.at(edges)
        base = self._model.base
        narrow, widen, fade = (
            np.einsum("spc,spc->sp", weights, each).astype(float)
            for each in (fades < self._narrow_below / base, fades > self._widen_above / base, fades)
        )
        return base * fade, np.array([narrow, 1 - narrow - widen, widen])

    def _goal(self, box: Box) -> Array:
        """Return where each side's own success most likely lies midway between the thresholds."""
        if not self._model.works(self._narrow_below):
            return np.tile(self._model.anchor, (2, 1))
        midway = (self._widen_above + self._narrow_below) / 2
        return self._model.reach(min(midway / self._model.base, 0.9))
