"""Shares a fit's replays among the cores. The result is the same on any number of them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from adr.arrays import Array
from adr.child import Child
from adr.recordings import Excerpt, Paths
from adr.sim.model import Model
from adr.sim.playback import ROBOTS, Playback

_MOST_CORES = 8


class Team(Playback):
    """Works alone until its other processes have started."""

    def __init__(
        self,
        model: Model,
        settings: Sequence[Mapping[str, float]],
        cores: int,
        ground: bool = False,
    ) -> None:
        others = min(cores, _MOST_CORES) - 1
        self._starting = [Child(Playback, model, settings, ground) for _ in range(others)]
        self._others: list[Child] = []
        super().__init__(model, settings, ground)

    def simulate(self, excerpts: Sequence[Excerpt], values: Array) -> Paths:
        for child in [each for each in self._starting if each.answered()]:
            child.receive()
            self._starting.remove(child)
            self._others.append(child)
        size = ROBOTS * math.ceil(len(excerpts) / ROBOTS / (len(self._others) + 1))
        own, *rest = (slice(first, first + size) for first in range(0, len(excerpts), size))
        busy = self._others[: len(rest)]
        for child, share in zip(busy, rest, strict=True):
            child.send(Playback.simulate, excerpts[share], values[share])
        parts = [super().simulate(excerpts[own], values[own]), *(each.receive() for each in busy)]
        self.steps_taken += len(excerpts[size:]) * (len(excerpts[0].command) - self.lead_steps)
        fields = zip(*(vars(each).values() for each in parts), strict=True)
        return Paths(*map(np.concatenate, fields))

    def close(self) -> None:
        for child in self._starting + self._others:
            child.close()
        super().close()
