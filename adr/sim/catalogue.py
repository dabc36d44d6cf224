"""The quantities that the simulation can vary, and how parameters set them.

A name is `<kind>.<part>.<attribute>`, as in `link.arm.mass`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from adr.arrays import Array
from adr.errors import InputError, suggest
from adr.parameters import Space
from adr.sim.robot import Joint, Link, Robot


@dataclass(frozen=True)
class Quantity:
    kind: str
    attribute: str
    neutral: float | None
    """The value without effect, or None where the URDF supplies the value."""
    positive: bool = False
    """Whether zero is impossible. No quantity can be negative."""

    @property
    def affects_motion(self) -> bool:
        """Whether it changes where given commands take the robot."""
        return self.kind != "sensor"

    def parts(self, robot: Robot) -> tuple[Link | Joint, ...]:
        return robot.moving_links if self.kind == "link" else robot.movable_joints

    def name(self, part: Link | Joint) -> str:
        return f"{self.kind}.{part.name}.{self.attribute}"

    def default(self, part: Link | Joint) -> float:
        return getattr(part, self.attribute) if self.neutral is None else self.neutral


MASS = Quantity("link", "mass", neutral=None, positive=True)
FRICTION = Quantity("joint", "friction", neutral=None)
DAMPING = Quantity("joint", "damping", neutral=None)
ARMATURE = Quantity("joint", "armature", neutral=0.0)
GAIN = Quantity("actuator", "gain", neutral=1.0)
DELAY = Quantity("actuator", "delay", neutral=0.0)
LAG = Quantity("actuator", "lag", neutral=0.0)
NOISE = Quantity("sensor", "noise", neutral=0.0)
VELOCITY_NOISE = Quantity("sensor", "velocity_noise", neutral=0.0)
CATALOGUE = (MASS, FRICTION, DAMPING, ARMATURE, GAIN, DELAY, LAG, NOISE, VELOCITY_NOISE)

Physics = Mapping[Quantity, Array]
"""Every quantity's values for some robots, each shaped (robots, parts)."""


def quantity_of(name: str) -> Quantity:
    if name.count(".") < 2:
        raise InputError("a name has the form kind.part.attribute, as in link.arm.mass.")
    kind, attribute = name.partition(".")[0], name.rpartition(".")[2]
    of_kind = {each.attribute: each for each in CATALOGUE if each.kind == kind}
    if not of_kind:
        kinds = dict.fromkeys(each.kind for each in CATALOGUE)
        raise InputError(
            f'no kind of parameter is called "{kind}". {suggest(kind, kinds, "Kinds")}'
        )
    if attribute not in of_kind:
        raise InputError(
            f'"{attribute}" is no attribute of {kind} parameters. '
            + suggest(attribute, of_kind, "Attributes")
        )
    return of_kind[attribute]


def expand(pattern: str, robot: Robot) -> dict[str, float]:
    """Return the names that `pattern` matches on this robot, each with its default value."""
    quantity = quantity_of(pattern)
    wanted = pattern.partition(".")[2].rpartition(".")[0]
    literal_but_for_stars = wanted.replace("[", "[[]").replace("?", "[?]")
    parts = quantity.parts(robot)
    matches = {
        quantity.name(part): quantity.default(part)
        for part in parts
        if fnmatchcase(part.name, literal_but_for_stars)
    }
    if matches:
        return matches
    noun, every_part = ("link", robot.links) if quantity.kind == "link" else ("joint", robot.joints)
    choices = suggest(wanted, (part.name for part in parts), f"Moving {noun}s")
    if any(part.name == wanted for part in every_part):
        raise InputError(f'{noun} "{wanted}" never moves, so this would have no effect. {choices}')
    raise InputError(f'the robot has no {noun} "{wanted}". {choices}')


@dataclass(frozen=True)
class Model:
    """A robot, with the parameters that vary it."""

    robot: Robot
    space: Space
    fixed: Mapping[str, float]
    """Values that replace the URDF's, and never vary."""

    def physics(self, values: Array) -> Physics:
        """Spread parameter values, shaped (robots, parameters), over the robot's parts.

        The result depends on nothing else, so a draw cannot compound with an earlier one.
        """
        given: dict[str, Array | float] = dict(self.fixed)
        for column, parameter in enumerate(self.space.parameters):
            given.update(dict.fromkeys(parameter.targets, values[:, column]))
        physics = {}
        for quantity in CATALOGUE:
            parts = quantity.parts(self.robot)
            physics[quantity] = np.empty((len(values), len(parts)))
            for column, part in enumerate(parts):
                physics[quantity][:, column] = given.get(
                    quantity.name(part), quantity.default(part)
                )
        return physics

    def largest(self, quantity: Quantity) -> Array:
        """Return the most that `quantity` can be, for each part."""
        largest: Array = self.physics(self.space.upper[None])[quantity][0]
        return largest
