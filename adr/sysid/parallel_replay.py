"""Shares a fit's replays among the cores. The result is the same on any number of them."""

import math
from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array
from adr.core.process import ChildProcess
from adr.sim.model.physics import Model
from adr.sysid.replay import Trajectories
from adr.sysid.replay_simulator import BATCH_SIZE, ReplaySimulator, Settings
from adr.sysid.windows import Window

_MAX_CORES = 8


class ParallelReplay(ReplaySimulator):
    """A replay simulator with copies in child processes. It works alone until they have started."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        cores: int,
        ground: bool = False,
        floating: bool = False,
    ) -> None:
        children = min(cores, _MAX_CORES) - 1
        arguments = (model, settings, ground, BATCH_SIZE, False, floating)
        self._starting = [ChildProcess(ReplaySimulator, *arguments) for _ in range(children)]
        self._ready: list[ChildProcess] = []
        super().__init__(*arguments)

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        for child in [child for child in self._starting if child.has_answer()]:
            child.receive()
            self._starting.remove(child)
            self._ready.append(child)
        size = BATCH_SIZE * math.ceil(len(windows) / BATCH_SIZE / (len(self._ready) + 1))
        local, *shares = (slice(first, first + size) for first in range(0, len(windows), size))
        busy = self._ready[: len(shares)]
        for child, share in zip(busy, shares, strict=True):
            child.send(ReplaySimulator.simulate, _without_logs(windows[share]), values[share])
        parts = [super().simulate(windows[local], values[local])]
        parts += [child.receive() for child in busy]
        self.steps_taken += len(windows[size:]) * (len(windows[0].command) - self.lead_steps)
        return Trajectories(*map(np.concatenate, zip(*parts, strict=True)))

    def close(self) -> None:
        for child in self._starting + self._ready:
            child.close()
        super().close()


def _without_logs(windows: Sequence[Window]) -> list[Window]:
    """Strip windows for sending. One that is repeated stays one object, and is pickled once."""
    stripped = {window: window.without_log() for window in set(windows)}
    return [stripped[window] for window in windows]
