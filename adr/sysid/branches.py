"""Finds the parts of a robot that move apart from each other, such as the legs of a held base.

One replay can then try a change in each, which divides the cost of a Jacobian by their number.
"""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model import catalogue
from adr.sim.model.names import quantity_of
from adr.sim.model.physics import Model


def same_branch(model: Model) -> Mask:
    """Tell for each two joints whether one's motion can affect the other's."""
    rig, robot = model.rig, model.rig.robot
    shares_supply = model.uses(catalogue.SUPPLY_SAG).any()
    if rig.actuator or robot.extras or shares_supply or robot.floating:
        return np.ones((rig.joint_count,) * 2, bool)
    roots = {joint.name: _root(model, joint.child) for joint in robot.movable_joints}
    for joint in rig.followers:
        assert joint.mimic
        old, new = roots[joint.name], roots[joint.mimic[0]]
        roots = {name: new if root == old else root for name, root in roots.items()}
    same: Mask = np.equal.outer([*roots.values()], [*roots.values()])
    return same


def influence(model: Model) -> Mask:
    """Tell for each parameter which joints' motion it can affect."""
    robot, together = model.rig.robot, same_branch(model)
    if robot.floating:
        return np.ones((len(model.space), len(together)), bool)
    by_joint = dict(zip(robot.joint_names, together, strict=True))
    by_link = {link.name: by_joint[_root(model, link.name)] for link in robot.moving_links}
    affected = np.zeros((len(model.space), len(together)), bool)
    for row, parameter in zip(affected, model.space.parameters, strict=True):
        for target in parameter.targets:
            parts = by_link if quantity_of(target, model.rig).kind == "link" else by_joint
            row |= parts.get(target.partition(".")[2].rpartition(".")[0], True)
    return affected


def rounds_of(influences: Mask) -> Mask:
    """Group changes that affect no joint in common. The result is shaped (rounds, changes)."""
    rounds: list[Mask] = []
    for index, joints in enumerate(influences):
        has_room = (each for each in rounds if not (influences[each] & joints).any())
        if (members := next(has_room, None)) is None:
            rounds.append(members := np.zeros(len(influences), bool))
        members[index] = True
    return np.array(rounds)


def split_rounds(changes: Array, rounds: Mask, influences: Mask) -> Array:
    """Return each change's own part of what the rounds did to residuals, as a column each."""
    by_joint = changes.reshape(len(rounds), -1, influences.shape[1])
    own = by_joint[rounds.argmax(axis=0)] * influences[:, None]
    return np.asarray(own.reshape(len(influences), -1).T)


def _root(model: Model, link: str) -> str:
    return next(joint.name for joint in model.rig.robot.chain(link) if joint.kind != "fixed")
