"""Widens and narrows the ranges: the strategy proposes edges, and the bounds limit them."""

import math

import numpy as np

from adr.core import plugins
from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.core.status import SIDES, Reason
from adr.ranges.bounds import RangeBounds
from adr.ranges.strategies import STRATEGIES
from adr.ranges.strategies.protocol import OUTWARD, Settings, Strategy, clip_edges


class EdgeUpdater:
    """The part of a curriculum that moves the edges by a strategy's verdicts, and says why."""

    def __init__(self, bounds: RangeBounds, settings: Settings) -> None:
        self._bounds = bounds
        self._strategy_name = settings.strategy
        class_name = STRATEGIES.get(settings.strategy, settings.strategy)
        self.strategy: Strategy = plugins.build(class_name, Strategy, bounds.box, settings)
        self.verdicts = np.full((2, *bounds.edges.shape), np.nan)
        """Where each edge was at its latest verdict, and where that proposed to put it."""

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

    def conflicts(self, fails_at_center: bool) -> Mask:
        """Return the sides that must cover a measurement although the policy fails there."""
        bounds = self._bounds
        estimate, measured = bounds.estimate, bounds.measured_interval
        margin = OUTWARD * (self._proposed_edges - bounds.space.to_unit(measured))
        failing: Mask = estimate.identified & (margin < 0)
        if not fails_at_center:
            return failing
        # Every side then wants to narrow. The likely causes are those that measurements pushed out.
        origin = np.where(bounds.center == estimate.mean, bounds.space.nominal, bounds.center)
        pushed: Mask = estimate.identified & (OUTWARD * (measured[::-1] - origin) > 0)
        return failing & pushed if (failing & pushed).any() else pushed

    def reasons(self, fails_at_center: bool) -> list[list[Reason]]:
        """Return the first reason that holds for each edge, by side and then by parameter."""
        bounds, box = self._bounds, self._bounds.box
        widening = OUTWARD * (self._proposed_edges - box.edges)
        at_limit = box.edges == np.array([[0], [1]])
        candidates: list[tuple[Reason, Mask | bool]] = [
            ("pinned", bounds.pinned),
            ("frozen", bounds.frozen),
            ("measurement", self.conflicts(fails_at_center)),
            ("center", fails_at_center),
            ("limit", at_limit & ~(widening < 0)),
            ("measurement", bounds.estimate.identified & (widening > 0) & (box.edges == box.outer)),
            ("settled", (widening == 0) | ((widening < 0) & (box.edges == box.inner))),
        ]
        names = [name for name, _ in candidates]
        conditions = [np.broadcast_to(holds, box.edges.shape) for _, holds in candidates]
        reasons: list[list[Reason]] = np.select(conditions, names, "evidence").tolist()
        return reasons

    @property
    def _proposed_edges(self) -> Array:
        """The edges of the latest verdicts; NaN where there is none, or the edge has moved."""
        edges_then, proposed = self.verdicts
        return np.where(edges_then == self._bounds.box.edges, proposed, np.nan)
