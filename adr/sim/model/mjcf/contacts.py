"""MuJoCo's rules of contact: which geoms can touch, and with which values."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np

from adr.core.arrays import Array
from adr.sim.model.mjcf.specs import Compiled, is_static

ALL_BITS = 2**31 - 1  # As contype and conaffinity, it touches whatever can touch anything.
Pair = tuple[int, int]  # Of geoms, the lower first

_FRICTION_MIXES: dict[int, Callable[[Array, Array], Array]] = {
    mujoco.mjtFricMix.mjFRICMIX_MAX.value: np.maximum,
    mujoco.mjtFricMix.mjFRICMIX_MIN.value: np.minimum,
    mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC.value: lambda one, other: np.sqrt(one * other),
}


def touching_geoms(model: Compiled) -> Iterator[Pair]:
    """Yield the pairs that the model lists, and those that its filters let through."""
    if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CONTACT.value:
        return
    yield from (listed := listed_pairs(model))
    types, affinities = model.geom_contype.tolist(), model.geom_conaffinity.tolist()
    bodies, excluded = model.geom_bodyid.tolist(), set(model.exclude_signature.tolist())
    welds = [0 if is_static(model, body) else int(model.body_weldid[body]) for body in bodies]
    parents = model.body_weldid[model.body_parentid[welds]].tolist()
    filters_parents = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value
    solid = [geom for geom in range(model.ngeom) if types[geom] or affinities[geom]]
    for one, other in itertools.combinations(solid, 2):
        is_child = welds[one] == parents[other] or welds[other] == parents[one]
        if (
            (types[one] & affinities[other] or types[other] & affinities[one])
            and welds[one] != welds[other]
            and not (filters_parents and is_child and welds[one] and welds[other])
            and (bodies[one] << 16) + bodies[other] not in excluded
            and (one, other) not in listed
        ):
            yield one, other


def listed_pairs(model: Compiled) -> dict[Pair, int]:
    """Return the index of each <pair>, by its geoms."""
    geoms = np.sort([model.pair_geom1, model.pair_geom2], axis=0).T.tolist()
    return {(one, other): index for index, (one, other) in enumerate(geoms)}


def contact_values(model: Compiled, pair: Pair) -> dict[str, Any]:
    """Return what a contact of two geoms has, as the attributes of a <pair>."""
    if (index := listed_pairs(model).get(pair)) is not None:
        keys = ("friction", "solref", "solimp", "margin", "gap")
        values = {key: getattr(model, f"pair_{key}")[index] for key in keys}
        return values | {"condim": int(model.pair_dim[index])}
    both = list(pair)
    priorities = model.geom_priority[both]
    deciding = np.array(both)[priorities == priorities.max()][[0, -1]]
    solref = model.geom_solref[deciding]
    friction = _FRICTION_MIXES[int(model.opt.fricmix)](*model.geom_friction[deciding])
    return {
        "condim": int(model.geom_condim[deciding].max()),
        "friction": friction[[0, 0, 1, 2, 2]],
        "solref": solref.mean(axis=0) if (solref[:, 0] > 0).all() else solref.min(axis=0),
        "solimp": model.geom_solimp[deciding].mean(axis=0),
        "margin": model.geom_margin[both].sum(),
        "gap": model.geom_gap[both].sum(),
    }


def effective_friction(model: Compiled, pair: Pair) -> Array:
    """Return a contact's sliding, spinning and rolling friction. Its `condim` may leave some 0."""
    values = contact_values(model, pair)
    friction: Array = values["friction"][[0, 2, 3]] * (values["condim"] >= np.array([3, 4, 6]))
    return friction
