"""Rigid-body motion in PyBullet.

PyBullet integrates by semi-implicit Euler, whose positions run half a step ahead of its
velocities. Taking that half step off the joints when they are read, and adding it when they are
set, gives the second-order position Verlet scheme at no cost.

A world has one time step and one gravity. A robot whose own step is `time_scale` times the world's
runs in scaled time: its velocities and dampings are `time_scale` times the true ones, and its
forces `time_scale²` times. Whatever its gravity then differs by acts on its links as a force.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.masses import Masses
from adr.sim.engines.bullet.scene import GRAVITY, Scene, Slot
from adr.sim.engines.protocol import StepInput
from adr.sim.model import catalogue
from adr.sim.model.kinematics import quaternions
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState

_SURFACE = {
    "lateralFriction": catalogue.SLIDING_FRICTION,
    "rollingFriction": catalogue.ROLLING_FRICTION,
    "spinningFriction": catalogue.SPINNING_FRICTION,
    "restitution": catalogue.RESTITUTION,
}
_NORMAL_FORCE_FIELD = 9  # In the tuples of `getContactPoints`.


class BulletEngine:
    """The `Engine` that runs many robots in each of a few PyBullet worlds."""

    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        self._rig = rig = model.rig
        self._time_step = time_step
        self._scene = scene = Scene(model, robots, time_step)
        self._slots = scene.slots
        self.close = scene.close
        self._masses = Masses(model, scene)
        self._free_bodies = [scene.sublinks[body.name][0].body for body in rig.free_bodies]
        # PyBullet places a base by its first sublink's center of mass and principal axes.
        layouts = [scene.layouts[body.name] for body in rig.free_bodies]
        self._centers = np.array([layout.centers[0] for layout in layouts])
        self._axes = np.array([layout.axes[0] for layout in layouts])

        self._time_scale = np.ones((robots, 1))
        self._extra_gravity = np.zeros((robots, 3))

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        self._time_scale[robots] = time_scale = physics.time_step / self._time_step
        self._extra_gravity[robots] = time_scale**2 * physics.gravity() - GRAVITY
        self._has_extra_gravity = bool(self._extra_gravity.any())
        slots = [self._slots[robot] for robot in robots]
        self._masses.reset(robots, physics)
        self._set_joints(slots, physics, joints, time_scale)
        if self._free_bodies:
            self._set_bodies(slots, bodies, time_scale[..., None])
        if self._rig.colliders:
            self._set_surfaces(slots, physics, time_scale)

    def step(self, inputs: StepInput, read_joints: bool) -> JointState | None:
        force_scale = self._time_scale**2
        motors = {pybullet.TORQUE_CONTROL: (force_scale * inputs.torque).tolist()}
        if inputs.friction is not None:
            motors[pybullet.VELOCITY_CONTROL] = (force_scale * inputs.friction).tolist()
        if inputs.armature is not None:
            self._masses.set_armature(np.arange(len(self._slots)), inputs.armature)
        if self._has_extra_gravity or (inputs.push is not None and inputs.push.any()):
            push = None if inputs.push is None else force_scale * inputs.push
            self._masses.apply_forces(self._extra_gravity, push)
        # One world at a time, while it is in the processor's cache.
        readings: list[float] = []
        for client, rows in self._scene.worlds.items():
            for mode, forces in motors.items():
                self._set_motors(self._slots[rows], mode, forces[rows])
            pybullet.stepSimulation(client)
            if read_joints:
                readings += self._read(self._slots[rows])
        return self._joint_state(readings, self._time_scale) if read_joints else None

    def joints(self, robots: Indices | None = None) -> JointState:
        if robots is None:
            return self._joint_state(self._read(self._slots), self._time_scale)
        readings = self._read([self._slots[robot] for robot in robots])
        return self._joint_state(readings, self._time_scale[robots])

    def bodies(self) -> BodyState:
        if not self._free_bodies:
            return BodyState.at_rest(np.empty((len(self._slots), 0, 4, 4)))
        rows = []
        for slot in self._slots:
            for index in self._free_bodies:
                body = slot.bodies[index]
                center, quaternion = pybullet.getBasePositionAndOrientation(body, slot.client)
                linear, angular = pybullet.getBaseVelocity(body, slot.client)
                matrix = pybullet.getMatrixFromQuaternion(quaternion)
                rows.append(center + linear + angular + matrix)
        table = np.array(rows).reshape(len(self._slots), len(self._free_bodies), 6, 3)
        rotation = table[:, :, 3:] @ self._axes.mT
        offset = np.einsum("rbij,bj->rbi", rotation, self._centers)
        linear, angular = (table[:, :, row] / self._time_scale[..., None] for row in (1, 2))
        position = table[:, :, 0] - offset
        return BodyState(position, rotation, linear - np.cross(angular, offset), angular)

    def contact_forces(self) -> Array:
        forces = np.zeros((len(self._slots), len(self._rig.colliders)))
        for column, collider in enumerate(self._rig.colliders):
            for row, slot in enumerate(self._slots):
                body, link, client = slot.ids(self._scene.sublinks[collider.name][0])
                points = pybullet.getContactPoints(body, linkIndexA=link, physicsClientId=client)
                forces[row, column] = sum(point[_NORMAL_FORCE_FIELD] for point in points)
        return forces / self._time_scale**2

    def _read(self, slots: list[Slot]) -> list[float]:
        """Return each joint's position and velocity in turn, as PyBullet has them."""
        get_states = pybullet.getJointStates
        joints = self._scene.joints
        readings: list[float] = []
        if not joints:
            return readings
        # Each robot's tuples are dropped at once, or the garbage collector would keep waking up.
        for slot in slots:
            for state in get_states(slot.bodies[0], joints, slot.client):
                readings.append(state[0])
                readings.append(state[1])
        return readings

    def _joint_state(self, readings: list[float], time_scale: Array) -> JointState:
        table = np.fromiter(readings, float, len(readings)).reshape(
            len(time_scale), self._rig.joint_count, 2
        )
        position, velocity = table[..., 0], table[..., 1]
        return JointState(position - velocity * (self._time_step / 2), velocity / time_scale)

    def _set_motors(self, slots: list[Slot], mode: int, forces: list[Any]) -> None:
        send = pybullet.setJointMotorControlArray
        joints = self._scene.joints
        if not joints:
            return
        zeros, ones = [0.0] * len(joints), [1.0] * len(joints)
        for slot, row in zip(slots, forces, strict=True):
            # Targets, forces and gains by position: by name, the call takes nearly twice as long.
            send(slot.bodies[0], joints, mode, zeros, zeros, row, zeros, ones, slot.client)

    def _set_joints(
        self, slots: list[Slot], physics: Physics, start: JointState, time_scale: Array
    ) -> None:
        velocity = time_scale * start.velocity
        position = start.position + velocity * self._time_step / 2
        friction = time_scale**2 * physics[catalogue.FRICTION]
        damping = time_scale * physics[catalogue.DAMPING]
        joints = self._scene.joints
        # A motor that holds speed zero with a limited force is Coulomb friction, with stiction.
        self._set_motors(slots, pybullet.VELOCITY_CONTROL, friction.tolist())
        for slot, angles, speeds, dampings in _rows(slots, position, velocity, damping):
            body, client = slot.bodies[0], slot.client
            for joint, angle, speed in zip(joints, angles, speeds, strict=True):
                pybullet.resetJointState(body, joint, angle, speed, client)
            for column, (rotor, link) in self._scene.rotors.items():
                if rotor != 0:  # A flywheel, and not the robot itself.
                    pybullet.resetJointState(slot.bodies[rotor], link, 0.0, speeds[column], client)
                pybullet.changeDynamics(
                    body, joints[column], jointDamping=dampings[column], physicsClientId=client
                )

    def _set_bodies(self, slots: list[Slot], start: BodyState, time_scale: Array) -> None:
        offset = np.einsum("rbij,bj->rbi", start.rotation, self._centers)
        orientation = quaternions(start.rotation @ self._axes)
        velocity = time_scale * (start.velocity + np.cross(start.spin, offset))
        angular_velocity = time_scale * start.spin
        centers = start.position + offset
        for slot, *row in _rows(slots, centers, orientation, velocity, angular_velocity):
            for index, center, quat, linear, angular in zip(self._free_bodies, *row, strict=True):
                body = slot.bodies[index]
                pybullet.resetBasePositionAndOrientation(body, center, quat, slot.client)
                pybullet.resetBaseVelocity(body, linear, angular, slot.client)

    def _set_surfaces(self, slots: list[Slot], physics: Physics, time_scale: Array) -> None:
        stiffness = time_scale**2 * physics[catalogue.CONTACT_STIFFNESS]
        damping = time_scale * physics[catalogue.CONTACT_DAMPING]
        for slot, *row in _rows(slots, physics.stack(_SURFACE.values()), stiffness, damping):
            for collider, surface, spring, damper in zip(self._rig.colliders, *row, strict=True):
                body, link, client = slot.ids(self._scene.sublinks[collider.name][0])
                settings = dict(zip(_SURFACE, surface, strict=True))
                # A contact that acts ahead of time brakes the body, and leaves nothing to bounce.
                settings["contactProcessingThreshold"] = 0 if settings["restitution"] else 1
                if spring < np.inf:
                    settings.update(contactStiffness=spring, contactDamping=damper)
                pybullet.changeDynamics(body, link, physicsClientId=client, **settings)
                # This also drops the contacts that the last episode left.
                group = slot.collision_group
                pybullet.setCollisionFilterGroupMask(body, link, group, group, client)


def _rows(slots: list[Slot], *arrays: Array) -> Iterator[tuple[Any, ...]]:
    """Pair each slot with its row of every array, as lists, which PyBullet reads faster."""
    return zip(slots, *(array.tolist() for array in arrays), strict=True)
