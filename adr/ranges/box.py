"""The ranges as a strategy sees them, in unit coordinates."""

from dataclasses import dataclass

import numpy as np

from adr.arrays import Array

SIDES = ("low", "high")
OUTWARD = np.array([[-1.0], [1.0]])
"""The direction in which each side widens."""


@dataclass(frozen=True)
class Box:
    """Arrays are shaped (sides, parameters), the low side first."""

    edges: Array
    inner: Array
    """No edge narrows past this: the center, and whatever was measured."""
    outer: Array
    """No edge widens past this: the limit, or `max_margin` beyond what was measured."""


@dataclass(frozen=True)
class Move:
    """A strategy's wish to put one edge elsewhere, with its reason."""

    side: int
    parameter: int
    edge: float
    evidence: str
