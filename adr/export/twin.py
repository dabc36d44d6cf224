"""The calibrated robot: a URDF, and beside it a config with all that a URDF cannot hold."""

import textwrap
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from adr.config import Config, companions, config_document, dump_config, with_fixed_values
from adr.core.estimate import HardwareEstimate
from adr.sim.model import catalogue
from adr.sim.model.names import gains_of, ineffective_names
from adr.sim.model.physics import Model, Physics
from adr.sim.model.robot import Pose, Robot
from adr.sim.model.urdf.write import portable_urdf

_URDF, _SIDE_FILE = "twin.urdf", "twin.yaml"
_OF_LINKS = (catalogue.MASS, catalogue.INERTIA_SCALE, *catalogue.CENTER, catalogue.PAYLOAD)
_OF_JOINTS = (catalogue.FRICTION, catalogue.DAMPING)
_HEADING = f"# What {_URDF} cannot hold, in SI units. This is also a config for adr.\n"


def twin_files(config: Config, belief: HardwareEstimate) -> dict[str, bytes]:
    """Return files by their names. What the measurements leave open is nominal.

    A learned actuator belongs with the best fit, and so comes with all of that.
    """
    simulation = config.require_simulation("a twin")
    values = belief.fitted_values if simulation.model.rig.network else belief.located_values
    model = with_fixed_values(simulation.model, measured := values(config.space))
    physics = model.physics(np.empty((1, 0)))
    urdf, meshes = portable_urdf(_fitted(simulation.urdf.robot, physics), config.name)
    document = config_document(config, _URDF)
    document["parameters"] = {
        name: {"nominal": value} for name, value in _beyond_urdf(model, physics).items()
    }
    for key in ("seed", "adaptation", "tracking_uri"):
        document.pop(key, None)
    heading = _HEADING + textwrap.indent(textwrap.fill(_origins(config, measured), 98), "# ")
    side_file = f"{heading}\n{dump_config(document)}".encode()
    return {_URDF: urdf, _SIDE_FILE: side_file} | meshes | companions(config)


def _origins(config: Config, measured: Collection[str]) -> str:
    nominal = [name for name in config.space.names if name not in measured]
    return f"Fitted: {', '.join(measured) or 'none'}. Nominal: {', '.join(nominal) or 'none'}."


def _fitted(robot: Robot, physics: Physics) -> Robot:
    links, joints = {each.name: each for each in robot.links}, list(robot.joints)
    inertials = (each[0] for each in physics.inertials())
    for body, mass, center, tensor in zip(physics.model.rig.bodies, *inertials, strict=True):
        if body.name in links:
            links[body.name] = replace(
                links[body.name],
                mass=float(mass),
                center_of_mass=Pose(tuple(center.tolist())),
                inertia=tuple(tensor[np.triu_indices(3)].tolist()),
            )
    resistances = (physics[each][0].tolist() for each in _OF_JOINTS)
    for joint, friction, damping in zip(robot.movable_joints, *resistances, strict=True):
        joints[joints.index(joint)] = replace(joint, friction=friction, damping=damping)
    return replace(robot, links=tuple(links.values()), joints=tuple(joints))


def _beyond_urdf(model: Model, physics: Physics) -> dict[str, float]:
    robot = model.rig.robot
    held = {each.name(link.name) for each in _OF_LINKS for link in robot.links}
    held |= {each.name(joint.name) for each in _OF_JOINTS for joint in robot.joints}
    gains = {
        gain.name(joint.name): value
        for gain in gains_of(model.rig)
        for joint, value in zip(robot.movable_joints, physics[gain][0].tolist(), strict=True)
    }
    left_out = held | ineffective_names(model).keys()
    return {
        name: value for name, value in (gains | {**model.fixed}).items() if name not in left_out
    }
