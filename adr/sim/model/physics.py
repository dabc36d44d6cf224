"""From parameter values to the physical properties of every part of a rig."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.core.arrays import Array, Indices, Mask
from adr.core.inertia import TENSOR, nearest_solid
from adr.core.parameters import Space
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sim.model.catalogue import Quantity
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.rig import EngineName, Rig

_MAX_EXPLICIT_RESISTANCE = 1.0  # kd · step / inertia. An explicit loop is unstable from 2.


class _TableLayout:
    """The columns of `Physics.table`: one for every quantity of every part."""

    def __init__(self, model: "Model") -> None:
        self.columns: dict[str, slice] = {}
        defaults: dict[str, float] = {}
        for key, quantity in catalogue.quantities(model.rig).items():
            first = len(defaults)
            for part, default in quantity.defaults(model.rig).items():
                defaults[quantity.name(part)] = default
            self.columns[key] = slice(first, len(defaults))
        self.defaults = np.fromiter(defaults.values(), float)
        self.constants = np.fromiter((defaults | dict(model.fixed)).values(), float)
        column_of = {name: column for column, name in enumerate(defaults)}
        pairs = [
            (column_of[target], index)
            for index, parameter in enumerate(model.space.parameters)
            for target in parameter.targets
        ]
        # The columns that parameters set, and the parameter that sets each.
        self.targets, self.sources = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        parameters = model.space.parameters
        self.factors = np.array([each.unit(name) for each in parameters for name in each.targets])


@dataclass(frozen=True)
class Model:
    """A rig with the parameters that vary it."""

    rig: Rig
    space: Space
    fixed: Mapping[str, float]  # Values that replace the model file's, and never vary.

    def physics(self, values: Array, time_step: float | None = None) -> "Physics":
        """Spread parameter values, shaped (robots, parameters), over the rig's parts.

        The result depends on nothing else, so a draw cannot compound with an earlier one. Without
        a `time_step`, each robot's is its control period over `substeps`.
        """
        layout = self.layout
        table = np.tile(layout.constants, (len(values), 1))
        table[:, layout.targets] = values[:, layout.sources] * layout.factors
        if time_step is not None:
            return Physics(self, table, np.full((len(values), 1), time_step))
        return Physics(self, table, table[:, layout.columns[catalogue.PERIOD.key]] / self.substeps)

    def nominal_physics(self, robots: int, time_step: float | None = None) -> "Physics":
        return self.physics(np.tile(self.space.nominal, (robots, 1)), time_step)

    def with_network(self, network: ActuatorNetwork | None) -> "Model":
        return replace(self, rig=replace(self.rig, network=network))

    def with_engine(self, engine: EngineName | None) -> "Model":
        if engine is None or engine == self.rig.engine:
            return self
        return replace(self, rig=replace(self.rig, engine=engine))

    def nominal(self, quantity: Quantity) -> Array:
        """Return each part's value, with all parameters at their nominal ones."""
        return self.nominal_physics(1)[quantity].ravel()

    @cached_property
    def substeps(self) -> int:
        """The number of physics steps in a control period."""
        return math.ceil(float(self.maximum(catalogue.PERIOD)[0]) / self.rig.physics_step - 1e-9)

    @property
    def time_step(self) -> float:
        """The physics step of a robot whose control period is the rig's own."""
        return self.rig.control_period / self.substeps

    def minimum(self, quantity: Quantity) -> Array:
        """Return the least that `quantity` can be, for each part."""
        return self._extremes[0, self.layout.columns[quantity.key]]

    def maximum(self, quantity: Quantity) -> Array:
        return self._extremes[1, self.layout.columns[quantity.key]]

    def uses(self, *quantities: Quantity) -> Mask:
        """Tell for each part whether any of these can differ from its default."""
        differs = (self._extremes != self.layout.defaults).any(axis=0)
        by_quantity = [differs[self.layout.columns[quantity.key]] for quantity in quantities]
        return np.asarray(np.any(by_quantity, axis=0))

    def needs(self, *quantities: Quantity) -> Mask:
        """Tell for each part whether any of these, which do nothing at 0, can be above that."""
        return np.asarray(np.any([self.maximum(each) > 0 for each in quantities], axis=0))

    @cached_property
    def has_own_inertia(self) -> Mask:
        """Tell for each body whether the config sets any entry of its tensor."""
        return self.uses(*catalogue.INERTIA)

    @cached_property
    def has_implicit_servo(self) -> Mask:
        """Tell for each joint whether its loop is solved implicitly, which takes armature.

        PyBullet needs a costly flywheel for that, so a mild loop on a joint without stays explicit.
        """
        rig = self.rig
        is_servo = rig.control != "torque" and rig.actuator is None
        if not is_servo or rig.engine == "mujoco":
            return np.full(rig.joint_count, is_servo)
        step = rig.physics_step
        stiffness = self.maximum(catalogue.KP) * (rig.control == "position")
        resistance = step * (self.maximum(catalogue.KD) + step * stiffness / 2)
        is_stiff = resistance > _MAX_EXPLICIT_RESISTANCE * joint_inertias(rig.robot)
        return np.asarray(is_stiff | self.needs(*catalogue.WITH_A_ROTOR))

    @cached_property
    def _extremes(self) -> Array:  # Each column's least and greatest value.
        at_limits = self.physics(np.array([self.space.lower, self.space.upper]), math.nan)
        return np.sort(at_limits.table, axis=0)

    @cached_property
    def layout(self) -> _TableLayout:
        return _TableLayout(self)


