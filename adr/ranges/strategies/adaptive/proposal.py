"""Decides where the edges go: by the success model, but never far ahead of the episodes."""

import numpy as np

from adr.core.arrays import Array, Indices, Mask
from adr.ranges.episodes import Outcomes
from adr.ranges.strategies.adaptive.calibration import Calibration
from adr.ranges.strategies.adaptive.edges import SideHazards
from adr.ranges.strategies.adaptive.success_model import SuccessModel
from adr.ranges.strategies.protocol import (
    LIMIT_EDGES,
    OUTWARD,
    Box,
    Proposal,
    Settings,
    clip_edges,
    outermost,
)

_BEYOND_SUCCESS = 1.05  # How far past the farthest success an edge may widen, from the center
_MIN_FAILURES = 3  # Beyond where an edge narrows to, or a conflict begins
_MIN_RELATIVE_MOVE, _MIN_MOVE = 0.05, 0.001
_MAX_RATE_LOST_BY_WAITING = 0.02
# How far the box's success stays above `narrow_below`, in standard deviations of one outcome. A
# standard error of the measured rate is added.
_RATE_MARGIN = 0.1


class EdgeDecision:
    """The edges that follow from one fit of the model."""

    def __init__(
        self,
        model: SuccessModel,
        box: Box,
        settings: Settings,
        episodes: Outcomes,
        calibration: Calibration,
    ) -> None:
        self._box = box
        self._settings = settings
        self._episodes = episodes
        self._sides = SideHazards(model, box)
        midway = (settings.widen_above + settings.narrow_below) / 2
        self.own_edges = clip_edges(self._sides.own_edges(midway), box.inner, box.outer)

        self._calibration = calibration
        least = settings.narrow_below
        margin = (_RATE_MARGIN + (calibration.episodes + 25) ** -0.5) * (least * (1 - least)) ** 0.5
        self._best_success = max(model.best_success, calibration.true_rate(model.best_success))
        self.fails_everywhere = self._best_success < least
        self._widest = clip_edges(self.own_edges, box.inner, self._farthest_tried())
        if self.fails_everywhere:
            self._target = box.inner
        else:
            goal = min(least + margin, (1 + least) / 2)
            self._target = self._sides.shrunk(
                self._widest, calibration.modeled_rate(goal), calibration.modeled_rate(least)
            )
        self.edges = self._worthwhile(self._target)

    def proposal(self, unsure: Mask) -> Proposal:
        """Return the edges. Those that a bound holds say on which side of it they would be."""
        box, settings = self._box, self._settings
        edges = np.where(
            (self.edges == box.outer) & (box.outer != box.inner), LIMIT_EDGES, self.edges
        )
        failing = self._sides.own_edges(settings.narrow_below)
        must_cover = OUTWARD * (box.inner - failing) > 0
        if must_cover.any():
            must_cover &= self._failures_beyond(failing) >= _MIN_FAILURES
            edges = np.where(must_cover, failing, edges)
        joint = (self._target != self._widest) & (not self.fails_everywhere)
        own_success = self._sides.own_success(self.edges)
        rate = self._calibration.true_rate(self._sides.success_rate(self.edges))

        def evidence(side: int, parameter: int) -> str:
            if self.fails_everywhere:
                return f"success is only about {self._best_success:.0%} even at the center"
            own = f"its own success there is about {own_success[side, parameter]:.0%}"
            return f"{own}, and that of all ranges together {rate:.0%}"

        return Proposal(edges, evidence, unsure, joint)

    def _farthest_tried(self) -> Array:
        """Return how far each side may widen. The model alone would extrapolate."""
        box, points = self._box, self._episodes.points[self._episodes.success]
        reached = np.array([points.min(axis=0, initial=1), points.max(axis=0, initial=0)])
        return outermost(box.center + _BEYOND_SUCCESS * (reached - box.center), box.edges)

    def _worthwhile(self, target: Array) -> Array:
        """Leave out the moves that are slight, or that narrow without failures to show for it."""
        box = self._box
        widening = OUTWARD * (target - box.edges)
        unfounded = (widening < 0) & (self._failures_beyond(target) < _MIN_FAILURES)
        target = np.where(unfounded, box.edges, target)
        least_move = np.maximum(_MIN_RELATIVE_MOVE * np.abs(box.edges - box.center), _MIN_MOVE)
        slight = (np.abs(widening) < least_move) & (target != box.inner) & (target != box.outer)
        edges = np.where(slight, box.edges, target)
        lost = self._sides.success_rate(target) - self._sides.success_rate(edges)
        return target if lost > _MAX_RATE_LOST_BY_WAITING else edges

    def _failures_beyond(self, edges: Array) -> Indices:
        points = self._episodes.points[~self._episodes.success]
        low, high = edges.astype(np.float32)
        return np.array([(points <= low).sum(axis=0), (points >= high).sum(axis=0)])
