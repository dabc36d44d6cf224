"""The calibrated robot: a URDF, an MJCF, and a config with all that they cannot hold."""

import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from adr.config import Config, companion_files, config_document, dump_config, with_fixed_values
from adr.config.rig import resolve_rig
from adr.config.schema import RobotSection
from adr.core.estimate import HardwareEstimate
from adr.sim.model import catalogue
from adr.sim.model.catalogue import Quantity
from adr.sim.model.formats import read_model
from adr.sim.model.inertias import possible_inertia
from adr.sim.model.mjcf.twin import twin_mjcf
from adr.sim.model.model_file import SUFFIXES, ModelFile
from adr.sim.model.names import gains_of, ineffective_names
from adr.sim.model.physics import Model, Physics
from adr.sim.model.robot import Link, Pose, Robot
from adr.sim.model.urdf.twin import edited_urdf
from adr.sim.model.urdf.write import portable_urdf
from adr.tasks.task import setup_of

_JOINT = (catalogue.FRICTION, catalogue.DAMPING)
_IN_URDF = (*catalogue.INERTIAL, *_JOINT, catalogue.SLIDING_FRICTION)
_IN_MJCF = (
    *(*_IN_URDF, catalogue.ARMATURE, catalogue.GRAVITY, catalogue.SLOPE),
    *(catalogue.KP, catalogue.KD, catalogue.GAIN, catalogue.TORQUE_LIMIT),
)
_ZERO_IN_URDF = (catalogue.ARMATURE, catalogue.DELAY, catalogue.LAG)
_URDF_ADVICE = (
    "PyBullet needs flags=URDF_USE_INERTIA_FROM_FILE for twin.urdf, and ignores its joints' "
    "friction: give each joint a velocity motor with a target of 0 and that force."
)


def twin_files(config: Config, estimate: HardwareEstimate) -> dict[str, bytes]:
    """Return the twin's files by their names. What the measurements leave open is nominal."""
    simulation = config.require_simulation("a twin")
    file = simulation.file
    # A learned actuator belongs with the best fit, and so comes with all of that fit's values.
    has_network = simulation.model.rig.network is not None
    fitted = (estimate.fitted_values if has_network else estimate.constrained_values)(config.space)
    model = with_fixed_values(simulation.model, fitted)
    physics = model.physics(np.empty((1, 0)))
    robot = _with_physics(file.robot, physics)

    files = file.asset_files()
    files["twin.xml"], seen_meshes = twin_mjcf(file, robot, physics)
    if file.format == "urdf":
        files["twin.urdf"] = edited_urdf(file, robot)
    else:
        files["twin.urdf"], hulls = portable_urdf(robot, config.name)
        files |= hulls

    name = f"twin{SUFFIXES[file.format]}"
    document = config_document(config, name)
    document["parameters"] = _parameters_beyond(_read_back(name, files, config), physics)
    for key in ("seed", "adaptation", "tracking_uri"):
        document.pop(key, None)
    lines = _heading(config, fitted, file, model)
    comment = "".join(
        f"{textwrap.fill(line, 100, initial_indent='# ', subsequent_indent='#   ')}\n"
        for line in lines
    )
    files["twin.yaml"] = f"{comment}{dump_config(document)}".encode()
    return files | seen_meshes | companion_files(config)


def _with_physics(robot: Robot, physics: Physics) -> Robot:
    rig = physics.model.rig
    links: dict[str, Link] = {}
    inertials = (array[0] for array in physics.inertials())
    for body, mass, center, tensor in zip(rig.bodies, *inertials, strict=True):
        # MuJoCo would replace an impossible inertia by that of a ball.
        inertia = tuple(possible_inertia(tensor)[np.triu_indices(3)].tolist())
        pose = Pose(tuple(center.tolist()))
        links[body.name] = replace(body, mass=float(mass), center_of_mass=pose, inertia=inertia)
    for body, friction in zip(rig.colliders, physics[catalogue.SLIDING_FRICTION][0], strict=True):
        links[body.name] = replace(links[body.name], friction=float(friction))
    joints = list(robot.joints)
    resistances = physics.stack((*_JOINT, catalogue.ARMATURE))[0].tolist()
    for joint, (friction, damping, armature) in zip(robot.movable_joints, resistances, strict=True):
        fitted = replace(joint, friction=friction, damping=damping, armature=armature)
        joints[joints.index(joint)] = fitted
    return replace(
        robot,
        links=tuple(links.get(link.name, link) for link in robot.links),
        joints=tuple(joints),
        floating=rig.robot.floating,
        objects=tuple((links.get(link.name, link), pose) for link, pose in robot.objects),
    )


