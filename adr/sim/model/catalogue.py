"""The quantities that the simulation can vary. `docs/reference/parameters.md` explains each.

A name is `<kind>.<part>.<attribute>`, as in `link.arm.mass`, or `<kind>.<attribute>` for what a
robot has only one of.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import hypot, inf, pi
from operator import attrgetter
from typing import Any, Literal

from adr.core.inertia import INERTIA_ENTRIES
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Link

Parts = Literal["bodies", "colliders", "joints", "channels", "visual_bodies", "whole"]


@dataclass(frozen=True, eq=False)
class Quantity:
    """A physical property, such as mass, that has one value for each of some parts of a rig."""

    kind: str
    attribute: str
    parts: Parts
    default: float | Callable[[Any], float] = 0.0  # Or a function that reads it from the part.
    possible: tuple[float, float] = (0, inf)  # The range that physics allows.
    positive: bool = False  # Whether zero is impossible too.
    needs: "Quantity | None" = None  # Where that one is 0 or infinite, this has no effect.

    @cached_property
    def key(self) -> str:
        return f"{self.kind}.{self.attribute}"

    @property
    def replayed(self) -> bool:
        """Whether it changes the replay of a log, which has its own timing and shows no pushes."""
        if self.kind == "sensor":
            return self in (BIAS, SENSOR_DELAY)
        return (
            self.kind not in ("control", "custom")
            and PUSH not in (self, self.needs)
            and self not in CAMERA_QUANTITIES
        )

    def name(self, part: str) -> str:
        """Return the name of the parameter that sets this for one part."""
        return self.key if self.parts == "whole" else f"{self.kind}.{part}.{self.attribute}"

    def defaults(self, rig: Rig) -> dict[str, float]:
        """Return the default for each part, by the part's name, in the order of all arrays."""
        if self.parts == "whole":
            parts: dict[str, object] = {"": rig}
        elif self.parts == "channels":
            parts = dict.fromkeys(rig.channels)
        else:
            named = rig.robot.movable_joints if self.parts == "joints" else getattr(rig, self.parts)
            parts = {part.name: part for part in named}
        value = self.default
        return {name: value(part) if callable(value) else value for name, part in parts.items()}


_SIGNED = (-inf, inf)
_FRACTION = (0, 1)


def _vector(
    kind: str, attributes: str, parts: Parts, path: str, possible: tuple[float, float]
) -> tuple[Quantity, ...]:
    """Return a quantity for each component of the vector that a part has at `path`."""

    def component(index: int) -> Callable[[Any], float]:
        return lambda part: attrgetter(path)(part)[index]

    return tuple(
        Quantity(kind, attribute, parts, component(index), possible)
        for index, attribute in enumerate(attributes.split())
    )


def _inertia_entry(row: int, column: int) -> Callable[[Link], float]:
    return lambda link: float(link.inertia_tensor()[row, column])


MASS = Quantity("link", "mass", "bodies", attrgetter("mass"), positive=True)
INERTIA_SCALE = Quantity("link", "inertia_scale", "bodies", 1.0, positive=True)
CENTER_OF_MASS = _vector("link", "com_x com_y com_z", "bodies", "center_of_mass.xyz", _SIGNED)
PAYLOAD = Quantity("link", "payload", "bodies", possible=_SIGNED)
INERTIA = tuple(
    Quantity(
        "link", name, "bodies", _inertia_entry(row, column), (0, inf) if row == column else _SIGNED
    )
    for name, row, column in zip(
        INERTIA_ENTRIES, (0, 0, 0, 1, 1, 2), (0, 1, 2, 1, 2, 2), strict=True
    )
)
INERTIAL = (MASS, INERTIA_SCALE, *CENTER_OF_MASS, *INERTIA, PAYLOAD)

