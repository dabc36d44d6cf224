"""Why each edge is where it is, and where the measured robot is more than the policy can handle.

`proposed` holds the edges of the strategy's latest verdicts, and NaN where it has none.
"""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.status import Reason
from adr.ranges.bounds import RangeBounds
from adr.ranges.strategies.protocol import OUTWARD


def find_conflicts(bounds: RangeBounds, proposed: Array, fails_at_center: bool) -> Mask:
    """Return the sides that must cover a measurement although the policy fails there."""
    estimate, measured = bounds.estimate, bounds.measured_interval
    margin = OUTWARD * (proposed - bounds.space.to_unit(measured))
    failing: Mask = estimate.identified & (margin < 0)
    if not fails_at_center:
        return failing
    # Every side then wants to narrow. The likely causes are those that measurements pushed out.
    origin = np.where(bounds.center == estimate.mean, bounds.space.nominal, bounds.center)
    pushed: Mask = estimate.identified & (OUTWARD * (measured[::-1] - origin) > 0)
    return failing & pushed if (failing & pushed).any() else pushed


def edge_reasons(bounds: RangeBounds, proposed: Array, fails_at_center: bool) -> list[list[Reason]]:
    """Return the first reason that holds for each edge, by side and then by parameter."""
    box = bounds.box
    widening = OUTWARD * (proposed - box.edges)
    at_limit = box.edges == np.array([[0], [1]])
    candidates: list[tuple[Reason, Mask | bool]] = [
        ("pinned", bounds.pinned),
        ("frozen", bounds.frozen),
        ("measurement", find_conflicts(bounds, proposed, fails_at_center)),
        ("center", fails_at_center),
        ("limit", at_limit & ~(widening < 0)),
        ("measurement", bounds.estimate.identified & (widening > 0) & (box.edges == box.outer)),
        ("settled", (widening == 0) | ((widening < 0) & (box.edges == box.inner))),
    ]
    names = [name for name, _ in candidates]
    conditions = [np.broadcast_to(holds, box.edges.shape) for _, holds in candidates]
    reasons: list[list[Reason]] = np.select(conditions, names, "evidence").tolist()
    return reasons