def _read_back(name: str, files: Mapping[str, bytes], config: Config) -> Model:
    """Return the model that the twin's own file gives, without any parameter."""
    with TemporaryDirectory() as folder:
        for path, content in files.items():
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_bytes(content)
        robot = read_model(Path(folder, name)).robot
    section = RobotSection(**config_document(config, None)["robot"])
    rig = resolve_rig(section, robot, setup_of(config.task))
    return replace(with_fixed_values(config.require_model("a twin"), {}), rig=rig, fixed={})


def _parameters_beyond(twin: Model, physics: Physics) -> dict[str, dict[str, float]]:
    """Return the values in which the twin's file differs from the fit, and the servos' gains."""
    rig = physics.model.rig
    omitted = set(ineffective_names(physics.model))
    in_file = (*twin.rig.robot.links, *dict(twin.rig.robot.objects))
    omitted |= {quantity.name(link.name) for quantity in catalogue.INERTIAL for link in in_file}
    values = {}
    for quantity in catalogue.quantities(rig).values():
        defaults = quantity.defaults(twin.rig)
        for part, value in zip(quantity.defaults(rig), physics[quantity][0].tolist(), strict=True):
            is_stated = quantity in gains_of(rig)
            if is_stated or not np.isclose(value, defaults.get(part, value), 1e-9, 1e-12):
                values[quantity.name(part)] = value
    return {
        name: {"nominal": value}
        for name, value in values.items()
        if name not in omitted and np.isfinite(value)
    }


def _heading(
    config: Config, fitted: Collection[str], file: ModelFile, model: Model
) -> Iterator[str]:
    def listed(names: Collection[str]) -> str:
        return ", ".join(names) or "none"

    yield "The twin's values, in SI units. This is also a config for adr."
    yield f"Fitted: {listed(fitted)}."
    yield f"Nominal: {listed([name for name in config.space.names if name not in fitted])}."
    yield f"Not in twin.xml: {listed(_names_beyond(model, _IN_MJCF))}."
    yield f"Not in twin.urdf: {listed([*_names_beyond(model, _IN_URDF), *file.robot.extras])}."
    tensors = {link.name: link.inertia_tensor() for link in model.rig.bodies}
    if raised := [
        name
        for name, old in tensors.items()
        if not np.allclose(possible_inertia(old), old, 1e-6, 0)
    ]:
        yield f"Raised to what a solid can have: the least moment of inertia of {listed(raised)}."
    yield _URDF_ADVICE
    yield from (f"Assumed: {assumption}" for assumption in file.assumptions)


def _names_beyond(model: Model, held: Collection[Quantity]) -> list[str]:
    """Return each value that has an effect, and for which a format has no place."""
    rig, physics, names = model.rig, model.physics(np.empty((1, 0))), []
    for quantity in (each for each in catalogue.quantities(rig).values() if each not in held):
        is_zero_by_default = quantity in (*_ZERO_IN_URDF, *gains_of(rig))
        is_used = model.needs(quantity) if is_zero_by_default else model.uses(quantity)
        for part, value, has_effect in zip(
            quantity.defaults(rig), physics[quantity][0], is_used, strict=True
        ):
            if has_effect:
                names.append(f"{quantity.name(part)}={value:.6g}")
    return names + ["the actuator network"] * (rig.network is not None)
