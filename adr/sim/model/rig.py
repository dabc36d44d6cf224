"""All that stays the same from one episode to the next: the robot, its control and its scene."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sim.model.camera import Camera, Prop, props_of
from adr.sim.model.robot import Link, Robot

Control = Literal["torque", "position", "velocity"]

LONGEST_STEP = 0.005
"""The longest physics step, in seconds."""
_COUPLED_STEP = 0.002
IMU = {
    "gyro": ("x", "y", "z"),
    "accelerometer": ("x", "y", "z"),
    "attitude": ("roll", "pitch", "yaw"),
}
TRACKED = ("x", "y", "z", "yaw")


def default_step(robot: Robot) -> float:
    """Shorter for several joints, whose Coriolis forces PyBullet integrates to first order only."""
    return LONGEST_STEP if len(robot.movable_joints) == 1 else _COUPLED_STEP


@dataclass(frozen=True)
class Rig:
    robot: Robot
    control: Control
    control_period: float
    physics_step: float
    """At most. The control period is divided evenly."""
    ground: bool
    """Whether there is a floor at z = 0. Without one, nothing collides."""
    objects: tuple[Link, ...] = ()
    actuator: Any = None
    """The class of a user's own actuator model."""
    passive: tuple[str, ...] = ()
    """The joints without a motor."""
    network: ActuatorNetwork | None = None
    """A learned actuator."""
    camera: Camera | None = None

    @cached_property
    def props(self) -> tuple[Prop, ...]:
        """All that the camera sees."""
        return props_of(self.camera, self.robot, self.objects) if self.camera else ()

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
        still = (link for link in self.robot.links if link not in self.bodies)
        return tuple(link for link in still if link.collisions and self.objects)

    @property
    def free_bodies(self) -> tuple[Link, ...]:
        return (*self.robot.links[: self.robot.floating], *self.objects)

    @cached_property
    def pushed(self) -> Link:
        """The link that pushes act on: the heaviest of a floating base, or else the outermost."""

        def depth(link: Link) -> int:
            return sum(joint.kind != "fixed" for joint in self.robot.chain(link.name))

        outward = -1 if self.robot.floating else 1
        massive = (link for link in self.robot.moving_links if link.mass)
        return max(massive, key=lambda link: (outward * depth(link), link.mass))

    @cached_property
    def sensors(self) -> dict[str, tuple[str, ...]]:
        """The axes of every sensor but the encoders: a floating base's IMU, and the trackers."""
        return (IMU if self.robot.floating else {}) | {each.name: TRACKED for each in self.objects}

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """The encoders, named as their joints, and then every other sensor's axes."""
        others = (f"{name}_{axis}" for name, axes in self.sensors.items() for axis in axes)
        return (*(joint.name for joint in self.robot.movable_joints), *others)
