"""Rigid-body motion in MuJoCo.

Armature, friction, damping, gravity and the time step are MuJoCo's own. Its integrator is
semi-implicit too, so the joints get the same half-step correction as in PyBullet.
"""

import copy
import math

import mujoco
import numpy as np

from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, join_names
from adr.sim.engines.mujoco.mjcf_writer import physics_mjcf
from adr.sim.engines.protocol import StepInput
from adr.sim.model import catalogue
from adr.sim.model.kinematics import principal_axes, quaternions
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState

_MAX_STEP, _MAX_STEP_WITH_GROUND = 0.0005, 0.0025
"""MuJoCo's damping is of first order, and needs the shorter step to be accurate."""
_MIN_MASS = 1e-9
_MIN_INERTIA = 1e-12
_MIN_FRICTION = 1e-5
_NOT_MODELED = (catalogue.RESTITUTION, catalogue.CONTACT_STIFFNESS, catalogue.CONTACT_DAMPING)

mujoco.set_mju_user_warning(lambda _: None)  # Or it writes a log file into the working directory.


class MujocoEngine:
    """The `Engine` that gives each robot an `MjModel` and an `MjData` of its own."""

    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        rig = model.rig
        max_step = _MAX_STEP_WITH_GROUND if rig.ground else _MAX_STEP
        self._substeps = math.ceil(time_step / max_step - 1e-9)
        rolling = model.uses(catalogue.ROLLING_FRICTION, catalogue.SPINNING_FRICTION).any()
        mjcf = physics_mjcf(rig, time_step / self._substeps, bool(rolling))
        template = mujoco.MjModel.from_xml_string(mjcf)
        copies = [copy.copy(template) for _ in range(robots)]
        self._slots = [(mj_model, mujoco.MjData(mj_model)) for mj_model in copies]
        self._half_step = np.zeros((robots, 1))

        joints = [template.joint(str(index)).id for index in range(rig.joint_count)]
        self._qpos, self._dofs = template.jnt_qposadr[joints], template.jnt_dofadr[joints]
        free = template.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
        self._free_qpos = template.jnt_qposadr[free, None] + np.arange(7)
        self._free_dofs = template.jnt_dofadr[free, None] + np.arange(6)
        self._bodies = [template.body(str(index)).id for index in range(len(rig.bodies))]
        self._pushed = self._bodies[rig.bodies.index(rig.pushed_link)]
        colliders = [self._bodies[rig.bodies.index(link)] for link in rig.colliders]
        self._collider_of = {body: column for column, body in enumerate(colliders)}
        # The two sides of each pair of geoms, as columns among the colliders, or −1 if static.
        sides = template.geom_bodyid[[template.pair_geom1, template.pair_geom2]].tolist()
        columns = [[self._collider_of.get(body, -1) for body in side] for side in sides]
        self._pair_sides = np.array(columns, np.intp)

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        _refuse_what_is_not_modeled(physics)
        self._half_step[robots] = half_step = physics.time_step / self._substeps / 2
        mass, center, tensor = physics.inertials()
        moments, axes = principal_axes(tensor)
        inertial_quaternions = quaternions(axes, scalar_first=True)
        gravity = physics.gravity()
        friction = self._pair_friction(physics)
        qpos = joints.position + joints.velocity * half_step
        orientations = quaternions(bodies.rotation, scalar_first=True)
        free_qpos = np.concatenate([bodies.position, orientations], axis=-1)
        free_qvel = np.concatenate([bodies.velocity, bodies.local(bodies.spin)], axis=-1)
        for row, robot in enumerate(robots):
            model, data = self._slots[robot]
            model.opt.timestep = 2 * half_step[row, 0]
            model.opt.gravity = gravity[row]
            model.body_mass[self._bodies] = np.maximum(mass[row], _MIN_MASS)
            model.body_inertia[self._bodies] = np.maximum(moments[row], _MIN_INERTIA)
            model.body_ipos[self._bodies] = center[row]
            model.body_iquat[self._bodies] = inertial_quaternions[row]
            model.dof_armature[self._dofs] = physics[catalogue.ARMATURE][row]
            model.dof_frictionloss[self._dofs] = physics[catalogue.FRICTION][row]
            model.dof_damping[self._dofs] = physics[catalogue.DAMPING][row]
            model.pair_friction[:] = friction[row]
            mujoco.mj_setConst(model, data)
            mujoco.mj_resetData(model, data)
            data.qpos[self._qpos] = qpos[row]
            data.qvel[self._dofs] = joints.velocity[row]
            data.qpos[self._free_qpos] = free_qpos[row]
            data.qvel[self._free_dofs] = free_qvel[row]

    def step(self, inputs: StepInput, read_joints: bool) -> JointState | None:
        for robot, (model, data) in enumerate(self._slots):
            data.qfrc_applied[self._dofs] = inputs.torque[robot]
            if inputs.friction is not None:
                model.dof_frictionloss[self._dofs] = inputs.friction[robot]
            if inputs.armature is not None:
                model.dof_armature[self._dofs] = inputs.armature[robot]
            if inputs.push is not None:
                data.xfrc_applied[self._pushed, :3] = inputs.push[robot]
            mujoco.mj_step(model, data, self._substeps)
        return self.joints() if read_joints else None

    def joints(self, robots: Indices | None = None) -> JointState:
        position, velocity = self._read(self._qpos, self._dofs)
        rows = slice(None) if robots is None else robots
        return JointState((position - velocity * self._half_step)[rows], velocity[rows])

    def bodies(self) -> BodyState:
        qpos, qvel = self._read(self._free_qpos, self._free_dofs)
        orientations = qpos[..., 3:].reshape(-1, 4).copy()
        rotation = np.empty((*qpos.shape[:2], 3, 3))
        for matrix, quaternion in zip(rotation.reshape(-1, 9), orientations, strict=True):
            mujoco.mju_quat2Mat(matrix, quaternion)
        angular_velocity = np.einsum("rbij,rbj->rbi", rotation, qvel[..., 3:])
        return BodyState(qpos[..., :3], rotation, qvel[..., :3], angular_velocity)

    def contact_forces(self) -> Array:
        forces = np.zeros((len(self._slots), len(self._collider_of)))
        wrench = np.zeros(6)
        for row, (model, data) in enumerate(self._slots):
            for contact, bodies in enumerate(model.geom_bodyid[data.contact.geom].tolist()):
                mujoco.mj_contactForce(model, data, contact, wrench)
                for body in self._collider_of.keys() & bodies:
                    forces[row, self._collider_of[body]] += wrench[0]
        return forces

    def close(self) -> None:
        self._slots.clear()

    def _read(self, qpos: Indices, dofs: Indices) -> tuple[Array, Array]:
        positions = np.array([data.qpos for _, data in self._slots])
        velocities = np.array([data.qvel for _, data in self._slots])
        return positions[:, qpos], velocities[:, dofs]

    def _pair_friction(self, physics: Physics) -> Array:
        """Combine the two sides' values as PyBullet does, shaped (robots, pairs, 5)."""

        def per_side(quantity: catalogue.Quantity, ground: float) -> Array:
            values = np.pad(physics[quantity], ((0, 0), (0, 1)), constant_values=ground)
            return values[:, self._pair_sides]

        lateral = per_side(catalogue.SLIDING_FRICTION, ground=1)
        sliding = lateral.prod(axis=1)
        spinning = (per_side(catalogue.SPINNING_FRICTION, ground=0) * lateral[:, ::-1]).sum(axis=1)
        rolling = (per_side(catalogue.ROLLING_FRICTION, ground=0) * lateral[:, ::-1]).sum(axis=1)
        friction = np.stack([sliding, sliding, spinning, rolling, rolling], axis=-1)
        return np.asarray(np.maximum(friction, _MIN_FRICTION))


def _refuse_what_is_not_modeled(physics: Physics) -> None:
    names = [
        quantity.name(part)
        for quantity in _NOT_MODELED
        for column, (part, neutral) in enumerate(quantity.defaults(physics.model.rig).items())
        if (physics[quantity][:, column] != neutral).any()
    ]
    if names:
        raise InputError(
            f"MuJoCo cannot model {join_names(names)}: its contacts follow time constants, and "
            "have no restitution, stiffness or damping of their own. Use PyBullet, or take them "
            "out with adr evaluate --at: restitution and damping at 0, and stiffness at inf."
        )
