"""Rigid-body motion in MuJoCo, with a model of its own for each robot.

Armature, friction, damping, gravity and the time step are MuJoCo's own. Its integrator is
semi-implicit too, so the joints get the same half-step correction as in PyBullet.
"""

import copy
import math

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, listed
from adr.sim.engines.mujoco.mjcf import write_mjcf
from adr.sim.model import catalogue
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, Drive, JointState

_LONGEST_STEP, _LONGEST_STEP_ON_GROUND = 0.0005, 0.0025
"""MuJoCo's damping is of first order, and needs the shorter step to be accurate."""
_MIN_MASS, _MIN_INERTIA, _MIN_FRICTION = 1e-9, 1e-12, 1e-5
_NOT_MODELED = (catalogue.RESTITUTION, catalogue.CONTACT_STIFFNESS, catalogue.CONTACT_DAMPING)

mujoco.set_mju_user_warning(lambda _: None)  # Or it writes a log file into the working directory.


class MujocoEngine:
    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        rig = model.rig
        longest = _LONGEST_STEP_ON_GROUND if rig.ground else _LONGEST_STEP
        self._substeps = math.ceil(time_step / longest - 1e-9)
        rolls = bool(model.uses(catalogue.ROLLING, catalogue.SPINNING).any())
        first = mujoco.MjModel.from_xml_string(write_mjcf(rig, time_step / self._substeps, rolls))
        self._slots = [(each, mujoco.MjData(each)) for each in map(copy.copy, [first] * robots)]
        self._half_step = np.zeros((robots, 1))

        joints = [first.joint(str(index)).id for index in range(len(rig.robot.movable_joints))]
        self._positions, self._velocities = first.jnt_qposadr[joints], first.jnt_dofadr[joints]
        free = first.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
        self._free_positions = first.jnt_qposadr[free, None] + np.arange(7)
        self._free_velocities = first.jnt_dofadr[free, None] + np.arange(6)
        self._bodies = [first.body(str(index)).id for index in range(len(rig.bodies))]
        self._pushed = self._bodies[rig.bodies.index(rig.pushed)]
        # Each pair of geoms has its links' columns among the colliders, or −1 for what is still.
        column = {self._bodies[rig.bodies.index(link)]: i for i, link in enumerate(rig.colliders)}
        sides = first.geom_bodyid[[first.pair_geom1, first.pair_geom2]].tolist()
        self._columns = column
        self._sides = np.array([[column.get(body, -1) for body in side] for side in sides], np.intp)

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        _refuse_what_is_not_modeled(physics)
        self._half_step[robots] = half_step = physics.time_step / self._substeps / 2
        mass, center, tensor = physics.inertials()
        moments, axes = np.linalg.eigh(tensor)
        principal = _quaternions(axes * np.sign(np.linalg.det(axes))[..., None, None])
        free_positions = np.concatenate([bodies.position, _quaternions(bodies.rotation)], axis=-1)
        free_velocities = np.concatenate([bodies.velocity, bodies.local(bodies.spin)], axis=-1)
        gravity, friction = physics.gravity(), self._pair_friction(physics)
        for row, robot in enumerate(robots):
            model, data = self._slots[robot]
            model.opt.timestep, model.opt.gravity = 2 * half_step[row, 0], gravity[row]
            model.body_mass[self._bodies] = np.maximum(mass[row], _MIN_MASS)
            model.body_inertia[self._bodies] = np.maximum(moments[row], _MIN_INERTIA)
            model.body_ipos[self._bodies], model.body_iquat[self._bodies] = (
                center[row],
                principal[row],
            )
            model.dof_armature[self._velocities] = physics[catalogue.ARMATURE][row]
            model.dof_frictionloss[self._velocities] = physics[catalogue.FRICTION][row]
            model.dof_damping[self._velocities] = physics[catalogue.DAMPING][row]
            model.pair_friction[:] = friction[row]
            mujoco.mj_setConst(model, data)
            mujoco.mj_resetData(model, data)
            data.qpos[self._positions] = (
                joints.position[row] + joints.velocity[row] * half_step[row]
            )
            data.qvel[self._velocities] = joints.velocity[row]
            data.qpos[self._free_positions] = free_positions[row]
            data.qvel[self._free_velocities] = free_velocities[row]

    def step(self, drive: Drive, read: bool) -> JointState | None:
        for robot, (model, data) in enumerate(self._slots):
            data.qfrc_applied[self._velocities] = drive.torque[robot]
            if drive.friction is not None:
                model.dof_frictionloss[self._velocities] = drive.friction[robot]
            if drive.armature is not None:
                model.dof_armature[self._velocities] = drive.armature[robot]
            if drive.push is not None:
                data.xfrc_applied[self._pushed, :3] = drive.push[robot]
            mujoco.mj_step(model, data, self._substeps)
        return self.joints() if read else None

    def joints(self, robots: Indices | None = None) -> JointState:
        position, velocity = self._read(self._positions, self._velocities)
        rows = slice(None) if robots is None else robots
        return JointState((position - velocity * self._half_step)[rows], velocity[rows])

    def bodies(self) -> BodyState:
        position, velocity = self._read(self._free_positions, self._free_velocities)
        rotation = np.empty((*position.shape[:2], 3, 3))
        for matrix, quaternion in zip(
            rotation.reshape(-1, 9), position[..., 3:].reshape(-1, 4).copy(), strict=True
        ):
            mujoco.mju_quat2Mat(matrix, quaternion)
        spin = np.einsum("rbij,rbj->rbi", rotation, velocity[..., 3:])
        return BodyState(position[..., :3], rotation, velocity[..., :3], spin)

    def contact_forces(self) -> Array:
        forces, wrench = np.zeros((len(self._slots), len(self._columns))), np.zeros(6)
        for row, (model, data) in enumerate(self._slots):
            for index, bodies in enumerate(model.geom_bodyid[data.contact.geom].tolist()):
                mujoco.mj_contactForce(model, data, index, wrench)
                for body in self._columns.keys() & bodies:
                    forces[row, self._columns[body]] += wrench[0]
        return forces

    def close(self) -> None:
        self._slots.clear()

    def _read(self, positions: Indices, velocities: Indices) -> tuple[Array, Array]:
        return (
            np.array([data.qpos for _, data in self._slots])[:, positions],
            np.array([data.qvel for _, data in self._slots])[:, velocities],
        )

    def _pair_friction(self, physics: Physics) -> Array:
        """Combine the two sides' values as PyBullet does, shaped (robots, pairs, 5)."""

        def of_sides(quantity: catalogue.Quantity, ground: float) -> Array:
            values = np.pad(physics[quantity], ((0, 0), (0, 1)), constant_values=ground)
            return values[:, self._sides]

        grip = of_sides(catalogue.SLIDING, 1)
        sliding = grip.prod(axis=1)
        spinning, rolling = (
            (of_sides(each, 0) * grip[:, ::-1]).sum(axis=1)
            for each in (catalogue.SPINNING, catalogue.ROLLING)
        )
        friction = np.stack([sliding, sliding, spinning, rolling, rolling], axis=-1)
        floored: Array = np.maximum(friction, _MIN_FRICTION)
        return floored


def _refuse_what_is_not_modeled(physics: Physics) -> None:
    names = [
        quantity.name(part)
        for quantity in _NOT_MODELED
        for column, (part, neutral) in enumerate(quantity.defaults(physics.model.rig).items())
        if (physics[quantity][:, column] != neutral).any()
    ]
    if names:
        raise InputError(
            f"MuJoCo cannot model {listed(names)}: its contacts follow time constants, and have "
            "no restitution, stiffness or damping of their own. Use PyBullet, or take them out "
            "with adr evaluate --at: restitution and damping at 0, and stiffness at inf."
        )


def _quaternions(rotations: Array) -> Array:
    flat = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat(scalar_first=True)
    return np.reshape(flat, (*rotations.shape[:-2], 4))
