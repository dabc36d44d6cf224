"""Why each edge is where it is, and where the measured robot is more than the policy can handle."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.status import Reason
from adr.ranges.bounds import RangeBounds
from adr.ranges.strategies.protocol import OUTWARD


def conflicts(rule: RangeBounds, wishes: Array, center_fails: bool) -> Mask:
    """Return the sides that a measurement holds out where the policy fails.

    `wishes` are the edges of the strategy's latest verdicts, and NaN where it has none.
    """
    identified, measured = rule.belief.identified, rule.space.to_unit(rule.measured)
    blamed: Mask = identified & (OUTWARD * (wishes - measured) < 0)
    if not center_fails:
        return blamed
    # Every side then wants to narrow. The suspects are those that measurements have pushed out.
    start = np.where(rule.center == rule.belief.mean, rule.space.nominal, rule.center)
    pushed: Mask = identified & (OUTWARD * (rule.measured[::-1] - start) > 0)
    return blamed & pushed if (blamed & pushed).any() else pushed


def reasons(rule: RangeBounds, wishes: Array, center_fails: bool) -> list[list[Reason]]:
    """Return the first reason that holds for each side, by side and then by parameter."""
    box, identified = rule.box, rule.belief.identified
    outward = OUTWARD * (wishes - box.edges)
    at_limit = box.edges == np.array([[0], [1]])
    candidates: list[tuple[Reason, Mask | bool]] = [
        ("pinned", rule.pinned),
        ("frozen", rule.frozen),
        ("measurement", conflicts(rule, wishes, center_fails)),
        ("center", center_fails),
        ("limit", at_limit & ~(outward < 0)),
        ("measurement", identified & (outward > 0) & (box.edges == box.outer)),
        ("settled", (outward == 0) | ((outward < 0) & (box.edges == box.inner))),
    ]
    conditions = [np.broadcast_to(holds, box.edges.shape) for _, holds in candidates]
    chosen: list[list[Reason]] = np.select(
        conditions, [name for name, _ in candidates], "evidence"
    ).tolist()
    return chosen
