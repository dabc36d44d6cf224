"""The `classic` strategy: automatic domain randomization as OpenAI used it for Rubik's cube."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import OUTWARD, Box, Settings, Verdict

_PROBE_SHARE = 0.5
_REMEMBERED_EDGES = 8


class Classic:
    """A strategy of boundary sampling, with a performance buffer for each side.

    Half of the episodes are probes, with one parameter at an edge. When that side's buffer is
    full, its mean moves the edge by a fixed step or leaves it, and the buffer is emptied. As in
    the original, a probe still counts if the edge has moved since it was drawn.
    """

    draws_uniformly = True  # Apart from the parameter that a probe moves

    def __init__(self, box: Box, settings: Settings) -> None:
        self._settings = settings
        self._recent_edges = np.repeat(box.edges[None], _REMEMBERED_EDGES, axis=0)
        self._buffers: list[list[list[bool]]] = [[[] for _ in side] for side in box.edges]

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        is_probe = rng.random((count, 1)) < _PROBE_SHARE
        probes = box.probes(box.inner != box.outer, count, rng)
        return np.where(is_probe, probes, box.uniform(count, rng))

    def learn(self, box: Box, points: Array, success: Mask) -> Iterator[Verdict]:
        moved = box.edges != self._recent_edges[0]
        shifted = np.concatenate([box.edges[None], self._recent_edges[:-1]])
        self._recent_edges = np.where(moved, shifted, self._recent_edges)
        at_recent_edge = (points[:, None, None] == self._recent_edges).any(axis=1)
        # An edge that has left the center behind must not claim the episodes at the center.
        at_recent_edge &= (points != box.center)[:, None]
        probed = at_recent_edge | (points[:, None] == box.edges)
        settings = self._settings
        edges = box.edges.copy()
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
