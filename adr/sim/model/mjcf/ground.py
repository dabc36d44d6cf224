"""Finds what a model's robot and objects stand on, and adds a floor to a model without."""

import copy
import math
from typing import Any

import mujoco
import numpy as np

from adr.sim.model.mjcf.contacts import ALL_BITS, touching_geoms
from adr.sim.model.mjcf.specs import Compiled, Spec, is_static

_PLANE, _HEIGHT_FIELD = mujoco.mjtGeom.mjGEOM_PLANE.value, mujoco.mjtGeom.mjGEOM_HFIELD.value
_HEADROOM = 0.05  # For a base that its file has at z = 0


def add_floor(spec: Spec) -> Any:
    floor = spec.worldbody.add_geom(name="adr_floor", type=_PLANE, size=(0, 0, 1), pos=(0, 0, 0))
    floor.contype = floor.conaffinity = ALL_BITS
    floor.condim = 3
    return floor


def ground_geoms(model: Compiled) -> list[int]:
    """Return the planes and height fields that can be touched, and all scenery if the base floats.

    The floor comes first, or else the largest.
    """
    touched = {geom for pair in touching_geoms(model) for geom in pair}
    static = [geom for geom in sorted(touched) if is_static(model, model.geom_bodyid[geom])]
    if floating_base(model) is None:
        static = [geom for geom in static if model.geom_type[geom] in (_PLANE, _HEIGHT_FIELD)]
    return sorted(static, key=lambda geom: (not is_floor(model, geom), -model.geom_rbound[geom]))


def is_floor(model: Compiled, geom: int) -> bool:
    """Return whether it is a level plane at z = 0, which is the only ground that PyBullet gets."""
    if model.geom_type[geom] != _PLANE:
        return False
    data = _placed(model)
    return bool(np.allclose([data.geom_xpos[geom, 2], data.geom_xmat[geom, 8]], [0, 1]))


def floating_base(model: Compiled) -> int | None:
    """Return the first free body that carries joints, or the first of all if none has any."""
    is_free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
    trees = model.body_rootid[model.jnt_bodyid[~is_free]]
    free = model.jnt_bodyid[is_free].tolist()
    return next((body for body in free if body in trees or is_free.all()), None)


def ground_height(model: Compiled, base: int) -> float:
    """Return the z of the ground beneath the origin, or −inf if there is none."""
    ground, model = ground_geoms(model), copy.copy(model)
    model.geom_matid, model.geom_rgba = -1, 0  # A ray passes through what is invisible.
    model.geom_rgba[ground] = 1
    top = max(float(model.body_pos[base, 2]), 0) + _HEADROOM
    start, down = np.array([0, 0, top]), np.array([0, 0, -1.0])
    depth = mujoco.mj_ray(model, _placed(model), start, down, None, True, -1, None)
    return float(top - depth) if depth >= 0 else -math.inf


def _placed(model: Compiled) -> mujoco.MjData:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return data
