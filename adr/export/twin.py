"""The calibrated robot: a URDF, and beside it a config with all that a URDF cannot hold."""

import textwrap
from dataclasses import replace

import numpy as np

from adr.config import Config, companion_files, config_document, dump_config, with_fixed_values
from adr.core.estimate import HardwareEstimate
from adr.sim.model import catalogue
from adr.sim.model.names import gains_of, ineffective_names
from adr.sim.model.physics import Model, Physics
from adr.sim.model.robot import Pose, Robot
from adr.sim.model.urdf.write import portable_urdf

_URDF = "twin.urdf"
_IN_LINKS = (catalogue.MASS, catalogue.INERTIA_SCALE, *catalogue.CENTER_OF_MASS, catalogue.PAYLOAD)
_IN_JOINTS = (catalogue.FRICTION, catalogue.DAMPING)
_HEADING = f"# What {_URDF} cannot hold, in SI units. This is also a config for adr.\n"


def twin_files(config: Config, estimate: HardwareEstimate) -> dict[str, bytes]:
    """Return the twin's files by their names. What the measurements leave open is nominal."""
    simulation = config.require_simulation("a twin")
    # A learned actuator belongs with the best fit, and so comes with all of that fit's values.
    values_in = (
        estimate.fitted_values if simulation.model.rig.network else estimate.constrained_values
    )
    fitted = values_in(config.space)
    model = with_fixed_values(simulation.model, fitted)
    physics = model.physics(np.empty((1, 0)))
    urdf, meshes = portable_urdf(_with_physics(simulation.urdf.robot, physics), config.name)
    document = config_document(config, _URDF)
    document["parameters"] = _parameters_beyond_urdf(model, physics)
    for key in ("seed", "adaptation", "tracking_uri"):
        document.pop(key, None)
    nominal = [name for name in config.space.names if name not in fitted]
    origins = f"Fitted: {', '.join(fitted) or 'none'}. Nominal: {', '.join(nominal) or 'none'}."
    comment = _HEADING + textwrap.indent(textwrap.fill(origins, 98), "# ")
    twin_config = f"{comment}\n{dump_config(document)}".encode()
    return {_URDF: urdf, "twin.yaml": twin_config} | meshes | companion_files(config)


def _with_physics(robot: Robot, physics: Physics) -> Robot:
    links = {link.name: link for link in robot.links}
    inertials = (array[0] for array in physics.inertials())
    for body, mass, center, tensor in zip(physics.model.rig.bodies, *inertials, strict=True):
        if link := links.get(body.name):
            pose = Pose(tuple(center.tolist()))
            inertia = tuple(tensor[np.triu_indices(3)].tolist())
            links[link.name] = replace(link, mass=float(mass), center_of_mass=pose, inertia=inertia)
    joints = list(robot.joints)
    resistances = (physics[quantity][0].tolist() for quantity in _IN_JOINTS)
    for joint, friction, damping in zip(robot.movable_joints, *resistances, strict=True):
        joints[joints.index(joint)] = replace(joint, friction=friction, damping=damping)
    return replace(robot, links=tuple(links.values()), joints=tuple(joints))


def _parameters_beyond_urdf(model: Model, physics: Physics) -> dict[str, dict[str, float]]:
    robot = model.rig.robot
    omitted = {quantity.name(link.name) for quantity in _IN_LINKS for link in robot.links}
    omitted |= {quantity.name(joint.name) for quantity in _IN_JOINTS for joint in robot.joints}
    omitted |= ineffective_names(model).keys()
    values = {
        gain.name(joint.name): value
        for gain in gains_of(model.rig)
        for joint, value in zip(robot.movable_joints, physics[gain][0].tolist(), strict=True)
    }
    values |= model.fixed
    return {name: {"nominal": value} for name, value in values.items() if name not in omitted}
