"""Widens and narrows the ranges: the strategy proposes edges, and the bounds limit them."""

import math

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.core.status import SIDES
from adr.ranges.bounds import RangeBounds
from adr.ranges.strategies.protocol import OUTWARD, Settings, clip_edges
from adr.ranges.strategies.registry import make_strategy


class EdgeUpdater:
    """The part of a curriculum that applies a strategy's verdicts to the edges."""

    def __init__(self, bounds: RangeBounds, settings: Settings) -> None:
        self._bounds = bounds
        self._strategy_name = settings.strategy
        self.strategy = make_strategy(bounds.box, settings)
        self.verdicts = np.full((2, *bounds.edges.shape), np.nan)
        """Where each edge was at its latest verdict, and where that proposed to put it."""

    @property
    def proposed_edges(self) -> Array:
        """The edges of the latest verdicts; NaN where there is none, or the edge has moved."""
        edges_then, proposed = self.verdicts
        return np.where(edges_then == self._bounds.box.edges, proposed, np.nan)

    def update(self, points: Array, success: Mask) -> list[str]:
        """Give episodes to the strategy, and return a line for each edge that then moves."""
        bounds, box = self._bounds, self._bounds.box
        proposed = np.full(box.edges.shape, np.nan)
        evidence = {}
        for side, parameter, edge, reason in self.strategy.learn(box, points, success):
            if not math.isfinite(edge):
                raise InputError(f"{self._strategy_name}: a verdict's edge is {edge}.")
            proposed[side, parameter] = edge
            evidence[side, parameter] = reason
        no_verdict = np.isnan(proposed)
        self.verdicts = np.where(no_verdict, self.verdicts, [box.edges, proposed])
        edges = np.where(no_verdict, box.edges, proposed)
        if (clip_edges(edges, box.inner, box.outer) == box.edges).all():
            return []

        before = bounds.edges
        bounds.move_edges(edges)
        causes = []
        for (side, parameter), reason in evidence.items():
            old, new = before[side, parameter], bounds.edges[side, parameter]
            if new != old:
                verb = "widened" if OUTWARD[side, 0] * (new - old) > 0 else "narrowed"
                name = bounds.space.names[parameter]
                cause = f"{verb} {name} {SIDES[side]} from {old:.4g} to {new:.4g}"
                causes.append(f"{cause}: {reason}" if reason else cause)
        return causes
