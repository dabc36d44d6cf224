"""A simulator in which the size of a mapping error is one more parameter, and so can be fitted."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.core.parameters import Parameter, Space
from adr.sysid.fit.mapping_errors import COMMAND, POSITION, MappingError
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.replay import Simulator, Trajectories
from adr.sysid.smoothing import interpolate
from adr.sysid.windows import Window

_SIZES = {  # How far a fit may change the size that the log was corrected by already
    "offset": Parameter("", (-1.0, 1.0), 0.0),
    "scale": Parameter("", (0.4, 2.5), 1.0, "log"),
    "clock": Parameter("", (0.7, 1.4), 1.0, "log"),
}


class CorrectingSimulator:
    """It gives positions as the log has them, so no error shrinks just because the motion does."""

    def __init__(self, simulator: Simulator, error: MappingError) -> None:
        self._simulator, self._error = simulator, error
        self.time_step, self.lead_steps = simulator.time_step, simulator.lead_steps
        self.holds_position = simulator.holds_position
        sizes = range(0 if error.is_exact else len(error.sizes))
        self.parameters = [replace(_SIZES[error.kind], name=f"size {index}") for index in sizes]
        self._count = len(simulator.affects_replay)
        self.affects_replay = np.r_[simulator.affects_replay, np.ones(len(sizes), bool)]
        self.same_branch = simulator.same_branch
        of_sizes = np.ones((len(sizes), len(self.same_branch)), bool)
        if error.kind != "clock" and len(sizes) == len(error.columns):
            of_sizes = self.same_branch[list(error.columns)]
        self.influence = np.vstack([simulator.influence, of_sizes])

    def extend(self, parameters: FreeParameters) -> FreeParameters:
        """Add the error's sizes, which are free."""
        space = Space([*parameters.space.parameters, *self.parameters])
        return FreeParameters(space, np.r_[parameters.free, np.ones(len(self.parameters), bool)])

    def error_at(self, values: Array) -> MappingError:
        error, rest = self._error, values[self._count :]
        if error.is_exact:
            return error
        sizes = error.sizes + rest if error.kind == "offset" else error.sizes * rest
        return replace(error, sizes=sizes)

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        """Only the positions of the result are corrected."""
        values, sizes = values[:, : self._count], values[:, self._count :]
        if self._error.is_exact:
            return self._simulator.simulate(windows, values)
        if self._error.kind == "clock":
            return self._with_other_clock(windows, values, sizes[:, 0])
        error, shape = self._error, (len(windows), 1, windows[0].command.shape[1])
        scales, offsets = np.ones(shape), np.zeros(shape)
        (offsets if error.kind == "offset" else scales)[:, 0, error.columns] = sizes
        corrected = []
        for window, scale, offset in zip(windows, scales, offsets, strict=True):
            if COMMAND in error.quantities:
                window = replace(window, command=scale * window.command + offset)
            if POSITION in error.quantities:
                window = replace(window, lead_position=scale * window.lead_position + offset)
                window = replace(window, lead_velocity=scale * window.lead_velocity)
            corrected.append(window)
        paths = self._simulator.simulate(corrected, values)
        if POSITION not in error.quantities:
            return paths
        return paths._replace(position=(paths.position - offsets) / scales)

    def _with_other_clock(
        self, windows: Sequence[Window], values: Array, factors: Array
    ) -> Trajectories:
        """Each logged step lasts `factors` steps of the simulation."""
        lead, steps = self.lead_steps, windows[0].steps
        logged = np.arange(-lead, steps) + 0.5
        true = np.arange(-lead, math.ceil(steps * factors.max())) + 0.5

        def stretch(window: Window, factor: float) -> Window:
            signals = {
                name: getattr(window, name) for name in ("command", "powered", "servo_terms")
            }
            resampled: dict[str, Any] = {
                name: interpolate(true / factor, logged, signal)
                for name, signal in signals.items()
                if signal is not None
            }
            return replace(window, **resampled, lead_velocity=window.lead_velocity / factor)

        stretched = list(map(stretch, windows, factors))
        paths = self._simulator.simulate(stretched, values)
        positions = [
            interpolate(factor * np.arange(steps + 1.0), np.arange(float(len(path))), path)
            for path, factor in zip(paths.position, factors, strict=True)
        ]
        return paths._replace(position=np.array(positions))
