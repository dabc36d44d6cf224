"""The fixed part of a simulation, which no parameter varies."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sim.model.camera import Camera, VisualBody, visual_bodies
from adr.sim.model.robot import Control, Joint, Link, Robot

EngineName = Literal["pybullet", "mujoco"]

LONGEST_STEP = 0.005  # The longest physics step, in seconds.
_MULTI_JOINT_STEP = 0.002
_XYZ = ("x", "y", "z")
_IMU_AXES = {"gyro": _XYZ, "accelerometer": _XYZ, "attitude": ("roll", "pitch", "yaw")}
_TRACKER_AXES = (*_XYZ, "yaw")


def default_engine(robot: Robot) -> EngineName:
    return "mujoco" if robot.mjcf else "pybullet"


def default_step(robot: Robot) -> float:
    """Return the physics step for a config that sets none."""
    # The engines integrate the Coriolis forces between several joints to first order only.
    step = LONGEST_STEP if len(robot.movable_joints) == 1 else _MULTI_JOINT_STEP
    return min(step, robot.time_step)


@dataclass(frozen=True)
class Rig:
    """The robot, its control and its scene: all that stays the same between episodes."""

    robot: Robot
    control: Control
    control_period: float
    physics_step: float  # The longest step allowed. The control period is divided evenly.
    ground: bool  # Whether there is a floor at z = 0.
    engine: EngineName = "pybullet"
    objects: tuple[Link, ...] = ()  # The file's, and then the task's
    actuator: Any = None  # The class of a user's own actuator model.
    passive: tuple[str, ...] = ()  # The joints without a motor.
    gravity_compensation: bool = False  # Whether the robot's controller adds it to the commands
    network: ActuatorNetwork | None = None
    camera: Camera | None = None
    is_period_stated: bool = field(default=True, compare=False)  # By the config or its task

    @property
    def joint_count(self) -> int:
        return len(self.robot.movable_joints)

    @cached_property
    def followers(self) -> tuple[Joint, ...]:
        """The joints that are tied to another. A URDF's mimic joint is free if it has a motor."""
        joints = (joint for joint in self.robot.movable_joints if joint.mimic)
        return tuple(joint for joint in joints if self.robot.mjcf or joint.name in self.passive)

    @cached_property
    def coupling(self) -> tuple[Array, Array]:
        """The matrix and the offsets with which `q @ matrix + offsets` puts followers in place."""
        names = self.robot.joint_names
        matrix, offsets = np.eye(len(names)), np.zeros(len(names))
        for joint in self.followers:
            assert joint.mimic
            leader, factor, offset = joint.mimic
            matrix[:, names.index(joint.name)] = factor * np.equal(names, leader)
            offsets[names.index(joint.name)] = offset
        return matrix, offsets

    @cached_property
    def visual_bodies(self) -> tuple[VisualBody, ...]:
        return visual_bodies(self.camera, self.robot, self.objects) if self.camera else ()

    @cached_property
    def bodies(self) -> tuple[Link, ...]:
        """Everything that moves."""
        return (*self.robot.moving_links, *self.objects)

    @cached_property
    def colliders(self) -> tuple[Link, ...]:
        return tuple(body for body in self.bodies if body.collisions and self.ground)

    @cached_property
    def fixtures(self) -> tuple[Link, ...]:
        """Links that never move, such as a table. To the objects they are as the ground is."""
        static = (link for link in self.robot.links if not self.robot.moves(link.name))
        return tuple(link for link in static if link.collisions and self.objects)

    @property
    def free_bodies(self) -> tuple[Link, ...]:
        """A floating base, and then the objects."""
        return (self.robot.links[0], *self.objects) if self.robot.floating else self.objects

    @cached_property
    def pushed_link(self) -> Link:
        """The link that pushes act on: the heaviest of a floating base, or else the outermost."""

        def depth(link: Link) -> int:
            return sum(joint.kind != "fixed" for joint in self.robot.chain(link.name))

        outward = -1 if self.robot.floating else 1
        massive = (link for link in self.robot.moving_links if link.mass)
        return max(massive, key=lambda link: (outward * depth(link), link.mass))

    @cached_property
    def sensors(self) -> dict[str, tuple[str, ...]]:
        """The axes of every sensor but the encoders: a floating base's IMU, and the trackers."""
        imu = _IMU_AXES if self.robot.floating else {}
        return imu | {link.name: _TRACKER_AXES for link in self.objects}

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """The encoders, named as their joints, and then every other sensor's axes."""
        others = (f"{name}_{axis}" for name, axes in self.sensors.items() for axis in axes)
        return (*(joint.name for joint in self.robot.movable_joints), *others)
