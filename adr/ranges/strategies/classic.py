"""The `fixed` and `classic` strategies."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import OUTWARD, Box, Settings, Verdict

_PROBE_SHARE = 0.5
_REMEMBERED_EDGES = 8


class Fixed:
    """Draws evenly, and never moves an edge."""

    def __init__(self, box: Box, settings: Settings) -> None:
        pass

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        return box.uniform(count, rng)

    def learn(self, box: Box, points: Array, success: Mask) -> Iterator[Verdict]:
        for (side, parameter), edge in np.ndenumerate(box.edges):
            yield Verdict(side, parameter, float(edge))

    def state(self) -> None:
        return None

    def restore(self, state: None) -> None:
        pass


class Classic:
    """Automatic domain randomization as OpenAI used it for Rubik's cube.

    Half of the episodes pin one side of one parameter. When that side's buffer is full, its mean
    moves the edge by a fixed step or leaves it, and the buffer is emptied. As in the original, a
    probe still counts if the edge has moved since it was drawn.
    """

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._recent_edges = np.repeat(box.edges[None], _REMEMBERED_EDGES, axis=0)
        self._buffers: list[list[list[bool]]] = [[[] for _ in side] for side in box.edges]

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        is_probe = rng.random((count, 1)) < _PROBE_SHARE
        return np.where(
            is_probe, box.probes(box.inner != box.outer, count, rng), box.uniform(count, rng)
        )

    def learn(self, box: Box, points: Array, success: Mask) -> Iterator[Verdict]:
        moved = box.edges != self._recent_edges[0]
        shifted = np.concatenate([box.edges[None], self._recent_edges[:-1]])
        self._recent_edges = np.where(moved, shifted, self._recent_edges)
        # An edge that has left the center behind must not claim the episodes at the center.
        earlier = (points[:, None, None] == self._recent_edges).any(axis=1) & (
            points != box.center
        )[:, None]
        probed = earlier | (points[:, None] == box.edges)
        settings, edges = self._settings, box.edges.copy()
        for episode, side, parameter in np.argwhere(probed).tolist():
            buffer = self._buffers[side][parameter]
            buffer.append(bool(success[episode]))
            if len(buffer) >= settings.buffer:
                rate = sum(buffer) / len(buffer)
                direction = (rate >= settings.widen_above) - (rate <= settings.narrow_below)
                edges[side, parameter] += OUTWARD[side, 0] * direction * settings.step
                evidence = f"{sum(buffer)} of {len(buffer)} episodes at the edge succeeded"
                buffer.clear()
                yield Verdict(side, parameter, edges[side, parameter], evidence)

    def state(self) -> dict[str, Any]:
        return {"recent_edges": self._recent_edges.tolist(), "buffers": self._buffers}

    def restore(self, state: dict[str, Any]) -> None:
        self._recent_edges = np.array(state["recent_edges"])
        self._buffers = state["buffers"]
