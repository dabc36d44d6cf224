"""Names what an engine cannot simulate of a model, without loading that engine."""

import numpy as np

from adr.core.errors import InputError, join_names
from adr.sim.model import catalogue
from adr.sim.model.physics import Model

_NOT_IN_MUJOCO = (catalogue.RESTITUTION, catalogue.CONTACT_STIFFNESS, catalogue.CONTACT_DAMPING)
_MAX_PYBULLET_LINKS = 128


def check_engine(model: Model) -> None:
    if model.rig.engine == "mujoco":
        _check_mujoco(model)
    else:
        _check_pybullet(model)


def _check_mujoco(model: Model) -> None:
    names = [
        quantity.name(part)
        for quantity in _NOT_IN_MUJOCO
        for part in np.compress(model.uses(quantity), list(quantity.defaults(model.rig)))
    ]
    if names:
        raise InputError(
            f"MuJoCo cannot model {join_names(names)}: its contacts follow time constants, and "
            "have no restitution, stiffness or damping of their own. Use PyBullet, or take them "
            "out, as with adr evaluate --at: restitution and damping at 0, and stiffness at inf."
        )


def _check_pybullet(model: Model) -> None:
    robot = model.rig.robot
    if robot.extras:
        raise InputError(
            f"PyBullet cannot model {'; '.join(robot.extras)}. "
            "Use robot.engine: mujoco, or take them out of the file."
        )
    # Each axis along which a center of mass varies takes one more link.
    axes = [model.maximum(axis) > model.minimum(axis) for axis in catalogue.CENTER_OF_MASS]
    extra = int((np.array(axes) | model.has_own_inertia)[:, : len(robot.moving_links)].sum())
    if len(robot.links) + extra > _MAX_PYBULLET_LINKS:
        centers = f", and {extra} more for the centers of mass and inertias that vary" * bool(extra)
        raise InputError(
            f"PyBullet takes {_MAX_PYBULLET_LINKS} links, and this robot has "
            f"{len(robot.links)}{centers}. Use robot.engine: mujoco, or merge the links that are "
            "fixed to each other."
        )
