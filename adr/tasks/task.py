"""The interface of a task, and the data that it gets and gives. Arrays have a row per robot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError, suggest
from adr.sim.model.camera import Camera
from adr.sim.model.robot import Control, Link, Robot, Shape
from adr.sim.state import BodyState

_SIZE_COUNTS = {"box": 3, "sphere": 1, "cylinder": 2}


@dataclass(frozen=True)
class Solid:
    """A free rigid object of uniform density, such as a block to push."""

    name: str
    shape: Literal["box", "sphere", "cylinder"]
    size: tuple[float, ...]  # A box's sides, a sphere's radius, or a cylinder's radius and height.
    mass: float
    friction: float = 1.0

    def link(self) -> Link:
        if self.shape not in _SIZE_COUNTS:
            choices = suggest(self.shape, _SIZE_COUNTS, "Shapes")
            raise InputError(f'no shape "{self.shape}". {choices}')
        count = _SIZE_COUNTS[self.shape]
        if not (np.size(self.size) == count and np.min(self.size) > 0 and self.mass > 0):
            raise InputError(f'"{self.name}" needs a mass and {count} sizes, all above 0.')
        size = np.ravel(self.size).astype(float)
        if self.shape == "box":
            mean_squares = size**2 / 12
        elif self.shape == "sphere":
            mean_squares = size[[0, 0, 0]] ** 2 / 5
        else:
            mean_squares = size[[0, 0, 1]] ** 2 / (4, 4, 12)
        x, y, z = (self.mass * mean_squares).tolist()
        inertia = (y + z, 0.0, 0.0, x + z, 0.0, x + y)
        body = (Shape(self.shape, tuple(size.tolist())),)
        return Link(self.name, self.mass, inertia=inertia, collisions=body, friction=self.friction)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The settings that a task asks of the simulation. None leaves one to the config."""

    control: Control | None = None
    floating: bool | None = None
    control_period: float | None = None
    physics_step: float | None = None
    kp: ArrayLike = 0.0
    kd: ArrayLike = 0.0  # The PD gains of all joints or of each, unless the robot has its own.
    actions: int | None = None  # How many actions the policy gives, if not one for each joint.
    objects: Sequence[Solid] = ()
    urdf_limits: bool = True  # Whether the model file's limits of position and effort apply.
    passive: Sequence[str] = ()  # The names of the joints without a motor.
    camera: Camera | None = None

    def __post_init__(self) -> None:
        if self.control not in (None, *get_args(Control)):
            choices = suggest(str(self.control), get_args(Control), "Modes")
            raise InputError(f'no control is called "{self.control}". {choices}')
        for name in ("control_period", "physics_step", "actions"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if not all(isinstance(solid, Solid) for solid in self.objects):
            raise InputError("objects must be a list of adr.Solid.")
        if not isinstance(self.camera, Camera | None):
            raise InputError("camera must be an adr.Camera.")


@dataclass(frozen=True)
class Start:
    """The initial state of one episode. A pose is x, y, z, roll, pitch and yaw."""

    position: ArrayLike
    velocity: ArrayLike = 0.0
    goal: ArrayLike = ()  # Any numbers that the task wants back throughout the episode.
    base: Sequence[float] | None = None
    """The pose of a floating base. Without one it stands level, just on the ground."""
    objects: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Senses:
    """The sensor readings, with their noise and other faults: all that a real robot could know."""

    position: Array
    velocity: Array
    sensors: Mapping[str, Array]
    """`gyro`, `accelerometer` and `attitude` of a floating base; x, y, z and yaw of each object."""
    time: Array
    goal: Array
    base_velocity: Array = field(default_factory=lambda: np.zeros((1, 3)))
    """Of a floating base, in its own frame, as a perfect state estimator would give it."""


@dataclass(frozen=True)
class Truth:
    """The ground truth of the simulation, by which a task rewards and ends episodes."""

    position: Array
    velocity: Array
    base: BodyState | None
    objects: Mapping[str, BodyState]
    time: Array
    goal: Array
    last_action: Array


class Task(Protocol):
    """The rules of an episode. A task is built from the robot, and keeps no state between calls.

    It may also have a `setup`; `lost(truth)`, which ends episodes early, as failures; and
    `target(truth)`, a point to mark in animations and in a camera's frames.
    """

    duration: float  # The length of an episode, in seconds.

    def start(self, rng: np.random.Generator) -> Start:
        """Draw the initial state of one robot."""

    def command(self, action: Array, senses: Senses) -> Array:
        """Turn actions of −1 to 1 into commands, shaped (robots, joints)."""

    def observe(self, senses: Senses) -> Array:
        """Return what the policy sees, shaped (robots, observations)."""

    def reward(self, truth: Truth, action: Array) -> Array:
        """Score one control step, with values of about 0 to 1, shaped (robots,)."""

    def on_track(self, truth: Truth) -> Mask:
        """Tell which robots are on track. An episode succeeds if it is so after every step."""


def setup_of(task: Task | None) -> Setup:
    return getattr(task, "setup", Setup())


def hold_until_end(at_goal: Mask, truth: Truth, duration: float, seconds: float) -> Mask:
    """Return `on_track` for a task whose goal must be held throughout its last `seconds`."""
    return (truth.time < duration - seconds - 1e-9) | at_goal


def check_positive(name: str, value: object) -> None:
    if not (isinstance(value, int | float | np.number) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number above 0, not {value!r}.")


def require_joints(robot: Robot, kinds: list[str], requirement: str) -> None:
    """Refuse a robot unless its movable joints are of these kinds, in this order."""
    joints = robot.movable_joints
    if [joint.kind for joint in joints] != kinds:
        actual = ", ".join(f"{joint.name} ({joint.kind})" for joint in joints)
        raise InputError(f"{requirement}, and this has: {actual}.")
