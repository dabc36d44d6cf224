"""Drives one simulated robot step by step, below the level of tasks."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from adr.sim.model.robot import Pose
from adr.sim.state import BodyState, JointState
from adr.sim.world import World

ENGINES = ["pybullet", "mujoco"]


@dataclass
class Trajectory:
    """The state before each step, and the contact forces of the last one."""

    position: np.ndarray
    velocity: np.ndarray
    base: BodyState | None
    last_forces: np.ndarray


def drive(config, commands, start=(0.0, 0.0), values=None, engine="pybullet", base=None, push=None):
    """Apply one command in each physics step, and return the `Trajectory`.

    `start` is the joints' position and velocity. `base` is a floating base's position, velocity
    and angular velocity.
    """
    model = config.simulation.model
    shape = (1, model.rig.joint_count)
    joints = JointState(*(np.broadcast_to(np.array(part, float), shape).copy() for part in start))
    bodies = BodyState.at_rest(np.empty((1, 0, 4, 4)))
    if base is not None:
        position, velocity, spin = np.array(base, float)
        bodies = BodyState.at_rest(Pose(tuple(position)).matrix()[None, None])
        bodies = replace(bodies, velocity=velocity[None, None], spin=spin[None, None])
    states = []
    with closing(World(model, 1, engine)) as world:
        physics = model.physics(config.space.vector(values or {})[None])
        world.reset(np.arange(1), physics, joints, bodies)
        for command in commands:
            states.append([*vars(world.joints()).values(), *vars(world.bodies()).values()])
            world.step(np.broadcast_to(command, shape), None if push is None else np.array([push]))
        forces = world.contact_forces()[0]
    position, velocity, *free = map(np.concatenate, zip(*states, strict=True))
    return Trajectory(position, velocity, None if base is None else BodyState(*free)[:, 0], forces)


PENDULUM_LIMITS = {
    "link.arm.mass": [0.1, 2],
    "link.arm.inertia_scale": [0.5, 500],
    "link.arm.com_x": [-0.1, 0.1],
    "link.arm.com_z": [-0.6, -0.3],
    "link.arm.payload": [0, 1],
    "joint.hinge.friction": [0, 1],
    "joint.hinge.load_friction": [0, 0.5],
    "joint.hinge.damping": [0, 500],
    "joint.hinge.armature": [0, 20],
    "joint.hinge.backlash": [0, 0.5],
    "joint.hinge.compliance": [0, 0.5],
    "actuator.hinge.delay": [0, 0.1],
    "actuator.hinge.deadband": [0, 1],
    "actuator.hinge.torque_limit": [0.5, 1e9],
    "actuator.hinge.no_load_speed": [1, 1e9],
    "actuator.hinge.stall_ratio": [1, 5],
    "actuator.hinge.supply_sag": [0, 0.5],
    "actuator.hinge.thermal_derating": [0, 1],
    "actuator.hinge.thermal_time": [0.1, 10],
    "actuator.hinge.gain": [0.5, 2],
    "actuator.hinge.lag": [0, 0.1],
    "world.gravity": [1, 20],
    "world.slope": [-0.5, 0.5],
}
