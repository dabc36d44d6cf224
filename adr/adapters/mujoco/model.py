"""Finds the parts of a compiled model by a config's names, and describes changes to its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, suggest

_ON_JOINTS = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_SCALAR_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


@dataclass(frozen=True)
class Entries:
    """Some entries of a model's field, such as `body_mass` or `opt.gravity`."""

    field: str
    index: tuple[Indices, ...]

    @classmethod
    def of(cls, field: str, *index: ArrayLike) -> "Entries":
        return cls(field, tuple(np.broadcast_arrays(*(np.asarray(i, np.intp) for i in index))))


@dataclass
class Changes:
    """What to write once for all robots, and what to write for each draw."""

    constants: list[tuple[Entries, ArrayLike]] = field(default_factory=list)
    draws: list[tuple[Entries, Callable[[Array], Array]]] = field(default_factory=list)
    """Each function takes (robots, parameters), and returns a row of entries for each robot."""


@dataclass(frozen=True)
class NamedModel:
    """A model at its nominal values. A scene may have put a `prefix` before the robot's names."""

    model: Any
    prefix: str = ""

    def bodies(self, names: Sequence[str]) -> Indices:
        known = [self.model.body(id).name or f"body{id}" for id in range(self.model.nbody)]
        return self._find(names, dict(zip(known[1:], range(1, len(known)), strict=True)), "link")

    def joints(self, names: Sequence[str]) -> Indices:
        ids = np.flatnonzero(np.isin(self.model.jnt_type, _SCALAR_JOINTS)).tolist()
        known = {self.model.joint(id).name or f"joint{id}": id for id in ids}
        return self._find(names, known, "joint")

    def actuators(self, joints: Sequence[str]) -> tuple[Indices, Indices]:
        """Return the actuators on these joints, and for each its joint's place in the list."""
        model = self.model
        if joints and not len(model.actuator_trntype) == len(model.actuator_gear) == model.nu:
            raise InputError(
                "actuator parameters need a model whose actuators have one input each."
            )
        on_joints = np.isin(model.actuator_trntype, _ON_JOINTS)
        matches = on_joints & (model.actuator_trnid[:, 0] == self.joints(joints)[:, None])
        for joint, row in zip(joints, matches, strict=True):
            if not row.any():
                raise InputError(f'joint "{joint}" has no actuator in the simulator\'s model.')
        places, actuators = np.nonzero(matches)
        return actuators, places

    def _find(self, names: Sequence[str], known: dict[str, int], noun: str) -> Indices:
        known = {name.removeprefix(self.prefix): id for name, id in known.items()}
        for name in (name.removeprefix(self.prefix) for name in names):
            if name not in known:
                choices = suggest(name, known, f"{noun.title()}s")
                raise InputError(f'the simulator\'s model has no {noun} "{name}". {choices}')
        return np.array([known[name.removeprefix(self.prefix)] for name in names], np.intp)