SLIDING_FRICTION = Quantity("link", "friction", "colliders", attrgetter("friction"), (0, 10))
ROLLING_FRICTION = Quantity("link", "rolling_friction", "colliders", attrgetter("rolling_friction"))
SPINNING_FRICTION = Quantity(
    "link", "spinning_friction", "colliders", attrgetter("spinning_friction")
)
RESTITUTION = Quantity("link", "restitution", "colliders", possible=_FRACTION)
CONTACT_STIFFNESS = Quantity("link", "contact_stiffness", "colliders", inf, positive=True)
CONTACT_DAMPING = Quantity("link", "contact_damping", "colliders", needs=CONTACT_STIFFNESS)

FRICTION = Quantity("joint", "friction", "joints", attrgetter("friction"))
LOAD_FRICTION = Quantity("joint", "load_friction", "joints", possible=_FRACTION)
DAMPING = Quantity("joint", "damping", "joints", attrgetter("damping"))
ARMATURE = Quantity("joint", "armature", "joints", attrgetter("armature"))
BACKLASH = Quantity("joint", "backlash", "joints")
COMPLIANCE = Quantity("joint", "compliance", "joints")
WITH_A_ROTOR = (ARMATURE, DAMPING, BACKLASH, COMPLIANCE)  # Their simulation takes armature.

DELAY = Quantity("actuator", "delay", "joints", attrgetter("delay"), possible=(0, 10))
KP = Quantity("actuator", "kp", "joints", attrgetter("kp"))
KD = Quantity("actuator", "kd", "joints", attrgetter("kd"))
DEADBAND = Quantity("actuator", "deadband", "joints")
TORQUE_LIMIT = Quantity("actuator", "torque_limit", "joints", attrgetter("effort"), positive=True)
NO_LOAD_SPEED = Quantity(
    "actuator", "no_load_speed", "joints", inf, positive=True, needs=TORQUE_LIMIT
)
STALL_RATIO = Quantity("actuator", "stall_ratio", "joints", 1.0, (1, inf), needs=NO_LOAD_SPEED)
SUPPLY_SAG = Quantity("actuator", "supply_sag", "joints", possible=(0, 0.9), needs=TORQUE_LIMIT)
DERATING = Quantity(
    "actuator", "thermal_derating", "joints", possible=_FRACTION, needs=TORQUE_LIMIT
)
THERMAL_TIME = Quantity("actuator", "thermal_time", "joints", 5.0, positive=True, needs=DERATING)
GAIN = Quantity("actuator", "gain", "joints", 1.0)
LAG = Quantity("actuator", "lag", "joints", attrgetter("lag"))
TORQUE_OFFSET = Quantity("actuator", "torque_offset", "joints", possible=_SIGNED)
LEARNED = Quantity("actuator", "learned", "joints", 1.0)

SENSOR_DELAY = Quantity("sensor", "delay", "channels", possible=(0, 10))
BIAS = Quantity("sensor", "bias", "channels", possible=_SIGNED)
DRIFT = Quantity("sensor", "drift", "channels")
NOISE = Quantity("sensor", "noise", "channels")
VELOCITY_NOISE = Quantity("sensor", "velocity_noise", "joints")
QUANTIZATION = Quantity("sensor", "quantization", "channels")
SATURATION = Quantity("sensor", "saturation", "channels", inf, positive=True)
DROPOUT = Quantity("sensor", "dropout", "channels", possible=_FRACTION)

GRAVITY = Quantity("world", "gravity", "whole", lambda rig: hypot(*rig.robot.gravity))
SLOPE = Quantity("world", "slope", "whole", possible=(-pi, pi))
PUSH = Quantity("world", "push", "whole")
PUSH_INTERVAL = Quantity("world", "push_interval", "whole", 2.0, positive=True, needs=PUSH)
PUSH_DURATION = Quantity("world", "push_duration", "whole", 0.1, positive=True, needs=PUSH)

PERIOD = Quantity("control", "period", "whole", attrgetter("control_period"), (1e-4, 1))
JITTER = Quantity("control", "jitter", "whole")
MISSED = Quantity("control", "missed", "whole", possible=_FRACTION)

