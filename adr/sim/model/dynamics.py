"""Rigid-body dynamics of a robot on a fixed base, for many states at once.

Inverse dynamics is linear in ten *inertial values* of each joint's body: its mass, its first moment
of mass, and its inertia about the joint's frame. A joint's body is all that is fixed to its child.
"""

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.robot import Joint, Robot

_UPPER = np.triu_indices(3)


def motion_terms(joint: Joint) -> Array:
    """Return the four transforms whose sum, with `motion_weights`, is the joint's motion."""
    positions = np.arange(4.0)  # Any four determine them.
    terms = np.linalg.solve(motion_weights(positions), joint.motion(positions).reshape(4, 16))
    return terms.reshape(4, 4, 4)


def motion_weights(position: Array, axis: int = -1) -> Array:
    weights = [np.ones_like(position), position, np.cos(position), np.sin(position)]
    return np.stack(weights, axis=axis)


class RigidBodies:
    """A robot's tree of joints. States are shaped (samples, joints)."""

    def __init__(self, robot: Robot) -> None:
        joints = robot.movable_joints
        self._axes = np.array([joint.axis for joint in joints])
        self._turns = np.array([joint.kind == "revolute" for joint in joints])
        mounts = [_mount(robot, joint.parent) for joint in joints]
        self._parents = [parent for parent, _ in mounts]
        self._order = np.argsort([len(robot.chain(joint.child)) for joint in joints]).tolist()
        terms = [
            offset @ joint.origin.matrix() @ motion_terms(joint)
            for joint, (_, offset) in zip(joints, mounts, strict=True)
        ]
        self._terms = np.reshape(terms, (len(joints), 4, 16))
        # Whether the joint of each row moves the body of each column
        self.carries = np.array([[a in robot.chain(b.child) for b in joints] for a in joints])
        links = [_mount(robot, link.name) for link in robot.moving_links]
        self._in_body = np.equal.outer(np.arange(len(joints)), [body for body, _ in links])
        self._offsets = np.array([offset for _, offset in links])

    def inertial_values(self, mass: Array, center: Array, tensor: Array) -> Array:
        """Merge the moving links' inertials into the bodies' values, shaped (..., joints, 10)."""
        rotation, place = self._offsets[:, :3, :3], self._offsets[:, :3, 3]
        center = (rotation @ center[..., None])[..., 0] + place
        spread = mass[..., None, None] * center[..., :, None] * center[..., None, :]
        trace = np.trace(spread, axis1=-2, axis2=-1)[..., None, None]
        tensor = rotation @ tensor @ rotation.mT + trace * np.eye(3) - spread
        parts = [mass[..., None], mass[..., None] * center, tensor[..., *_UPPER]]
        merged: Array = self._in_body @ np.concatenate(parts, axis=-1)
        return merged

    def gravity_torque(self, position: Array, values: Array, gravity: Array) -> Array:
        """Return what it takes to hold still, for one robot's `inertial_values`."""
        rotation, place, axis = self._frames(position)
        moment = values[:, :1, None] * place + (rotation @ values[:, None, 1:4, None])[..., 0]
        carried_mass = (self.carries @ values[:, 0])[:, None, None]
        lever = np.tensordot(self.carries, moment, 1) - carried_mass * place
        weight = lever @ np.cross(np.eye(3), gravity)
        load = np.where(self._turns[:, None, None], weight, carried_mass * gravity)
        return np.asarray(-(axis * load).sum(axis=-1).T)

    def regressor(
        self, position: Array, velocity: Array, acceleration: Array, gravity: Array
    ) -> Array:
        """Return each joint's torque per inertial value, shaped (samples, joints, joints, 10)."""
        rotation, place, axis = self._frames(position)
        spin, spin_rate, linear = np.zeros((3, len(place) + 1, *place.shape[1:]))
        linear[-1] = -gravity  # The last row is the base's.
        result = np.zeros((len(position), *self.carries.shape, 10))
        for body in self._order:  # The recursion of Newton and Euler, in the base's frame
            parent = self._parents[body]
            arm = place[body] - (place[parent] if parent >= 0 else 0)
            rate, change = (axis[body] * each[:, body, None] for each in (velocity, acceleration))
            spin[body], spin_rate[body] = spin[parent], spin_rate[parent]
            linear[body] = linear[parent] + np.cross(spin_rate[parent], arm)
            linear[body] += np.cross(spin[parent], np.cross(spin[parent], arm))
            if self._turns[body]:
                spin[body] += rate
                spin_rate[body] += change + np.cross(spin[parent], rate)
            else:
                linear[body] += change + 2 * np.cross(spin[parent], rate)

            # How each joint that carries the body moves it
            joints = np.flatnonzero(self.carries[:, body])
            turns = self._turns[joints, None, None]
            swing = np.cross(axis[joints], place[body] - place[joints])
            twist = np.where(turns, swing, axis[joints]), turns * axis[joints]
            vectors = (linear[body], spin[body], spin_rate[body], *twist)
            local = (np.einsum("nij,...ni->...nj", rotation[body], each) for each in vectors)
            result[:, joints, body] = _power_per_value(*local).swapaxes(0, 1)
        return result

    def _frames(self, position: Array) -> tuple[Array, Array, Array]:
        """Return the bodies' rotations, origins and joint axes, shaped (joints, samples, ...)."""
        frames = (motion_weights(position.T) @ self._terms).reshape(*position.T.shape, 4, 4)
        for body in self._order:
            if (parent := self._parents[body]) >= 0:
                frames[body] = frames[parent] @ frames[body]
        rotation = frames[..., :3, :3]
        return rotation, frames[..., :3, 3], (rotation @ self._axes[:, None, :, None])[..., 0]


class GravityCompensation:
    """What a robot's controller adds to hold its weight. It knows only the model file's masses."""

    def __init__(self, robot: Robot) -> None:
        self._bodies, self._gravity = RigidBodies(robot), np.array(robot.gravity)
        links = robot.moving_links
        inertials = [(link.mass, link.center_of_mass.xyz, link.inertia_tensor()) for link in links]
        self._values = self._bodies.inertial_values(*map(np.array, zip(*inertials, strict=True)))

    def torque(self, reading: Array) -> Array:
        return self._bodies.gravity_torque(reading, self._values, self._gravity)


def _mount(robot: Robot, link: str) -> tuple[int, Array]:
    """Return the body that a link is part of, or −1 for the base, and its transform from that."""
    body, offset = -1, np.eye(4)
    for joint in robot.chain(link):
        if joint.kind == "fixed":
            offset = offset @ joint.origin.matrix()
        else:
            body, offset = robot.joint_names.index(joint.name), np.eye(4)
    return body, offset


def _power_per_value(
    linear: Array, spin: Array, spin_rate: Array, slide: Array, turn: Array
) -> Array:
    """Project a body's Newton-Euler wrench on the twist (`slide`, `turn`), value by value."""
    mass = (slide * linear).sum(axis=-1, keepdims=True)
    moment = np.cross(slide, spin_rate) + np.cross(np.cross(slide, spin), spin)
    moment += np.cross(linear, turn)
    outer = turn[..., :, None] * spin_rate[..., None, :]
    outer += np.cross(turn, spin)[..., :, None] * spin[..., None, :]
    inertia = (outer + outer.mT * (1 - np.eye(3)))[..., *_UPPER]
    return np.concatenate([mass, moment, inertia], axis=-1)
