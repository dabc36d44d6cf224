"""Writes a rig as MuJoCo's XML. Inertials, friction and damping are set after compiling."""

import itertools
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from adr.sim.model.camera import Camera, Prop
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Joint, Link, Pose, Shape

_NEARLY_RIGID = "0.9999 0.9999 0.001"
_CONTACT_TIME = 0.01
"""The time constant of contacts and joint limits, in seconds: half of MuJoCo's default."""
# Askew, or the compiler would note that the frames coincide and ignore any later change.
_ANY_INERTIAL = {"pos": "0.01 0.02 0.03", "euler": "1 2 3", "mass": "1", "diaginertia": "3 4 5"}


def write_mjcf(rig: Rig, time_step: float, rolls: bool) -> str:
    """Name bodies and joints by their index in the rig."""
    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian", eulerseq="XYZ")
    SubElement(root, "size", memory="2M")
    option = SubElement(root, "option", integrator="implicitfast", cone="elliptic", impratio="10")
    # The midphase keeps its boxes in the inertial frames, which episodes move.
    SubElement(option, "flag", midphase="disable", autoreset="disable")
    default = SubElement(root, "default")
    stiff = {"solref": _spaced([_CONTACT_TIME, 1]), "solimp": "0.99 0.99 0.001"}
    SubElement(default, "geom", contype="0", conaffinity="0")
    SubElement(default, "pair", stiff, condim="6" if rolls else "3")
    SubElement(
        default,
        "joint",
        {f"{key}limit": value for key, value in stiff.items()},
        solreffriction=_spaced([2 * time_step, 1]),
        solimpfriction=_NEARLY_RIGID,
    )
    assets, world = SubElement(root, "asset"), SubElement(root, "worldbody")
    SubElement(world, "geom", name="ground", type="plane", size="0 0 1")

    names = {body.name: str(index) for index, body in enumerate(rig.bodies)}
    touching = {
        link.name: f"{index}/" for index, link in enumerate((*rig.colliders, *rig.fixtures))
    }
    joint_of = {joint.child: joint for joint in rig.robot.joints}
    elements: dict[str, Element] = {}
    for link in (*rig.robot.links, *rig.objects):
        joint = joint_of.get(link.name)
        parent, pose = (world, Pose()) if joint is None else (elements[joint.parent], joint.origin)
        elements[link.name] = body = SubElement(parent, "body", _placed(pose))
        if link.name in names:
            body.set("name", names[link.name])
            SubElement(body, "inertial", _ANY_INERTIAL)
        if link in rig.free_bodies:
            SubElement(body, "freejoint")
        elif joint is not None and joint.kind != "fixed":
            _add_joint(body, joint, str(rig.robot.movable_joints.index(joint)))
        for number, shape in enumerate(link.collisions if link.name in touching else ()):
            _add_geom(body, assets, shape, f"{touching[link.name]}{number}")

    def geoms(link: Link) -> list[str]:
        return [f"{touching[link.name]}{number}" for number in range(len(link.collisions))]

    contact = SubElement(root, "contact")
    for index, link in enumerate(rig.colliders):
        others = (*rig.fixtures, *rig.colliders[:index]) if link in rig.objects else ()
        for one, other in itertools.product(
            geoms(link), ["ground", *itertools.chain(*map(geoms, others))]
        ):
            SubElement(contact, "pair", geom1=one, geom2=other)
    return ElementTree.tostring(root, encoding="unicode")


def write_scenery(camera: Camera, props: Sequence[Prop]) -> str:
    """Give each prop a body that can be put anywhere, and add one camera and one light."""
    root, (near, far) = Element("mujoco"), np.divide(camera.depths, camera.distance)
    SubElement(root, "compiler", angle="radian", eulerseq="XYZ")
    SubElement(root, "statistic", extent=repr(camera.distance), center=_spaced(camera.looks_at))
    visual = SubElement(root, "visual")
    # It gives the ambient light, which shadows would take from the other.
    SubElement(visual, "headlight", diffuse="0 0 0", specular="0 0 0")
    SubElement(visual, "quality", shadowsize="512")
    SubElement(visual, "map", znear=_spaced(near), zfar=_spaced(far))
    SubElement(SubElement(root, "default"), "geom", contype="0", conaffinity="0")
    assets, world = SubElement(root, "asset"), SubElement(root, "worldbody")
    SubElement(world, "camera")
    SubElement(world, "light", directional="true", specular="0 0 0")
    for index, prop in enumerate(props):
        body = SubElement(world, "body", mocap="true")
        for number, shape in enumerate(prop.shapes):
            _add_geom(body, assets, shape, f"{index}/{number}")
    return ElementTree.tostring(root, encoding="unicode")


def _add_joint(body: Element, joint: Joint, name: str) -> None:
    kind = "hinge" if joint.kind == "revolute" else "slide"
    limits = {"range": _spaced(joint.limits)} if joint.limits else {}
    SubElement(body, "joint", limits, name=name, type=kind, axis=_spaced(joint.axis))


def _add_geom(body: Element, assets: Element, shape: Shape, name: str) -> None:
    geom = SubElement(body, "geom", _placed(shape.pose), name=name, type=shape.kind)
    if shape.kind == "hull":
        SubElement(assets, "mesh", name=name, vertex=_spaced(shape.corners))
        geom.attrib.update(type="mesh", mesh=name)
    else:  # MuJoCo wants half lengths, and whole radii.
        halves = np.divide(shape.size, 2)
        geom.set("size", _spaced(halves if shape.kind == "box" else [shape.size[0], *halves[1:]]))


def _placed(pose: Pose) -> dict[str, str]:
    return {"pos": _spaced(pose.xyz), "euler": _spaced(pose.rpy)}


def _spaced(numbers: ArrayLike) -> str:
    return " ".join(map(repr, np.ravel(numbers).astype(float).tolist()))
