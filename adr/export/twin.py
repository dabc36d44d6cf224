"""The calibrated robot: a URDF, an MJCF, and a config with all that they cannot hold."""

from dataclasses import replace

import numpy as np

from adr.config import Config, companion_files, with_fixed_values
from adr.core.estimate import HardwareEstimate
from adr.export.twin_config import twin_config
from adr.sim.model import catalogue
from adr.sim.model.inertias import possible_inertia
from adr.sim.model.mjcf.twin import twin_mjcf
from adr.sim.model.physics import Physics
from adr.sim.model.robot import Link, Pose, Robot
from adr.sim.model.urdf.twin import edited_urdf
from adr.sim.model.urdf.write import portable_urdf

_IN_JOINTS = (catalogue.FRICTION, catalogue.DAMPING, catalogue.ARMATURE)


def twin_files(config: Config, estimate: HardwareEstimate) -> dict[str, bytes]:
    """Return the twin's files by their names. What the measurements leave open is nominal."""
    simulation = config.require_simulation("a twin")
    file = simulation.file
    # A learned actuator belongs with the best fit, and so comes with all of that fit's values.
    has_network = simulation.model.rig.network is not None
    fitted = (estimate.fitted_values if has_network else estimate.constrained_values)(config.space)
    physics = with_fixed_values(simulation.model, fitted).physics(np.empty((1, 0)))
    robot = _with_physics(file.robot, physics)

    mjcf, files = twin_mjcf(file, robot, physics)
    if file.format == "urdf":
        urdf, meshes = edited_urdf(file, robot), file.asset_files()
    else:
        urdf, meshes = portable_urdf(robot, config.name)
    files = {"twin.urdf": urdf, "twin.xml": mjcf} | files | meshes
    files["twin.yaml"] = twin_config(config, physics, fitted, files)
    return files | companion_files(config)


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
    joints = {joint.name: joint for joint in robot.joints}  # A locked one stays as it is.
    resistances = physics.stack(_IN_JOINTS)[0].tolist()
    for name, (friction, damping, armature) in zip(rig.robot.joint_names, resistances, strict=True):
        joints[name] = replace(joints[name], friction=friction, damping=damping, armature=armature)
    return replace(
        robot,
        links=tuple(links.get(link.name, link) for link in robot.links),
        joints=tuple(joints.values()),
        floating=rig.robot.floating,
        objects=tuple((links.get(link.name, link), pose) for link, pose in robot.objects),
    )
