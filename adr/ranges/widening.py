"""Widens and narrows the ranges: the strategy proposes edges, and the bounds limit them."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.status import SIDES, Reason
from adr.ranges.bounds import RangeBounds
from adr.ranges.strategies.protocol import LIMIT_EDGES, OUTWARD, Proposal, clip_edges

_MAX_CAUSES = 64  # The lines of one version


class EdgeUpdater:
    """The part of a curriculum that moves the edges by a strategy's verdicts, and says why."""

    def __init__(self, bounds: RangeBounds) -> None:
        self._bounds = bounds
        self.verdicts = np.full((4, *bounds.edges.shape), np.nan)
        """Each edge at its latest verdict, and that proposal's `edges`, `unsure` and `joint`."""

    def update(self, proposal: Proposal) -> list[str]:
        """Follow a proposal, and return a line for each edge that then moves."""
        bounds, box = self._bounds, self._bounds.box
        no_verdict = np.isnan(proposal.edges)
        verdicts = np.broadcast_arrays(box.edges, proposal.edges, proposal.unsure, proposal.joint)
        self.verdicts = np.where(no_verdict, self.verdicts, verdicts)
        edges = np.where(no_verdict, box.edges, proposal.edges)
        if (clip_edges(edges, box.inner, box.outer) == box.edges).all():
            return []

        before = bounds.edges
        bounds.move_edges(edges)
        moved = np.argwhere(bounds.edges != before).tolist()
        causes = []
        for side, parameter in moved[:_MAX_CAUSES]:
            old, new = before[side, parameter], bounds.edges[side, parameter]
            verb = "widened" if OUTWARD[side, 0] * (new - old) > 0 else "narrowed"
            name = bounds.space.names[parameter]
            cause = f"{verb} {name} {SIDES[side]} from {old:.4g} to {new:.4g}"
            evidence = proposal.evidence(side, parameter)
            causes.append(f"{cause}: {evidence}" if evidence else cause)
        if more := moved[_MAX_CAUSES:]:
            causes.append(f"and moved {len(more)} more edges")
        return causes

    def conflicts(self, fails_at_center: bool) -> Mask:
        """Return the sides that must cover a measurement although the policy fails there."""
        bounds = self._bounds
        estimate, measured = bounds.estimate, bounds.measured_interval
        margin = OUTWARD * (self._proposed_edges - bounds.space.to_unit(measured))
        failing: Mask = estimate.has_interval & (margin < 0)
        if not fails_at_center:
            return failing
        # Every side then wants to narrow. The likely causes are those that measurements pushed out.
        origin = np.where(bounds.center == estimate.mean, bounds.space.nominal, bounds.center)
        pushed: Mask = estimate.has_interval & (OUTWARD * (measured[::-1] - origin) > 0)
        return failing & pushed if (failing & pushed).any() else pushed

    def reasons(self, fails_at_center: bool) -> list[list[Reason]]:
        """Return the first reason that holds for each edge, by side and then by parameter."""
        bounds, box = self._bounds, self._bounds.box
        widening = OUTWARD * (self._proposed_edges - box.edges)
        at_limit = box.edges == LIMIT_EDGES
        unsure, joint = self.verdicts[2:] == 1
        candidates: list[tuple[Reason, Mask | bool]] = [
            ("pinned", bounds.pinned),
            ("frozen", bounds.frozen),
            ("measurement", self.conflicts(fails_at_center)),
            ("center", fails_at_center),
            ("limit", at_limit & ~(widening < 0)),
            (
                "measurement",
                bounds.estimate.has_interval & (widening > 0) & (box.edges == box.outer),
            ),
            ("joint", joint),
            ("evidence", unsure),
            ("settled", (widening == 0) | ((widening < 0) & (box.edges == box.inner))),
        ]
        names = [name for name, _ in candidates]
        conditions = [np.broadcast_to(holds, box.edges.shape) for _, holds in candidates]
        reasons: list[list[Reason]] = np.select(conditions, names, "evidence").tolist()
        return reasons

    @property
    def _proposed_edges(self) -> Array:
        """The edges of the latest verdicts; NaN where there is none, or the edge has moved."""
        edges_then, proposed = self.verdicts[:2]
        return np.where(edges_then == self._bounds.box.edges, proposed, np.nan)
