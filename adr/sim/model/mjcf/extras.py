"""Names what an MJCF has beyond rigid links, joints and contact. Only MuJoCo simulates that."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import mujoco
import numpy as np

from adr.core.errors import join_names
from adr.sim.model.mjcf.actuators import other_actuators
from adr.sim.model.mjcf.contacts import touching_geoms
from adr.sim.model.mjcf.couplings import linear_couplings
from adr.sim.model.mjcf.ground import ground_geoms, is_floor
from adr.sim.model.mjcf.links import shape_of
from adr.sim.model.mjcf.specs import Compiled, is_static

_OBJECT = mujoco.mjtObj


def extras_of(model: Compiled, bodies: Collection[int]) -> Iterator[str]:
    """`bodies` are those that are read as links or objects."""
    is_free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
    resistance = (model.dof_damping + model.dof_armature + model.dof_frictionloss)[model.jnt_dofadr]
    held_back = np.flatnonzero(is_free & (resistance > 0))
    springs = (model.jnt_stiffness != 0) | model.jnt_stiffnesspoly.any(axis=1)
    odd_damping = model.dof_dampingpoly.any(axis=1)[model.jnt_dofadr]
    tendon_forces = [model.tendon_stiffness, model.tendon_damping, model.tendon_frictionloss]
    tendons = np.any([*tendon_forces, model.tendon_armature, model.tendon_limited], axis=0)
    equalities = set(np.flatnonzero(model.eq_active0).tolist()) - linear_couplings(model).keys()
    groups: dict[str, tuple[object, Iterable[Any]]] = {
        "the springs of the joints": (_OBJECT.mjOBJ_JOINT, np.flatnonzero(springs)),
        "the nonlinear damping of": (_OBJECT.mjOBJ_JOINT, np.flatnonzero(odd_damping)),
        "the tendons": (_OBJECT.mjOBJ_TENDON, np.flatnonzero(tendons)),
        "the equality constraints": (_OBJECT.mjOBJ_EQUALITY, sorted(equalities)),
        "the gravcomp of the bodies": (_OBJECT.mjOBJ_BODY, np.flatnonzero(model.body_gravcomp)),
        "the damping, armature or friction of the free joints": (_OBJECT.mjOBJ_JOINT, held_back),
        "the flexes": (_OBJECT.mjOBJ_FLEX, range(model.nflex)),
        "the plugins": (_OBJECT.mjOBJ_PLUGIN, range(model.nplugin)),
    }
    for what, (kind, indices) in groups.items():
        names = [mujoco.mj_id2name(model, kind, at) or f"number {at + 1}" for at in indices]
        if names:
            yield f"{what} {join_names(names)}"
    yield from _odd_geoms(model, bodies)
    if others := other_actuators(model):
        yield f"the actuators {join_names(others)}"
    if model.opt.density or model.opt.viscosity:
        yield "the fluid of <option density viscosity>"


def _odd_geoms(model: Compiled, bodies: Collection[int]) -> Iterator[str]:
    """In PyBullet every shape is a convex part of a link, and every moving one meets the floor."""
    pairs = set(touching_geoms(model))
    floors = [geom for geom in ground_geoms(model)[:1] if is_floor(model, geom)]
    unread, missing_floor = [], []
    for geom in sorted({geom for pair in pairs for geom in pair} - set(floors)):
        body = model.geom_bodyid[geom]
        is_sticky = model.geom_adhesion[geom] or model.geom_surfacevel[geom].any()
        if body not in bodies or not shape_of(model, geom) or is_sticky:
            unread.append(_geom_name(model, geom))
        elif not is_static(model, body) and any(
            (min(geom, floor), max(geom, floor)) not in pairs for floor in floors
        ):
            missing_floor.append(_geom_name(model, geom))
    if unread:
        yield f"the geoms {join_names(unread)}"
    if missing_floor:
        yield f"the geoms {join_names(missing_floor)}, which collide but not with the floor"


def _geom_name(model: Compiled, geom: int) -> str:
    kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
    return str(model.geom(geom).name or f"{model.body(model.geom_bodyid[geom]).name}'s {kind}")
