"""Makes a link's friction the effective one of its contacts with the ground.

MuJoCo takes a <pair>'s friction, or else that of the geom with the higher priority, or else the
larger of the two. So a value below the ground's would do nothing if it were simply written.
"""

from typing import Any

import numpy as np

from adr.adapters.mujoco.model import Changes, Entries, NamedModel
from adr.adapters.quantities import Quantities
from adr.core.arrays import Indices, Mask
from adr.core.errors import InputError

_MIN_FRICTION = 1e-5
# The key, its columns in a pair, and the least `condim` with which it acts. By a geom's columns.
_KINDS = (
    ("link.friction", (0, 1), 3),
    ("link.spinning_friction", (2,), 4),
    ("link.rolling_friction", (3, 4), 6),
)
_OF_THE_WINNER = ("geom_condim", "geom_solref", "geom_solimp", "geom_friction")


def change_friction(named: NamedModel, quantities: Quantities, changes: Changes) -> None:
    model = named.model
    is_static = model.body_weldid[model.geom_bodyid] == 0
    for column, (key, pair_columns, min_condim) in enumerate(_KINDS):
        if not (links := quantities.parts(key)):
            continue
        of_link = model.geom_bodyid == named.bodies(links)[:, None]
        touches = _can_touch(model, is_static) & ~is_static[:, None]  # (geoms, ground)
        geom_links, geoms = np.nonzero(of_link & touches.any(axis=1))
        first, second = model.pair_geom1, model.pair_geom2
        in_pair = (of_link[:, first] & is_static[second]) | (of_link[:, second] & is_static[first])
        pair_links, pairs = np.nonzero(in_pair)

        condims = np.zeros(len(links), int)
        np.maximum.at(condims, pair_links, model.pair_dim[pairs])
        if len(geoms):
            ground = np.flatnonzero(is_static)[touches[geoms].any(axis=0)]
            np.maximum.at(condims, geom_links, _prevail(model, geoms, ground, column, changes))
            friction = quantities.column(key, [links[index] for index in geom_links])
            changes.draws.append((Entries.of("geom_friction", geoms, column), friction))
        if len(pairs):
            friction = quantities.column(key, [links[index] for index in pair_links])
            entries = (Entries.of("pair_friction", pairs, each) for each in pair_columns)
            changes.draws += ((each, friction) for each in entries)
        _check_effect(key, links, condims, min_condim)


def _can_touch(model: Any, is_static: Mask) -> Mask:
    types, affinities = model.geom_contype, model.geom_conaffinity
    bits = types[:, None] & affinities[is_static] | affinities[:, None] & types[is_static]
    return np.asarray(bits != 0)


def _prevail(model: Any, geoms: Indices, ground: Indices, column: int, changes: Changes) -> Indices:
    """Let these geoms decide the friction, and keep all else. Return their contacts' `condim`."""
    priorities, friction = model.geom_priority, model.geom_friction[:, column]
    floor = ground[priorities[ground].argmax()]
    rank = np.sign(priorities[geoms] - priorities[floor])
    if len(outranked := geoms[rank < 0]):
        changes.constants.append((Entries.of("geom_priority", outranked), priorities[floor] + 1))
        for field in _OF_THE_WINNER:
            changes.constants.append((Entries.of(field, outranked), getattr(model, field)[floor]))
    if (rank == 0).any():
        peers = np.flatnonzero(priorities == priorities[floor])
        level_ground = np.intersect1d(ground, peers)
        if np.ptp(friction[level_ground]) or int(getattr(model.opt, "fricmix", 0)):
            raise InputError(
                "in this model, a link's friction cannot be set apart from the ground's. "
                "Give the link's geoms a higher priority."
            )
        # The ground gives way, and all that moves keeps what it had on it.
        moving = peers[model.body_weldid[model.geom_bodyid[peers]] != 0]
        as_before = np.maximum(friction[moving], friction[floor])
        changes.constants.append((Entries.of("geom_friction", moving, column), as_before))
        changes.constants.append((Entries.of("geom_friction", level_ground, column), _MIN_FRICTION))
    own, of_floor = model.geom_condim[geoms], model.geom_condim[floor]
    return np.asarray(np.select([rank > 0, rank < 0], [own, of_floor], np.maximum(own, of_floor)))


def _check_effect(key: str, links: list[str], condims: Indices, min_condim: int) -> None:
    for link, condim in zip(links, condims, strict=True):
        if condim < min_condim:
            cause = f"needs a condim of {min_condim}" if condim else "never touches the ground"
            name = key.replace(".", f".{link}.")
            raise InputError(f"{name} would do nothing: in the simulator's model, it {cause}.")