@dataclass(frozen=True)
class Physics:
    """The values of all quantities for some robots. `physics[MASS]` is shaped (robots, parts)."""

    model: Model
    table: Array  # (robots, columns)
    time_step: Array  # (robots, 1)

    def __getitem__(self, quantity: Quantity) -> Array:
        return self.table[:, self.model.layout.columns[quantity.key]]

    def stack(self, quantities: Iterable[Quantity]) -> Array:
        """Return several quantities of the same parts, shaped (robots, parts, quantities)."""
        return np.stack([self[quantity] for quantity in quantities], axis=-1)

    def select(self, robots: list[int]) -> "Physics":
        return Physics(self.model, self.table[robots], self.time_step[robots])

    def inertials(self) -> tuple[Array, Array, Array]:
        """Return each body's mass, center of mass and inertia about that, in its own frame."""
        mass = self[catalogue.MASS]
        tensor = self.stack(catalogue.INERTIA)[..., TENSOR]
        if (edited := self.model.has_own_inertia).any():
            tensor[:, edited] = nearest_solid(tensor[:, edited])
        in_file = [body.mass or 1 for body in self.model.rig.bodies]
        tensor *= (mass / in_file * self[catalogue.INERTIA_SCALE])[..., None, None]
        return mass + self[catalogue.PAYLOAD], self.stack(catalogue.CENTER_OF_MASS), tensor

    def gravity(self) -> Array:
        """Return gravity, shaped (robots, 3). A slope tilts it, and the ground stays at z = 0."""
        in_file = np.array(self.model.rig.robot.gravity)
        x, y, z = in_file / np.linalg.norm(in_file) if in_file.any() else (0, 0, -1)
        sin, cos = np.sin(self[catalogue.SLOPE]), np.cos(self[catalogue.SLOPE])
        down = np.hstack([x * cos + z * sin, y + 0 * sin, z * cos - x * sin])
        gravity: Array = self[catalogue.GRAVITY] * down
        return gravity


class BatchPhysics(dict[Quantity, Array]):
    """The values in every robot's current episode. It is indexed as `Physics` is, but faster."""

    def __init__(self, model: Model, robots: int) -> None:
        self._physics = model.nominal_physics(robots)
        self.time_step = self._physics.time_step

    def reset(self, robots: Indices, physics: Physics) -> None:
        self._physics.table[robots] = physics.table
        self.time_step[robots] = physics.time_step
        self.clear()

    def __missing__(self, quantity: Quantity) -> Array:
        return self.setdefault(quantity, self._physics[quantity].copy())  # Contiguous, for speed.
