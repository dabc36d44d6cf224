"""Gathers the changes to a model's fields, and writes them into an `MjModel`."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from adr.adapters.batch import check_controller
from adr.adapters.mujoco.bodies import change_gravity, change_joints, change_masses
from adr.adapters.mujoco.friction import change_friction
from adr.adapters.mujoco.model import Changes, Entries, NamedModel
from adr.adapters.mujoco.motors import change_motors
from adr.adapters.quantities import Quantities
from adr.client.endpoint import Endpoint
from adr.core.arrays import Array
from adr.core.parameters import Space

_INERTIAL = {"body_mass", "body_inertia", "body_ipos", "body_iquat", "dof_armature"}


def robot_changes(named: NamedModel, quantities: Quantities) -> Changes:
    changes = Changes()
    for change in (change_masses, change_friction, change_joints, change_motors):
        change(named, quantities, changes)
    return changes


def changes_inertia(changes: Changes) -> bool:
    """Tell whether MuJoCo's derived constants go stale with each draw."""
    return any(entries.field in _INERTIAL for entries, _ in changes.draws)


class ModelWriter:
    """Writes draws into an `MjModel`. Each starts from the nominal values, so none compounds."""

    def __init__(self, model: Any, quantities: Quantities, space: Space) -> None:
        self.model = model
        self._space = space
        self.changes = changes = robot_changes(NamedModel(model), quantities)
        change_gravity(NamedModel(model), quantities, changes)
        touched = [entries for entries, _ in (*changes.constants, *changes.draws)]
        self._nominal = [(entries, self._array(entries)[entries.index]) for entries in touched]
        self._flags = model.opt.disableflags
        self._moves_frames = any(each.field in ("body_ipos", "body_iquat") for each in touched)
        self._changes_inertia = changes_inertia(changes)
        self._scratch = mujoco.MjData(model)  # mj_setConst overwrites the state.
        self._written: list[tuple[Entries, ArrayLike]] = []

    def write(self, values: Mapping[str, float] | ArrayLike) -> None:
        """Take one robot's values, by name or in the parameters' order."""
        row: Array = (
            self._space.vector(values) if isinstance(values, Mapping) else np.asarray(values, float)
        )
        self._written = [(entries, of(row[None])[0]) for entries, of in self.changes.draws]
        if self._moves_frames:  # Its boxes are in the frames that the compiler gave the inertias.
            self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        self._assign([*self.changes.constants, *self._written])

    def is_intact(self) -> bool:
        """Tell whether the model still holds the last draw."""
        return all((self._array(each)[each.index] == value).all() for each, value in self._written)

    def restore(self) -> None:
        """Leave the model as it was found."""
        self.model.opt.disableflags = self._flags
        self._assign(self._nominal)

    def _assign(self, assignments: list[tuple[Entries, ArrayLike]]) -> None:
        for entries, value in assignments:
            self._array(entries)[entries.index] = value
        if self._changes_inertia:
            stat = self.model.stat
            view = stat.extent, stat.center.copy(), stat.meansize  # A file may set these.
            mujoco.mj_setConst(self.model, self._scratch)
            stat.extent, stat.center, stat.meansize = view

    def _array(self, entries: Entries) -> Any:
        return attrgetter(entries.field)(self.model)


def mujoco_writer(model: Any, controller: Endpoint) -> ModelWriter:
    """Return what writes the config's quantities into this `MjModel`, as `write(values)`."""
    check_controller(controller)
    randomization = controller.randomization()
    quantities = Quantities(randomization)
    writer = ModelWriter(model, quantities, randomization.space)
    quantities.refuse_rest("A bare MjModel")
    return writer
