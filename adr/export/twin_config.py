"""The config beside a twin, which has and lists all that its model files cannot hold."""

import textwrap
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from adr.config import Config, config_document, dump_config
from adr.config.rig import resolve_rig
from adr.config.schema import RobotSection
from adr.sim.model import catalogue
from adr.sim.model.catalogue import Quantity
from adr.sim.model.formats import read_model
from adr.sim.model.inertias import possible_inertia
from adr.sim.model.locking import lock
from adr.sim.model.model_file import SUFFIXES
from adr.sim.model.names import gains_of, ineffective_names
from adr.sim.model.physics import Physics
from adr.sim.model.rig import Rig
from adr.tasks.task import setup_of

_IN_URDF = (*catalogue.INERTIAL, catalogue.FRICTION, catalogue.DAMPING, catalogue.SLIDING_FRICTION)
_IN_MJCF = (
    *(*_IN_URDF, catalogue.ARMATURE, catalogue.GRAVITY, catalogue.SLOPE),
    *(catalogue.KP, catalogue.KD, catalogue.GAIN, catalogue.TORQUE_LIMIT),
)
# Whatever a file's default
_ACT_ABOVE_ZERO = (
    catalogue.ARMATURE,
    catalogue.DAMPING,
    catalogue.FRICTION,
    catalogue.DELAY,
    catalogue.LAG,
)
_PYBULLET_ADVICE = (
    "PyBullet needs flags=URDF_USE_INERTIA_FROM_FILE for twin.urdf, and ignores its joints' "
    "friction: give each joint a velocity motor with a target of 0 and that force."
)


def twin_config(
    config: Config, physics: Physics, fitted: Collection[str], files: Mapping[str, bytes]
) -> bytes:
    """It names the one of the twin's `files` that has the format of the config's own."""
    name = f"twin{SUFFIXES[config.require_simulation('a twin').file.format]}"
    document = config_document(config, name)
    values = _values_beyond(_read_back(name, files, config), physics)
    document["parameters"] = {name: {"nominal": value} for name, value in values.items()}
    for key in ("seed", "adaptation", "tracking_uri"):
        document.pop(key, None)
    wrapper = textwrap.TextWrapper(100, "# ", "#   ", break_long_words=False)
    lines = map(wrapper.fill, _heading(config, physics, fitted, values))
    return "\n".join([*lines, dump_config(document)]).encode()


def _read_back(name: str, files: Mapping[str, bytes], config: Config) -> Rig:
    with TemporaryDirectory() as folder:
        for path, content in files.items():
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_bytes(content)
        robot = read_model(Path(folder, name)).robot
    section = RobotSection(**config_document(config, None)["robot"])
    return resolve_rig(section, lock(robot, section.locked), setup_of(config.task))


def _values_beyond(twin: Rig, physics: Physics) -> dict[str, float]:
    """Return the values in which the twin's file differs from the fit, and the servos' gains."""
    rig = physics.model.rig
    in_file = (*twin.robot.links, *dict(twin.robot.objects))
    omitted = {quantity.name(link.name) for quantity in catalogue.INERTIAL for link in in_file}
    omitted |= ineffective_names(physics.model).keys()
    values = {}
    for quantity in catalogue.quantities(rig).values():
        defaults = quantity.defaults(twin)
        for part, value in zip(quantity.defaults(rig), physics[quantity][0].tolist(), strict=True):
            is_held = np.isclose(value, defaults.get(part, value), 1e-9, 1e-12)
            is_needed = quantity in gains_of(rig) or not is_held
            if is_needed and np.isfinite(value) and quantity.name(part) not in omitted:
                values[quantity.name(part)] = value
    return values


def _heading(
    config: Config, physics: Physics, fitted: Collection[str], beyond: Collection[str]
) -> Iterator[str]:
    """`beyond` has the values that the twin of the config's own format did not give back."""

    def listed(*names: str) -> str:
        return ", ".join(names) or "none"

    file, rig = config.require_simulation("a twin").file, physics.model.rig
    yield "The twin's values, in SI units. This is also a config for adr."
    if fitted:
        yield f"Fitted: {listed(*fitted)}."
        yield f"Nominal: {listed(*(name for name in config.space.names if name not in fitted))}."
    in_mjcf, in_urdf = _names(rig, _IN_MJCF), _names(rig, _IN_URDF)
    not_in_mjcf, not_in_urdf = [], [*file.robot.extras]
    if file.format == "mjcf":
        in_mjcf |= _names(rig, (catalogue.DELAY, catalogue.LAG)) - set(beyond)
        not_in_mjcf += ["the floor"] if rig.ground and not rig.robot.has_ground else []
    else:
        in_urdf -= set(beyond)  # Such as the damping of a planar joint's parts
    not_in_urdf += ["that the base floats"] if rig.robot.floating else []
    yield f"Not in twin.xml: {listed(*_lacking(physics, in_mjcf), *not_in_mjcf)}."
    yield f"Not in twin.urdf: {listed(*_lacking(physics, in_urdf), *not_in_urdf)}."
    tensors = {link.name: link.inertia_tensor() for link in rig.bodies}
    raised = [key for key, old in tensors.items() if not np.allclose(possible_inertia(old), old)]
    if raised:
        yield f"Raised to what a solid can have: the least moment of inertia of {listed(*raised)}."
    yield _PYBULLET_ADVICE
    yield from (f"Assumed: {assumption}" for assumption in file.assumptions)


def _names(rig: Rig, quantities: Collection[Quantity]) -> set[str]:
    return {quantity.name(part) for quantity in quantities for part in quantity.defaults(rig)}


def _lacking(physics: Physics, held: Collection[str]) -> Iterator[str]:
    """Yield each value that has an effect, and for which a format has no place."""
    model, rig = physics.model, physics.model.rig
    for quantity in catalogue.quantities(rig).values():
        acts_above_zero = quantity in (*_ACT_ABOVE_ZERO, *gains_of(rig))
        has_effect = model.needs(quantity) if acts_above_zero else model.uses(quantity)
        names = map(quantity.name, quantity.defaults(rig))
        for name, value, acts in zip(names, physics[quantity][0], has_effect, strict=True):
            if acts and name not in held:
                yield f"{name}={value:.6g}"
    if rig.network:
        yield "the actuator network"
    if rig.gravity_compensation:
        yield "the gravity compensation"
    if rig.robot.locked:
        yield f"the locks on {' and '.join(dict(rig.robot.locked))}"
