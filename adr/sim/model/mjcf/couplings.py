"""Reads the equality constraints that make one joint mimic another."""

import mujoco
import numpy as np

from adr.sim.model.mjcf.actuators import joint_actuators
from adr.sim.model.mjcf.specs import Compiled
from adr.sim.model.robot import Mimic


def linear_couplings(model: Compiled) -> dict[int, tuple[str, Mimic]]:
    """Return the follower and what it mimics, by equality. A joint that follows never leads."""
    couplings: dict[int, tuple[str, Mimic]] = {}
    followers: set[int] = set()
    leaders: set[int] = set()
    on_joints = model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value
    for index in np.flatnonzero(on_joints & model.eq_active0.astype(bool)).tolist():
        follower, leader = int(model.eq_obj1id[index]), int(model.eq_obj2id[index])
        offset, factor, *higher = model.eq_data[index, :5].tolist()
        if leader < 0 or not factor or any(higher):
            continue
        offset += float(model.joint(follower).qpos0[0] - factor * model.joint(leader).qpos0[0])
        if joint_actuators(model, follower) and not joint_actuators(model, leader):
            follower, leader, factor, offset = leader, follower, 1 / factor, -offset / factor
        if follower not in followers | leaders and leader not in followers:
            followers.add(follower)
            leaders.add(leader)
            mimic = model.joint(leader).name, factor, offset
            couplings[index] = model.joint(follower).name, mimic
    return couplings
