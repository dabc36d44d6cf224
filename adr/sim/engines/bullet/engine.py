"""Rigid-body motion in PyBullet.

PyBullet integrates by semi-implicit Euler, whose positions run half a step ahead of its
velocities. Taking that half step off the joints when they are read, and adding it when they are
set, gives the second-order position Verlet scheme at no cost.

A world has one time step and one gravity. A robot whose own step is `pace` times the world's runs
in scaled time: its velocities and dampings are `pace` times the true ones, and its forces `pace²`
times. Whatever its gravity then differs by is applied to each of its links as a force.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array, Indices
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.masses import Masses
from adr.sim.engines.bullet.scene import GRAVITY, Scene, Slot
from adr.sim.model import catalogue
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, Drive, JointState

_SURFACE = {
    "lateralFriction": catalogue.SLIDING,
    "rollingFriction": catalogue.ROLLING,
    "spinningFriction": catalogue.SPINNING,
    "restitution": catalogue.RESTITUTION,
}
_NORMAL_FORCE = 9


class BulletEngine:
    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        self._rig = rig = model.rig
        self._time_step = time_step
        self._scene = scene = Scene(model, robots, time_step)
        self._robots = [(slot.client, slot.bodies[0]) for slot in scene.slots]
        self._masses = Masses(model, scene)
        self._free = [scene.places[body.name][0][0] for body in rig.free_bodies]
        # PyBullet places a base by its first piece's center and principal axes.
        layouts = [scene.layouts[body.name] for body in rig.free_bodies]
        self._centers = np.array([layout.centers[0] for layout in layouts])
        self._turns = np.array([layout.turns[0] for layout in layouts])

        self._pace = np.ones((robots, 1))
        self._more_gravity = np.zeros((robots, 3))
        self._has_more_gravity = False

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        self._pace[robots] = pace = physics.time_step / self._time_step
        self._more_gravity[robots] = pace**2 * physics.gravity() - GRAVITY
        self._has_more_gravity = bool(self._more_gravity.any())
        slots = [self._scene.slots[robot] for robot in robots]
        self._masses.reset(robots, physics)
        self._set_joints(slots, physics, joints, pace)
        if self._free:
            self._set_bodies(slots, bodies, pace[..., None])
        if self._rig.colliders:
            self._set_surfaces(slots, physics, pace)

    def step(self, drive: Drive, read: bool) -> JointState | None:
        scale = self._pace**2
        motors = {pybullet.TORQUE_CONTROL: (scale * drive.torque).tolist()}
        if drive.friction is not None:
            motors[pybullet.VELOCITY_CONTROL] = (scale * drive.friction).tolist()
        if drive.armature is not None:
            self._masses.set_armature(np.arange(len(scale)), drive.armature)
        if self._has_more_gravity or (drive.push is not None and drive.push.any()):
            self._masses.apply(
                self._more_gravity, None if drive.push is None else scale * drive.push
            )
        # One world at a time, while it is in the processor's cache.
        numbers: list[float] = []
        for client, rows in self._scene.worlds.items():
            for mode, forces in motors.items():
                self._set_motors(self._robots[rows], mode, forces[rows])
            pybullet.stepSimulation(client)
            if read:
                numbers += self._read(self._robots[rows])
        return self._state(numbers, self._pace) if read else None

    def joints(self, robots: Indices | None = None) -> JointState:
        if robots is None:
            return self._state(self._read(self._robots), self._pace)
        return self._state(self._read([self._robots[i] for i in robots]), self._pace[robots])

    def bodies(self) -> BodyState:
        if not self._free:
            return BodyState.at_rest(np.empty((len(self._robots), 0, 4, 4)))
        rows = []
        for slot in self._scene.slots:
            for body in (slot.bodies[index] for index in self._free):
                position, quaternion = pybullet.getBasePositionAndOrientation(body, slot.client)
                velocity, spin = pybullet.getBaseVelocity(body, slot.client)
                rows.append(
                    position + velocity + spin + pybullet.getMatrixFromQuaternion(quaternion)
                )
        table = np.array(rows).reshape(len(self._robots), len(self._free), 6, 3)
        rotation = table[:, :, 3:] @ self._turns.mT
        arm = np.einsum("rbij,bj->rbi", rotation, self._centers)
        velocity, spin = (table[:, :, row] / self._pace[..., None] for row in (1, 2))
        return BodyState(table[:, :, 0] - arm, rotation, velocity - np.cross(spin, arm), spin)

    def contact_forces(self) -> Array:
        forces = np.zeros((len(self._robots), len(self._rig.colliders)))
        for column, collider in enumerate(self._rig.colliders):
            body, link = self._scene.places[collider.name][0]
            for row, slot in enumerate(self._scene.slots):
                points = pybullet.getContactPoints(
                    bodyA=slot.bodies[body], linkIndexA=link, physicsClientId=slot.client
                )
                forces[row, column] = sum(point[_NORMAL_FORCE] for point in points)
        return forces / self._pace**2

    def close(self) -> None:
        self._scene.close()

    def _read(self, robots: list[tuple[int, int]]) -> list[float]:
        read, joints, numbers = pybullet.getJointStates, self._scene.joints, []
        # Each robot's tuples are dropped at once, or the garbage collector would keep waking up.
        for client, body in robots:
            for state in read(body, joints, client):
                numbers.append(state[0])
                numbers.append(state[1])
        return numbers

    def _state(self, numbers: list[float], pace: Array) -> JointState:
        table = np.fromiter(numbers, float, len(numbers)).reshape(len(pace), -1, 2)
        position, velocity = table[..., 0], table[..., 1]
        return JointState(position - velocity * (self._time_step / 2), velocity / pace)

    def _set_motors(self, robots: list[tuple[int, int]], mode: int, forces: list[Any]) -> None:
        send, joints = pybullet.setJointMotorControlArray, self._scene.joints
        zeros, ones = [0.0] * len(joints), [1.0] * len(joints)
        for (client, body), row in zip(robots, forces, strict=True):
            # Targets, forces and gains by position: by name, the call takes nearly twice as long.
            send(body, joints, mode, zeros, zeros, row, zeros, ones, client)

    def _set_joints(
        self, slots: list[Slot], physics: Physics, start: JointState, pace: Array
    ) -> None:
        velocity = pace * start.velocity
        position = start.position + velocity * self._time_step / 2
        friction, damping = pace**2 * physics[catalogue.FRICTION], pace * physics[catalogue.DAMPING]
        joints = self._scene.joints
        for slot, (angles, speeds, frictions, dampings) in _rows(
            slots, position, velocity, friction, damping
        ):
            body, client = slot.bodies[0], slot.client
            for joint, angle, speed in zip(joints, angles, speeds, strict=True):
                pybullet.resetJointState(body, joint, angle, speed, client)
            # A motor that holds speed zero with a limited force is Coulomb friction, with stiction.
            pybullet.setJointMotorControlArray(
                body, joints, pybullet.VELOCITY_CONTROL, forces=frictions, physicsClientId=client
            )
            for column, (rotor, link) in self._scene.rotors.items():
                if rotor:  # A flywheel, and not the robot itself.
                    pybullet.resetJointState(slot.bodies[rotor], link, 0.0, speeds[column], client)
                pybullet.changeDynamics(
                    body, joints[column], jointDamping=dampings[column], physicsClientId=client
                )

    def _set_bodies(self, slots: list[Slot], start: BodyState, pace: Array) -> None:
        arm = np.einsum("rbij,bj->rbi", start.rotation, self._centers)
        turns = Rotation.from_matrix((start.rotation @ self._turns).reshape(-1, 3, 3))
        quaternion = turns.as_quat().reshape(*arm.shape[:2], 4)
        velocity = pace * (start.velocity + np.cross(start.spin, arm))
        for slot, row in _rows(
            slots, start.position + arm, quaternion, velocity, pace * start.spin
        ):
            for index, place, turn, linear, angular in zip(self._free, *row, strict=True):
                pybullet.resetBasePositionAndOrientation(
                    slot.bodies[index], place, turn, slot.client
                )
                pybullet.resetBaseVelocity(slot.bodies[index], linear, angular, slot.client)

    def _set_surfaces(self, slots: list[Slot], physics: Physics, pace: Array) -> None:
        surface = np.stack([physics[quantity] for quantity in _SURFACE.values()], axis=-1)
        stiffness = pace**2 * physics[catalogue.CONTACT_STIFFNESS]
        for slot, row in _rows(
            slots, surface, stiffness, pace * physics[catalogue.CONTACT_DAMPING]
        ):
            for collider, values, spring, damper in zip(self._rig.colliders, *row, strict=True):
                body, link = self._scene.places[collider.name][0]
                settings = dict(zip(_SURFACE, values, strict=True))
                # A contact that acts ahead of time brakes the body, and leaves nothing to bounce.
                settings["contactProcessingThreshold"] = 0 if settings["restitution"] else 1
                if spring < np.inf:
                    settings.update(contactStiffness=spring, contactDamping=damper)
                pybullet.changeDynamics(
                    slot.bodies[body], link, physicsClientId=slot.client, **settings
                )
                # This also drops the contacts that the last episode left.
                pybullet.setCollisionFilterGroupMask(
                    slot.bodies[body], link, slot.group, slot.group, slot.client
                )


def _rows(slots: list[Slot], *arrays: Array) -> Iterator[tuple[Slot, tuple[Any, ...]]]:
    """Pair each slot with its row of every array, as lists, which PyBullet reads faster."""
    return zip(slots, zip(*(array.tolist() for array in arrays), strict=True), strict=True)
