"""Drives one simulated robot step by step, below the level of tasks."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from adr.sim.robot import Pose
from adr.sim.state import BodyState, JointState
from adr.sim.world import World

ENGINES = ["pybullet", "mujoco"]


@dataclass
class Path:
    """The state before each step."""

    position: np.ndarray
    velocity: np.ndarray
    base: BodyState | None
    last_forces: np.ndarray


def drive(config, commands, start=(0.0, 0.0), values=None, engine="pybullet", base=None, push=None):
    """`start` is the joints' position and velocity, and `base` a position, velocity and spin."""
    model = config.simulation.model
    shape = (1, len(model.rig.robot.movable_joints))
    joints = JointState(*(np.broadcast_to(np.array(each, float), shape).copy() for each in start))
    bodies = BodyState.at_rest(np.empty((1, 0, 4, 4)))
    if base is not None:
        place, velocity, spin = np.array(base, float)
        bodies = BodyState.at_rest(Pose(tuple(place)).matrix()[None, None])
        bodies = replace(bodies, velocity=velocity[None, None], spin=spin[None, None])
    states = []
    with closing(World(model, 1, engine)) as world:
        physics = model.physics(config.space.vector(values or {})[None])
        world.reset(np.arange(1), physics, joints, bodies)
        for command in commands:
            states.append([*vars(world.joints()).values(), *vars(world.bodies()).values()])
            world.step(np.broadcast_to(command, shape), None if push is None else np.array([push]))
        forces = world.contact_forces()[0]
    position, velocity, *free = (np.concatenate(each) for each in zip(*states, strict=True))
    return Path(position, velocity, None if base is None else BodyState(*free)[:, 0], forces)
