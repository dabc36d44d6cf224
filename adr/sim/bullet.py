"""Rigid-body motion in PyBullet: copies of one robot, which never touch.

PyBullet has no armature. Here a joint that needs one is geared 1:1 to a flywheel on a stand of
its own, which adds inertia to that joint alone, exactly as armature does.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from adr.arrays import Array, Indices
from adr.sim.catalogue import ARMATURE, DAMPING, FRICTION, MASS, Model, Physics
from adr.sim.robot import Joint, JointState, Link, Robot
from adr.sim.urdf import write_urdf


@contextlib.contextmanager
def _silenced_stderr() -> Iterator[None]:
    sys.stderr.flush()
    saved = os.dup(2)
    with Path(os.devnull).open("w") as sink:
        os.dup2(sink.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


with _silenced_stderr():  # The import prints its build time, from C.
    import pybullet

GRAVITY = 9.81
_UNLIMITED = 1e9
_LEAST_INERTIA = 1e-10  # PyBullet takes an inertia of zero to be infinite.
_FLYWHEEL = Robot(
    links=(Link("stand"), Link("wheel", mass=1.0, inertia=(1.0, 0.0, 0.0, 1.0, 0.0, 1.0))),
    joints=(Joint("axle", "revolute", parent="stand", child="wheel"),),
)


class BulletEngine:
    """Advances many robots under joint torques.

    PyBullet integrates by semi-implicit Euler, whose positions run half a step ahead of its
    velocities. Taking that half step off when the state is read, and adding it when the state is
    set, gives the second-order position Verlet scheme at no cost.
    """

    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        self._time_step = time_step
        self._client = pybullet.connect(pybullet.DIRECT)
        # First, because a motor's force becomes an impulse by the time step in effect.
        pybullet.setTimeStep(time_step, physicsClientId=self._client)
        pybullet.setGravity(0, 0, -GRAVITY, physicsClientId=self._client)

        self._bodies = self._load(model.robot, robots)
        body = self._bodies[0]
        infos = [
            pybullet.getJointInfo(body, index, self._client)
            for index in range(pybullet.getNumJoints(body, self._client))
        ]
        index_of_link = {info[12].decode(): info[0] for info in infos}
        self._joints = [index_of_link[joint.child] for joint in model.robot.movable_joints]
        self._links = [index_of_link[link.name] for link in model.robot.moving_links]
        self._inertia_per_mass = [self._read_inertia_per_mass(link) for link in self._links]

        self._flywheels: dict[int, list[int]] = {}
        for column in np.flatnonzero(model.largest(ARMATURE) + model.largest(DAMPING)):
            self._flywheels[int(column)] = self._gear_flywheels(self._joints[column])

    def reset(self, robots: Indices, physics: Physics, start: JointState) -> None:
        """Give these robots new values and a new state. The arrays have a row for each."""
        position = start.position + start.velocity * self._time_step / 2
        # Half a step's damping, as inertia, turns PyBullet's explicit damping into the
        # trapezoidal rule, which is stable however light the link is.
        wheel_inertia = physics[ARMATURE] + physics[DAMPING] * self._time_step / 2
        for row, robot in enumerate(robots):
            body = self._bodies[robot]
            for column, link in enumerate(self._links):
                mass = physics[MASS][row, column]
                self._set_inertia(body, link, mass, mass * self._inertia_per_mass[column])
            for column, joint in enumerate(self._joints):
                self._set_resistance(
                    body, joint, physics[FRICTION][row, column], physics[DAMPING][row, column]
                )
                velocity = start.velocity[row, column]
                pybullet.resetJointState(body, joint, position[row, column], velocity, self._client)
            for column, wheels in self._flywheels.items():
                inertia = max(wheel_inertia[row, column], _LEAST_INERTIA)
                self._set_inertia(wheels[robot], 0, 1.0, np.full(3, inertia))
                velocity = start.velocity[row, column]
                pybullet.resetJointState(wheels[robot], 0, 0.0, velocity, self._client)

    def step(self, torque: Array) -> None:
        """Advance one physics step under torques in N·m (or N), shaped (robots, joints)."""
        for body, forces in zip(self._bodies, torque.tolist(), strict=True):
            pybullet.setJointMotorControlArray(
                body,
                self._joints,
                pybullet.TORQUE_CONTROL,
                forces=forces,
                physicsClientId=self._client,
            )
        pybullet.stepSimulation(self._client)

    def state(self) -> JointState:
        states = [
            state
            for body in self._bodies
            for state in pybullet.getJointStates(body, self._joints, self._client)
        ]
        shape = (len(self._bodies), len(self._joints))
        position = np.array([state[0] for state in states]).reshape(shape)
        velocity = np.array([state[1] for state in states]).reshape(shape)
        return JointState(position - velocity * self._time_step / 2, velocity)

    def close(self) -> None:
        if self._client >= 0:  # The next engine reuses the number, and must not be disconnected.
            pybullet.disconnect(self._client)
            self._client = -1

    def _load(self, robot: Robot, count: int) -> list[int]:
        # PyBullet caches a URDF by its path, so every robot gets a path never used before.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "robot.urdf")
            path.write_bytes(write_urdf(robot))
            bodies = [
                pybullet.loadURDF(
                    str(path),
                    useFixedBase=True,
                    flags=pybullet.URDF_USE_INERTIA_FROM_FILE,
                    physicsClientId=self._client,
                )
                for _ in range(count)
            ]
        for body in bodies:
            # PyBullet's defaults slow every link, clamp its speed and let bodies be paired up.
            pybullet.changeDynamics(
                body,
                -1,
                linearDamping=0,
                angularDamping=0,
                maxJointVelocity=_UNLIMITED,
                physicsClientId=self._client,
            )
            for link in range(-1, len(robot.joints)):
                pybullet.setCollisionFilterGroupMask(body, link, 0, 0, self._client)
        return bodies

    def _gear_flywheels(self, joint: int) -> list[int]:
        wheels = self._load(_FLYWHEEL, len(self._bodies))
        origin = (0, 0, 0)
        for body, wheel in zip(self._bodies, wheels, strict=True):
            self._set_resistance(wheel, 0, friction=0.0, damping=0.0)
            gear = pybullet.createConstraint(
                *(body, joint, wheel, 0, pybullet.JOINT_GEAR, Joint.axis, origin, origin),
                physicsClientId=self._client,
            )
            pybullet.changeConstraint(
                gear, gearRatio=-1, maxForce=_UNLIMITED, physicsClientId=self._client
            )
        return wheels

    def _read_inertia_per_mass(self, link: int) -> Array:
        mass, _, inertia = pybullet.getDynamicsInfo(self._bodies[0], link, self._client)[:3]
        return np.array(inertia) / mass if mass > 0 else np.zeros(3)

    def _set_inertia(self, body: int, link: int, mass: float, inertia: Array) -> None:
        # Always together: given a mass alone, PyBullet makes up an inertia.
        pybullet.changeDynamics(
            body,
            link,
            mass=mass,
            localInertiaDiagonal=inertia.tolist(),
            physicsClientId=self._client,
        )

    def _set_resistance(self, body: int, joint: int, friction: float, damping: float) -> None:
        # A motor that holds speed zero with a limited force is Coulomb friction, with stiction.
        pybullet.setJointMotorControl2(
            body,
            joint,
            pybullet.VELOCITY_CONTROL,
            targetVelocity=0,
            force=friction,
            physicsClientId=self._client,
        )
        pybullet.changeDynamics(body, joint, jointDamping=damping, physicsClientId=self._client)
