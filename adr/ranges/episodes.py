"""Batches of episodes as the curriculum sees them: where each was drawn, why, and how it went."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from adr.core.arrays import Array, Indices, Mask

# An episode's role is the reason for its draw. A probe, which is a uniform draw with one
# parameter moved to an edge, has the role `side × parameters + parameter`.
UNIFORM = -1  # from the ranges
CENTER = -2
OTHER = -3  # for training
LIMITS = -4  # uniform over the whole limits
EDGE_TEST = -5  # some parameters where their edge may be, and the others at the center
ROBOT = -6  # for training, on a robot like those that were measured

_ROUNDING = 1e-9  # In a range no wider than this, a uniform draw is at an edge too.


@dataclass(frozen=True)
class Rows:
    """Arrays with a row for each episode, which are selected and joined together."""

    points: Array  # In unit coordinates, shaped (episodes, parameters)
    roles: Indices

    def __len__(self) -> int:
        return len(self.roles)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        columns = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Draws(Rows):
    """Episodes to run."""

    evaluation: Mask  # It should run without exploration noise.

    @classmethod
    def of(cls, points: Array, role: int | Indices, evaluation: Mask | bool) -> Self:
        count = len(points)
        return cls(points, np.full(count, role), np.full(count, evaluation))


@dataclass(frozen=True)
class Outcomes(Rows):
    """Episodes that have ended."""

    ids: Indices
    success: Mask
    returns: Array  # NaN where a result gave none
    explored: Mask  # It ran with exploration noise, so it is not the exported policy's.

    @classmethod
    def none(cls, parameters: int) -> Self:
        points, integers, flags = np.empty((0, parameters)), np.empty(0, np.intp), np.empty(0, bool)
        return cls(points, integers, integers, flags, np.empty(0), flags)


def roles_of(edges: Array, points: Array) -> Indices:
    """Tell the probes among points that were drawn uniformly, and perhaps moved to an edge."""
    at_edge = (points[:, None] == edges) & (edges[1] - edges[0] > _ROUNDING)
    at_edge = at_edge.reshape(len(points), edges.size)
    roles: Indices = np.where(at_edge, np.arange(edges.size), UNIFORM).max(axis=1, initial=UNIFORM)
    return roles
