"""Writes a rig as MJCF, for the engine and for the renderer."""

import itertools
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from adr.sim.model.camera import Camera, VisualBody
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Pose, Shape
from adr.sim.model.urdf.write import format_numbers

_CONTACT_SOLREF = "0.01 1"  # For contacts and joint limits: half MuJoCo's default time constant.
_CONTACT_SOLIMP = "0.99 0.99 0.001"
_FRICTION_SOLIMP = "0.9999 0.9999 0.001"
# Askew, or the compiler would note that the frames coincide and ignore any later change.
_ANY_INERTIAL = {"pos": "0.01 0.02 0.03", "euler": "1 2 3", "mass": "1", "diaginertia": "3 4 5"}


def physics_mjcf(rig: Rig, time_step: float, rolling_friction: bool) -> str:
    """Return a model whose bodies and joints are named by their index in the rig.

    Inertials, friction and damping are left to be set after compiling.
    """
    root, default, assets, world = _skeleton()
    SubElement(root, "size", memory="2M")
    option = SubElement(root, "option", integrator="implicitfast", cone="elliptic", impratio="10")
    # The midphase keeps its boxes in the inertial frames, which episodes move.
    SubElement(option, "flag", midphase="disable", autoreset="disable")
    condim = "6" if rolling_friction else "3"
    SubElement(default, "pair", solref=_CONTACT_SOLREF, solimp=_CONTACT_SOLIMP, condim=condim)
    joints = SubElement(default, "joint", solreflimit=_CONTACT_SOLREF, solimplimit=_CONTACT_SOLIMP)
    joints.set("solreffriction", format_numbers([2 * time_step, 1]))
    joints.set("solimpfriction", _FRICTION_SOLIMP)
    SubElement(world, "geom", name="ground", type="plane", size="0 0 1")

    solid = (*rig.colliders, *rig.fixtures)
    joint_of = {joint.child: joint for joint in rig.robot.joints}
    bodies: dict[str, Element] = {}
    geoms: dict[str, list[str]] = {}
    for link in (*rig.robot.links, *rig.objects):
        joint = joint_of.get(link.name)
        parent, pose = (world, Pose()) if joint is None else (bodies[joint.parent], joint.origin)
        bodies[link.name] = body = SubElement(parent, "body", _pose_attributes(pose))
        if link in rig.bodies:
            body.set("name", str(rig.bodies.index(link)))
            SubElement(body, "inertial", _ANY_INERTIAL)
        if link in rig.free_bodies:
            SubElement(body, "freejoint")
        elif joint is not None and joint.kind != "fixed":
            name = str(rig.robot.movable_joints.index(joint))
            kind = "hinge" if joint.kind == "revolute" else "slide"
            limits = {"range": format_numbers(joint.limits)} if joint.limits else {}
            SubElement(body, "joint", limits, name=name, type=kind, axis=format_numbers(joint.axis))
        if link in solid:
            geoms[link.name] = _add_geoms(body, assets, link.collisions, solid.index(link))

    # The robot touches only the ground. An object touches everything.
    contact = SubElement(root, "contact")
    for index, link in enumerate(rig.colliders):
        others = (*rig.fixtures, *rig.colliders[:index]) if link in rig.objects else ()
        touched = ["ground", *(geom for other in others for geom in geoms[other.name])]
        for first, second in itertools.product(geoms[link.name], touched):
            SubElement(contact, "pair", geom1=first, geom2=second)
    return ElementTree.tostring(root, encoding="unicode")


def rendering_mjcf(camera: Camera, bodies: Sequence[VisualBody]) -> str:
    """Return a model with a mocap body for each visual body, one camera and one light."""
    root, _, assets, world = _skeleton()
    center = format_numbers(camera.looks_at)
    SubElement(root, "statistic", extent=repr(camera.distance), center=center)
    visual = SubElement(root, "visual")
    # The headlight gives the ambient light, which shadows would take from the directional one.
    SubElement(visual, "headlight", diffuse="0 0 0", specular="0 0 0")
    SubElement(visual, "quality", shadowsize="512")
    near, far = np.divide(camera.clipping_range, camera.distance)
    SubElement(visual, "map", znear=format_numbers(near), zfar=format_numbers(far))
    SubElement(world, "camera")
    SubElement(world, "light", directional="true", specular="0 0 0")
    for index, body in enumerate(bodies):
        _add_geoms(SubElement(world, "body", mocap="true"), assets, body.shapes, index)
    return ElementTree.tostring(root, encoding="unicode")


def _skeleton() -> tuple[Element, Element, Element, Element]:
    """Return the root, defaults, assets and world of a model in which only listed pairs collide."""
    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian", eulerseq="XYZ")
    default = SubElement(root, "default")
    SubElement(default, "geom", contype="0", conaffinity="0")
    return root, default, SubElement(root, "asset"), SubElement(root, "worldbody")


def _add_geoms(body: Element, assets: Element, shapes: Sequence[Shape], prefix: int) -> list[str]:
    """Add a geom for each shape, and return their names."""
    names = [f"{prefix}/{index}" for index in range(len(shapes))]
    for name, shape in zip(names, shapes, strict=True):
        geom = SubElement(body, "geom", _pose_attributes(shape.pose), name=name, type=shape.kind)
        if shape.kind == "hull":
            SubElement(assets, "mesh", name=name, vertex=format_numbers(shape.corners))
            geom.attrib.update(type="mesh", mesh=name)
        else:  # MuJoCo wants half lengths, and whole radii.
            halves = np.divide(shape.size, 2)
            size = halves if shape.kind == "box" else [shape.size[0], *halves[1:]]
            geom.set("size", format_numbers(size))
    return names


def _pose_attributes(pose: Pose) -> dict[str, str]:
    return {"pos": format_numbers(pose.xyz), "euler": format_numbers(pose.rpy)}
