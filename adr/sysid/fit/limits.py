"""What becomes of values that a fit presses against their limits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.likelihood import Likelihood
from adr.sim.model.names import quantity_of
from adr.sim.model.rig import Rig
from adr.sysid.fit.solution import Solution

# The overshoot of a limit, as a share of the span of the limits
MAX_OVERSHOOT = 0.2
_FAR_BELOW_ZERO = 0.6
_ROOM, _MIN_ROOM = 1.5, 0.1  # A new limit's distance from the old one: per overshoot, and at least


@dataclass(frozen=True)
class PressedLimits:
    """A solution's values that are at a limit, and would go beyond it."""

    space: Space
    rig: Rig
    solution: Solution

    @property
    def evidence(self) -> Evidence:
        """The solution's, but silent on those values, unless physics itself ends there."""
        evidence = self.solution.evidence
        pressed = self._is_pressed[[self.space.index(name) for name in evidence.names]]
        if not pressed.any():
            return evidence
        precision = np.array(evidence.precision)
        scale = np.sqrt(np.diag(precision)[pressed]) + 1e-300
        across = precision[:, pressed] / scale
        precision -= across @ np.linalg.pinv(across[pressed] / scale[:, None], 1e-9) @ across.T
        precision[pressed] = precision[:, pressed] = 0
        return replace(evidence, precision=((precision + precision.T) / 2).tolist())

    def notes(self) -> Iterator[str]:
        """Name the values that wider limits would let the logs determine."""
        likelihood = Likelihood.from_evidence(self.space, self.solution.evidence)
        for index in np.flatnonzero(self._is_pressed & likelihood.identified).tolist():
            name, value = self.space.names[index], self.solution.values[index]
            advice = self._advice(index)
            yield f"{name} presses against its limit of {value:g}, so is left open. {advice}"

    def fault(self) -> str:
        """Return a message if the limits exclude the robot by far."""
        # A model's small errors often press a value that is truly 0 against that limit.
        allowed = np.where(self._is_pressed, MAX_OVERSHOOT, _FAR_BELOW_ZERO)
        excess = np.abs(self.solution.overshoot) * self.solution.limit_matters / allowed
        if excess[worst := int(np.argmax(excess))] < 1:
            return ""
        side = "above" if self.solution.overshoot[worst] > 0 else "below"
        advice = f" {self._advice(worst)}" if self._is_pressed[worst] else ""
        return (
            f"the logs call for {self.space.names[worst]} to be far {side} its limit of "
            f"{self.solution.values[worst]:g}. They are of another robot or in other units, or "
            f"the config's limits exclude this one.{advice}"
        )

    @property
    def _is_pressed(self) -> Mask:
        is_pressed: Mask = self.solution.overshoot != 0
        for index in np.flatnonzero(is_pressed).tolist():
            is_pressed[index] = self.solution.values[index] not in self._possible(index)
        return is_pressed

    def _possible(self, index: int) -> tuple[float, float]:
        return quantity_of(self.space.names[index], self.rig).possible

    def _advice(self, index: int) -> str:
        overshoot = self.solution.overshoot[index]
        room = np.sign(overshoot) * max(_ROOM * abs(overshoot), _MIN_ROOM)
        parameter = self.space.parameters[index]
        ends: Array = np.array(parameter.limits)
        value = self.solution.values[index]
        if parameter.scale == "log":
            limit = value * (ends[1] / ends[0]) ** np.clip(room, -1, 1)
        else:
            limit = value + room * np.ptp(ends)
        low, high = self._possible(index)
        if quantity_of(parameter.name, self.rig).positive:
            low = value / 10
        return f"A limit of {np.clip(limit, low, high):.3g} would do."