OWN = Quantity("custom", "", "whole", possible=_SIGNED)  # Any that the user's own code applies

CATALOGUE = (
    *INERTIAL,
    *(SLIDING_FRICTION, ROLLING_FRICTION, SPINNING_FRICTION),
    *(RESTITUTION, CONTACT_STIFFNESS, CONTACT_DAMPING),
    *(FRICTION, LOAD_FRICTION, DAMPING, ARMATURE, BACKLASH, COMPLIANCE),
    *(DELAY, KP, KD, DEADBAND, TORQUE_LIMIT, NO_LOAD_SPEED, STALL_RATIO, SUPPLY_SAG),
    *(DERATING, THERMAL_TIME, GAIN, LAG, TORQUE_OFFSET, LEARNED),
    *(SENSOR_DELAY, BIAS, DRIFT, NOISE, VELOCITY_NOISE, QUANTIZATION, SATURATION, DROPOUT),
    *(GRAVITY, SLOPE, PUSH, PUSH_INTERVAL, PUSH_DURATION, PERIOD, JITTER, MISSED),
)

COLOR = _vector("link", "red green blue", "visual_bodies", "color", _FRACTION)
TEXTURE = Quantity("link", "texture", "visual_bodies", possible=_FRACTION)

AZIMUTH = Quantity("light", "azimuth", "whole", possible=_SIGNED)
ELEVATION = Quantity("light", "elevation", "whole", 1.0, (-pi / 2, pi / 2))
LIGHT_STRENGTH = Quantity("light", "strength", "whole", 1.0, positive=True)
LIGHT_COLOR = tuple(Quantity("light", rgb.attribute, "whole", 1.0, positive=True) for rgb in COLOR)

CAMERA_POSITION = _vector("camera", "x y z", "whole", "camera.position", _SIGNED)
CAMERA_ROTATION = tuple(
    Quantity("camera", angle, "whole", possible=(-pi, pi)) for angle in ("roll", "pitch", "yaw")
)
FIELD_OF_VIEW = Quantity(
    "camera", "field_of_view", "whole", attrgetter("camera.field_of_view"), (0, 3), positive=True
)
EXPOSURE = (
    Quantity("camera", "brightness", "whole", possible=(-1, 1)),
    Quantity("camera", "contrast", "whole", 1.0),
    Quantity("camera", "white_balance", "whole", possible=(-1, 1)),
)
CAMERA_NOISE = Quantity("camera", "noise", "whole")
BLUR = Quantity("camera", "blur", "whole")
DISTORTION = Quantity("camera", "distortion", "whole", possible=(-1, 1))
CAMERA_DELAY = Quantity("camera", "delay", "whole", possible=(0, 10))
CAMERA_DROPOUT = Quantity("camera", "dropout", "whole", possible=_FRACTION)

CAMERA_QUANTITIES = (  # Only a rig with a camera has these.
    *(*COLOR, TEXTURE, AZIMUTH, ELEVATION, LIGHT_STRENGTH, *LIGHT_COLOR),
    *(*CAMERA_POSITION, *CAMERA_ROTATION, FIELD_OF_VIEW, *EXPOSURE),
    *(CAMERA_NOISE, BLUR, DISTORTION, CAMERA_DELAY, CAMERA_DROPOUT),
)


def user_actuator_quantities(rig: Rig) -> list[Quantity]:
    """Return the quantities that a user's actuator model declares."""
    return [
        Quantity("actuator", attribute, "joints", float(default), _SIGNED)
        for attribute, default in getattr(rig.actuator, "parameters", {}).items()
    ]


def quantities(rig: Rig) -> dict[str, Quantity]:
    """Return every quantity that this rig has, by key."""
    visual = CAMERA_QUANTITIES if rig.camera else ()
    return {
        quantity.key: quantity for quantity in (*CATALOGUE, *visual, *user_actuator_quantities(rig))
    }
