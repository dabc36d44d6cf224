"""Rigid-body motion in MuJoCo.

Its integrator is semi-implicit too, so the joints get the same half-step correction as in PyBullet.
Its own damping is only of first order. So damping is a torque here, with half a step's worth added
to the armature: the trapezoidal rule, again as in PyBullet.
"""

import contextlib

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from adr.core.arrays import Array, Indices
from adr.sim.engines.mujoco.friction import PairFriction
from adr.sim.engines.mujoco.scene import CONTACTS_PER_LINK, compile_scene
from adr.sim.engines.protocol import StepInput
from adr.sim.model import catalogue
from adr.sim.model.kinematics import principal_axes, quaternions, rotation_matrices
from adr.sim.model.mjcf.write import MIN_INERTIA, MIN_MASS, body_name
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState

_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value
_SENSORS = mujoco.mjtDisableBit.mjDSBL_SENSOR.value


class MujocoEngine:
    """The `Engine` on a `mujoco.batch.Batch`, in which each robot has its own model's fields."""

    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        rig = model.rig
        scene = compile_scene(model, time_step)
        self._batch = batch = Batch(scene, robots, nthread=1)
        self._qpos, self._qvel, self._torque = batch.qpos, batch.qvel, batch.qfrc_applied
        self._armature = batch.expand("dof_armature")
        self._friction = batch.expand("dof_frictionloss")
        self._pair_friction = PairFriction(model, scene) if rig.colliders and scene.npair else None
        self._colliders = len(rig.colliders)
        self._half_step = np.zeros((robots, 1))
        self._damping = np.zeros((robots, rig.joint_count))

        joints = np.array([scene.joint(name).id for name in rig.robot.joint_names], np.intp)
        self._positions, self._dofs = scene.jnt_qposadr[joints], scene.jnt_dofadr[joints]
        self._bodies = [scene.body(body_name(link)).id for link in rig.bodies]
        self._pushed = self._bodies[rig.bodies.index(rig.pushed_link)]
        free = scene.body_jntadr[[scene.body(body_name(link)).id for link in rig.free_bodies]]
        self._free_positions = scene.jnt_qposadr[free, None] + np.arange(7)
        self._free_dofs = scene.jnt_dofadr[free, None] + np.arange(6)

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        self._half_step[robots] = physics.time_step / 2
        self._damping[robots] = physics[catalogue.DAMPING]
        self._set_fields(robots, physics)
        self._batch.set_const(np.sort(robots))
        self._batch.reset(np.sort(robots), stage=_NO_STAGE)
        rows = robots[:, None]
        self._qpos[rows, self._positions] = (
            joints.position + joints.velocity * physics.time_step / 2
        )
        self._qvel[rows, self._dofs] = joints.velocity
        if self._free_dofs.size:
            pose = bodies.position, quaternions(bodies.rotation, scalar_first=True)
            self._qpos[rows[..., None], self._free_positions] = np.concatenate(pose, axis=-1)
            twist = bodies.velocity, bodies.local(bodies.spin)
            self._qvel[rows[..., None], self._free_dofs] = np.concatenate(twist, axis=-1)

    def step(self, inputs: StepInput, read_joints: bool) -> JointState | None:
        dofs = self._dofs
        self._torque[:, dofs] = inputs.torque - self._damping * self._qvel[:, dofs]
        if inputs.friction is not None:
            self._friction[:, dofs] = inputs.friction
        if inputs.armature is not None:
            self._armature[:, dofs] = inputs.armature + self._damping * self._half_step
        if inputs.push is not None:
            self._batch.xfrc_applied[:, self._pushed, :3] = inputs.push
        try:
            self._batch.step()
        except SimulationError as error:  # These have diverged, and must be seen to have.
            self._qvel[error.ids] = np.nan
        return self.joints() if read_joints else None

    def joints(self, robots: Indices | None = None) -> JointState:
        velocity = self._qvel[:, self._dofs]
        position = self._qpos[:, self._positions] - velocity * self._half_step
        rows = slice(None) if robots is None else robots
        return JointState(position[rows], velocity[rows])

    def bodies(self) -> BodyState:
        if not self._free_dofs.size:
            return BodyState.at_rest(np.empty((self._batch.nsim, 0, 4, 4)))
        pose, twist = self._qpos[:, self._free_positions], self._qvel[:, self._free_dofs]
        rotation = rotation_matrices(pose[..., 3:])
        spin = np.einsum("rbij,rbj->rbi", rotation, twist[..., 3:])
        return BodyState(pose[..., :3], rotation, twist[..., :3], spin)

    def contact_forces(self) -> Array:
        """The sensors run only here, so these are the forces as the next step begins."""
        batch = self._batch
        if not self._colliders:
            return np.empty((batch.nsim, 0))
        readings, flags = batch.sensordata, batch.expand("opt.disableflags")
        flags &= ~_SENSORS
        with contextlib.suppress(SimulationError):
            batch.forward()
        flags |= _SENSORS
        forces = readings.reshape(batch.nsim, self._colliders, CONTACTS_PER_LINK, 3)
        return np.asarray(np.abs(forces[..., 0]).sum(axis=2))

    def close(self) -> None:
        """The batch is freed with this object."""

    def _set_fields(self, robots: Indices, physics: Physics) -> None:
        expand, rows = self._batch.expand, robots[:, None]
        expand("opt.timestep")[robots] = physics.time_step[:, 0]
        expand("opt.gravity")[robots] = physics.gravity()
        mass, center, tensor = physics.inertials()
        moments, axes = principal_axes(tensor)
        expand("body_mass")[rows, self._bodies] = np.maximum(mass, MIN_MASS)
        expand("body_inertia")[rows, self._bodies] = np.maximum(moments, MIN_INERTIA)
        expand("body_ipos")[rows, self._bodies] = center
        expand("body_iquat")[rows, self._bodies] = quaternions(axes, scalar_first=True)
        damping_inertia = physics[catalogue.DAMPING] * physics.time_step / 2
        self._armature[rows, self._dofs] = physics[catalogue.ARMATURE] + damping_inertia
        self._friction[rows, self._dofs] = physics[catalogue.FRICTION]
        if self._pair_friction is not None:
            expand("pair_friction")[robots] = self._pair_friction.of(physics)
