"""A rig with the parameters that vary it, and the physics that their values amount to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.core.arrays import Array, Indices, Mask
from adr.core.parameters import Space
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sim.model.catalogue import Quantity
from adr.sim.model.rig import Rig


@dataclass(frozen=True)
class _Layout:
    """Every quantity of every part has one column."""

    columns: Mapping[str, slice]
    defaults: Array
    constants: Array
    """The defaults, with the fixed values in their place."""
    targets: Indices
    sources: Indices
    """The parameter that sets each of `targets`."""


@dataclass(frozen=True)
class Model:
    rig: Rig
    space: Space
    fixed: Mapping[str, float]
    """Values that replace the URDF's, and never vary."""

    def physics(self, values: Array, time_step: float | None = None) -> "Physics":
        """Spread parameter values, shaped (robots, parameters), over the rig's parts.

        The result depends on nothing else, so a draw cannot compound with an earlier one. Without
        a `time_step`, each robot's is its control period over `substeps`.
        """
        layout = self._layout
        table = np.tile(layout.constants, (len(values), 1))
        table[:, layout.targets] = values[:, layout.sources]
        if time_step is not None:
            return Physics(self, table, np.full((len(values), 1), time_step))
        return Physics(self, table, table[:, layout.columns[catalogue.PERIOD.key]] / self.substeps)

    def with_network(self, network: ActuatorNetwork | None) -> "Model":
        return replace(self, rig=replace(self.rig, network=network))

    def nominal(self, quantity: Quantity) -> Array:
        """Return each part's value, with all parameters at their nominal ones."""
        values: Array = self.physics(self.space.nominal[None])[quantity][0]
        return values

    @cached_property
    def substeps(self) -> int:
        """Physics steps in a control period."""
        return math.ceil(float(self.maximum(catalogue.PERIOD)[0]) / self.rig.physics_step - 1e-9)

    @property
    def time_step(self) -> float:
        """Of a robot whose control period is the rig's own."""
        return self.rig.control_period / self.substeps

    def minimum(self, quantity: Quantity) -> Array:
        """Return the least that `quantity` can be, for each part."""
        return self._extremes[0, self.columns(quantity)]

    def maximum(self, quantity: Quantity) -> Array:
        return self._extremes[1, self.columns(quantity)]

    def uses(self, *quantities: Quantity) -> Mask:
        """Tell for each part whether any of these can differ from its default."""
        differs = (self._extremes != self._layout.defaults).any(axis=0)
        used: Mask = np.any([differs[self.columns(each)] for each in quantities], axis=0)
        return used

    def columns(self, quantity: Quantity) -> slice:
        return self._layout.columns[quantity.key]

    @cached_property
    def inertia_per_mass(self) -> Array:
        """Each body's tensor, shaped (bodies, 3, 3). A massless one gains mass as a point."""
        return np.array([body.inertia_tensor() / (body.mass or 1) for body in self.rig.bodies])

    @cached_property
    def _extremes(self) -> Array:
        return self.physics(np.array([self.space.lower, self.space.upper]), math.nan).table

    @cached_property
    def _layout(self) -> _Layout:
        columns = {}
        defaults: dict[str, float] = {}
        for key, quantity in catalogue.quantities(self.rig).items():
            first = len(defaults)
            defaults |= {quantity.name(p): each for p, each in quantity.defaults(self.rig).items()}
            columns[key] = slice(first, len(defaults))
        index = {name: column for column, name in enumerate(defaults)}
        pairs = [
            (index[target], source)
            for source, parameter in enumerate(self.space.parameters)
            for target in parameter.targets
        ]
        return _Layout(
            columns,
            np.array([*defaults.values()], dtype=float),
            np.array([*(defaults | dict(self.fixed)).values()], dtype=float),
            *np.array(pairs, dtype=np.intp).reshape(-1, 2).T,
        )


@dataclass(frozen=True)
class Physics:
    """Every quantity's values for some robots. `physics[MASS]` is shaped (robots, parts)."""

    model: Model
    table: Array
    time_step: Array
    """Shaped (robots, 1)."""

    def __getitem__(self, quantity: Quantity) -> Array:
        return self.table[:, self.model.columns(quantity)]

    def inertials(self) -> tuple[Array, Array, Array]:
        """Return each body's mass, center of mass and inertia about that, in its own frame."""
        own = self[catalogue.MASS]
        center = np.stack([self[axis] for axis in catalogue.CENTER], axis=-1)
        scale = own * self[catalogue.INERTIA_SCALE]
        tensor = scale[..., None, None] * self.model.inertia_per_mass
        return own + self[catalogue.PAYLOAD], center, tensor

    def gravity(self) -> Array:
        """Shaped (robots, 3). The ground stays at z = 0, so a slope tilts gravity instead."""
        slope = self[catalogue.SLOPE]
        gravity: Array = -self[catalogue.GRAVITY] * np.hstack(
            [np.sin(slope), 0 * slope, np.cos(slope)]
        )
        return gravity
