"""The rules of a task, and what it gets to see. Arrays have a row for each robot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError, suggest
from adr.sim.model.camera import Camera
from adr.sim.model.rig import Control
from adr.sim.model.robot import Link, Robot, Shape
from adr.sim.state import BodyState

_SIZES = {"box": 3, "sphere": 1, "cylinder": 2}


@dataclass(frozen=True)
class Solid:
    """A loose object of even density."""

    name: str
    shape: Literal["box", "sphere", "cylinder"]
    size: tuple[float, ...]
    """A box's three sides, a sphere's radius, or a cylinder's radius and height."""
    mass: float
    friction: float = 1.0

    def link(self) -> Link:
        if self.shape not in _SIZES:
            raise InputError(f'no shape "{self.shape}". {suggest(self.shape, _SIZES, "Shapes")}')
        if (
            np.size(self.size) != (count := _SIZES[self.shape])
            or not np.min(self.size) > 0 < self.mass
        ):
            raise InputError(f'"{self.name}" needs a mass and {count} sizes, all above 0.')
        size = np.ravel(self.size).astype(float)
        # The mean square of each coordinate.
        if self.shape == "box":
            squares = size**2 / 12
        elif self.shape == "sphere":
            squares = size[[0, 0, 0]] ** 2 / 5
        else:
            squares = size[[0, 0, 1]] ** 2 / (4, 4, 12)
        x, y, z = (self.mass * squares).tolist()
        return Link(
            self.name,
            self.mass,
            inertia=(y + z, 0.0, 0.0, x + z, 0.0, x + y),
            collisions=(Shape(self.shape, tuple(size.tolist())),),
            friction=self.friction,
        )


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a task asks of the simulation. None leaves it to the config."""

    control: Control | None = None
    floating: bool | None = None
    control_period: float | None = None
    physics_step: float | None = None
    kp: float = 0.0
    kd: float = 0.0
    """Every joint's gains, unless the config has others."""
    actions: int | None = None
    """How many the policy gives, if not one for each joint."""
    objects: Sequence[Solid] = ()
    urdf_limits: bool = True
    """Whether the URDF's limits of position and effort apply."""
    passive: Sequence[str] = ()
    """The names of the joints without a motor."""
    camera: Camera | None = None

    def __post_init__(self) -> None:
        if self.control not in (None, *get_args(Control)):
            choices = suggest(str(self.control), get_args(Control), "Modes")
            raise InputError(f'no control is called "{self.control}". {choices}')
        for name in ("control_period", "physics_step", "actions"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if not all(isinstance(each, Solid) for each in self.objects):
            raise InputError("objects must be a list of adr.Solid.")
        if not isinstance(self.camera, Camera | None):
            raise InputError("camera must be an adr.Camera.")


@dataclass(frozen=True)
class Start:
    """How one episode begins. A pose is x, y, z, roll, pitch and yaw."""

    position: ArrayLike
    velocity: ArrayLike = 0.0
    goal: ArrayLike = ()
    """Any numbers that the task wants back throughout the episode."""
    base: Sequence[float] | None = None
    """The pose of a floating base. Without one it stands level, just on the ground."""
    objects: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Senses:
    """What a real robot could know, through its sensors' faults."""

    position: Array
    velocity: Array
    sensors: Mapping[str, Array]
    """`gyro`, `accelerometer` and `attitude` of a floating base; x, y, z and yaw of each object."""
    time: Array
    goal: Array


@dataclass(frozen=True)
class Truth:
    position: Array
    velocity: Array
    base: BodyState | None
    objects: Mapping[str, BodyState]
    time: Array
    goal: Array
    last_action: Array


class Task(Protocol):
    """It is built from the robot, and keeps no state between calls.

    It may also have a `setup`; `lost(truth)`, which ends episodes early, as failures; and
    `target(truth)`, a point to mark in animations and in a camera's frames.
    """

    duration: float
    """Of an episode, in seconds."""

    def start(self, rng: np.random.Generator) -> Start: ...

    def command(self, action: Array, senses: Senses) -> Array:
        """Turn actions of −1 to 1 into commands, shaped (robots, joints)."""

    def observe(self, senses: Senses) -> Array:
        """Return what the policy sees, shaped (robots, observations)."""

    def reward(self, truth: Truth, action: Array) -> Array:
        """Score one control step, with values of about 0 to 1, shaped (robots,)."""

    def on_track(self, truth: Truth) -> Mask:
        """An episode succeeds if it is on track after every step."""


def check_positive(name: str, value: object) -> None:
    if not (isinstance(value, int | float | np.number) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number above 0, not {value!r}.")


def require_joints(robot: Robot, kinds: list[str], demand: str) -> None:
    joints = robot.movable_joints
    if [joint.kind for joint in joints] != kinds:
        found = ", ".join(f"{joint.name} ({joint.kind})" for joint in joints)
        raise InputError(f"{demand}, and this has: {found}.")


def wrapped(angle: Array) -> Array:
    """Return the same angle from −π to π."""
    return (angle + math.pi) % (2 * math.pi) - math.pi
