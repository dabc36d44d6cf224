"""The fields of links' masses, joints' resistances, and gravity."""

from collections.abc import Callable

import mujoco
import numpy as np

from adr.adapters.mujoco.model import Changes, Entries, NamedModel
from adr.adapters.quantities import Quantities
from adr.core.arrays import Array, Indices
from adr.core.errors import InputError
from adr.core.inertia import INERTIA_ENTRIES, TENSOR, nearest_solid

_CENTER = [f"link.com_{axis}" for axis in "xyz"]
_TENSOR_KEYS = [f"link.{entry}" for entry in INERTIA_ENTRIES]
_JOINT_FIELDS = {
    "friction": "dof_frictionloss",
    "damping": "dof_damping",
    "armature": "dof_armature",
}


def change_masses(named: NamedModel, quantities: Quantities, changes: Changes) -> None:
    """Inertia grows with the mass, and a payload is a point at the center of mass."""
    model = named.model
    if links := quantities.parts("link.mass", "link.payload"):
        bodies = named.bodies(links)
        mass = quantities.column("link.mass", links, model.body_mass[bodies])
        payload = quantities.column("link.payload", links)
        changes.draws.append((Entries.of("body_mass", bodies), lambda x: mass(x) + payload(x)))
    reshaped = quantities.parts(*_TENSOR_KEYS)
    scaled = quantities.parts("link.mass", "link.inertia_scale")
    if scaled := [link for link in scaled if link not in reshaped]:
        moments, scale = model.body_inertia[named.bodies(scaled)], _scale(named, quantities, scaled)
        entries = Entries.of("body_inertia", named.bodies(scaled))
        changes.draws.append((entries, lambda x: moments * scale(x)))
    if reshaped:
        _change_tensors(named, quantities, reshaped, changes)
    for axis, key in enumerate(_CENTER):
        if links := quantities.parts(key):
            entries = Entries.of("body_ipos", _with_movable_frames(named, links, changes), axis)
            changes.draws.append((entries, quantities.column(key, links)))


def change_joints(named: NamedModel, quantities: Quantities, changes: Changes) -> None:
    for attribute, field in _JOINT_FIELDS.items():
        if joints := quantities.parts(key := f"joint.{attribute}"):
            dofs = named.model.jnt_dofadr[named.joints(joints)]
            changes.draws.append((Entries.of(field, dofs), quantities.column(key, joints)))


def change_gravity(named: NamedModel, quantities: Quantities, changes: Changes) -> None:
    """A slope tilts gravity about y, and the ground stays where it is."""
    if not (world := quantities.parts("world.gravity", "world.slope")):
        return
    length = float(np.linalg.norm(named.model.opt.gravity))
    x, y, z = named.model.opt.gravity / length if length else (0, 0, -1)
    size = quantities.column("world.gravity", world, length)
    slope = quantities.column("world.slope", world)

    def gravity(values: Array) -> Array:
        sin, cos = np.sin(slope(values)), np.cos(slope(values))
        return np.asarray(
            size(values) * np.hstack([x * cos + z * sin, y + 0 * sin, z * cos - x * sin])
        )

    changes.draws.append((Entries.of("opt.gravity", range(3)), gravity))


def _scale(named: NamedModel, quantities: Quantities, links: list[str]) -> Callable[[Array], Array]:
    """Return the factor of each link's inertia, shaped (robots, links, 1)."""
    nominal = named.model.body_mass[named.bodies(links)]
    mass = quantities.column("link.mass", links, nominal)
    scale = quantities.column("link.inertia_scale", links, 1)
    divisor = np.where(nominal > 0, nominal, 1)
    return lambda values: (mass(values) / divisor * scale(values))[..., None]


def _change_tensors(
    named: NamedModel, quantities: Quantities, links: list[str], changes: Changes
) -> None:
    model, bodies = named.model, _with_movable_frames(named, links, changes)
    axes = np.zeros((len(links), 9))
    for matrix, quaternion in zip(axes, model.body_iquat[bodies], strict=True):
        mujoco.mju_quat2Mat(matrix, quaternion)
    frames = axes.reshape(-1, 3, 3)
    tensors = frames * model.body_inertia[bodies, None] @ frames.swapaxes(1, 2)
    defaults = tensors[:, np.triu_indices(3)[0], np.triu_indices(3)[1]].T
    columns = [quantities.column(k, links, d) for k, d in zip(_TENSOR_KEYS, defaults, strict=True)]
    scale = _scale(named, quantities, links)

    def principal(values: Array) -> tuple[Array, Array]:
        entries = np.stack([column(values) for column in columns], axis=-1)
        moments, axes = np.linalg.eigh(nearest_solid(entries[..., TENSOR]))
        return moments * scale(values), axes * np.linalg.det(axes)[..., None, None]

    def quaternions(values: Array) -> Array:
        result = np.zeros((len(values), len(links), 4))
        for row, matrix in zip(
            result.reshape(-1, 4), principal(values)[1].reshape(-1, 9), strict=True
        ):
            mujoco.mju_mat2Quat(row, matrix)
        return result

    changes.draws.append((Entries.of("body_inertia", bodies), lambda x: principal(x)[0]))
    changes.draws.append((Entries.of("body_iquat", bodies), quaternions))


def _with_movable_frames(named: NamedModel, links: list[str], changes: Changes) -> Indices:
    """Return the bodies, and undo the compiler's shortcuts that tie frames to their inertia's."""
    model, bodies = named.model, named.bodies(links)
    for link, body in zip(links, bodies, strict=True):
        if model.body_simple[body] and model.body_dofnum[body]:
            raise InputError(
                f'MuJoCo has compiled link "{link}" as simple, which fixes its center of mass and '
                'its axes. Give its <body> simple="false".'
            )
    changes.constants.append((Entries.of("body_sameframe", bodies), 0))
    for kind in ("geom", "site"):
        carried = np.flatnonzero(np.isin(getattr(model, f"{kind}_bodyid"), bodies))
        changes.constants.append((Entries.of(f"{kind}_sameframe", carried), 0))
    return bodies
