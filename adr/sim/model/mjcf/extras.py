"""Names what an MJCF has beyond rigid links, joints and contact. Only MuJoCo simulates that."""

from collections.abc import Iterable, Iterator
from typing import Any

import mujoco
import numpy as np

from adr.core.errors import join_names
from adr.sim.model.mjcf.actuators import other_actuators
from adr.sim.model.mjcf.specs import Compiled

_OBJECT = mujoco.mjtObj


def extras_of(model: Compiled, unread_geoms: Iterable[int]) -> Iterator[str]:
    """`unread_geoms` can be touched, and are no shape of any link."""
    springs = (model.jnt_stiffness != 0) | model.jnt_stiffnesspoly.any(axis=1)
    odd_damping = model.dof_dampingpoly.any(axis=1)[model.jnt_dofadr]
    tendon_forces = [model.tendon_stiffness, model.tendon_damping, model.tendon_frictionloss]
    tendons = np.any([*tendon_forces, model.tendon_armature, model.tendon_limited], axis=0)
    odd_surfaces = (model.geom_adhesion != 0) | model.geom_surfacevel.any(axis=1)
    groups: dict[str, tuple[object, Iterable[Any]]] = {
        "the springs of the joints": (_OBJECT.mjOBJ_JOINT, np.flatnonzero(springs)),
        "the nonlinear damping of": (_OBJECT.mjOBJ_JOINT, np.flatnonzero(odd_damping)),
        "the tendons": (_OBJECT.mjOBJ_TENDON, np.flatnonzero(tendons)),
        "the equality constraints": (_OBJECT.mjOBJ_EQUALITY, np.flatnonzero(model.eq_active0)),
        "the gravcomp of the bodies": (_OBJECT.mjOBJ_BODY, np.flatnonzero(model.body_gravcomp)),
        "the geoms": (_OBJECT.mjOBJ_GEOM, sorted({*unread_geoms, *np.flatnonzero(odd_surfaces)})),
        "the flexes": (_OBJECT.mjOBJ_FLEX, range(model.nflex)),
        "the plugins": (_OBJECT.mjOBJ_PLUGIN, range(model.nplugin)),
    }
    for what, (kind, indices) in groups.items():
        names = [mujoco.mj_id2name(model, kind, at) or f"number {at + 1}" for at in indices]
        if names:
            yield f"{what} {join_names(names)}"
    if others := other_actuators(model):
        yield f"the actuators {join_names(others)}"
    if model.opt.density or model.opt.viscosity:
        yield "the fluid of <option density viscosity>"
