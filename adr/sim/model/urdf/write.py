"""Writes a `Robot` as URDF."""

import math
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from adr.core.arrays import Array
from adr.sim.model.robot import INERTIA_ENTRIES, Joint, Link, Robot, Shape

KeepMesh = Callable[[bytes], str]
"""Takes the content of an OBJ file, and returns the name by which the URDF will find it."""

_FOR_MUJOCO = {
    "fusestatic": "false",
    "strippath": "false",
    "discardvisual": "false",
    "inertiafromgeom": "false",
    # It refuses moving links without mass, and inertias that fit no solid.
    "boundmass": "1e-9",
    "boundinertia": "1e-12",
    "balanceinertia": "true",
}


def portable_urdf(robot: Robot, name: str) -> tuple[bytes, dict[str, bytes]]:
    """Return a URDF that PyBullet and MuJoCo load as it is, and its meshes by their paths."""
    meshes: dict[str, bytes] = {}

    def keep(content: bytes) -> str:
        meshes[path := f"meshes/hull_{len(meshes)}.obj"] = content
        return path

    root = Element("robot", name=name)
    SubElement(SubElement(root, "mujoco"), "compiler", _FOR_MUJOCO)
    for link in robot.links:
        _add_link(root, link, keep)
    for joint in robot.joints:
        _add_joint(root, joint)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n", meshes


def add_shape(link: Element, tag: str, shape: Shape, keep: KeepMesh) -> None:
    element = SubElement(link, tag)
    add_origin(element, shape.pose.xyz, shape.pose.rpy)
    geometry = SubElement(element, "geometry")
    if shape.kind == "hull":
        SubElement(geometry, "mesh", filename=keep(_obj(np.array(shape.corners))))
    elif shape.kind == "box":
        SubElement(geometry, "box", size=spaced(shape.size))
    else:
        sizes = zip(("radius", "length"), map(repr, shape.size), strict=False)
        SubElement(geometry, shape.kind, dict(sizes))


def add_origin(parent: Element, xyz: ArrayLike, rpy: ArrayLike) -> None:
    SubElement(parent, "origin", xyz=spaced(xyz), rpy=spaced(rpy))


def spaced(vector: ArrayLike) -> str:
    return " ".join(map(repr, np.asarray(vector, dtype=float).tolist()))


def _add_link(root: Element, link: Link, keep: KeepMesh) -> None:
    element = SubElement(root, "link", name=link.name)
    inertial = SubElement(element, "inertial")  # Also if massless, or PyBullet would assume 1 kg.
    add_origin(inertial, link.center_of_mass.xyz, link.center_of_mass.rpy)
    SubElement(inertial, "mass", value=repr(link.mass))
    SubElement(
        inertial, "inertia", dict(zip(INERTIA_ENTRIES, map(repr, link.inertia), strict=True))
    )
    if link.collisions:
        SubElement(SubElement(element, "contact"), "lateral_friction", value=repr(link.friction))
    for tag, shapes in (("visual", link.visuals), ("collision", link.collisions)):
        for shape in shapes:
            add_shape(element, tag, shape, keep)


def _add_joint(root: Element, joint: Joint) -> None:
    kind = "continuous" if joint.kind == "revolute" and joint.limits is None else joint.kind
    element = SubElement(root, "joint", name=joint.name, type=kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    add_origin(element, joint.origin.xyz, joint.origin.rpy)
    if kind == "fixed":
        return
    SubElement(element, "axis", xyz=spaced(joint.axis))
    SubElement(element, "dynamics", friction=repr(joint.friction), damping=repr(joint.damping))
    limits = dict(zip(("lower", "upper"), joint.limits or (), strict=False))
    limits |= {"effort": joint.effort, "velocity": joint.speed}
    if kind != "continuous" or min(limits.values()) < math.inf:
        texts = {key: repr(each if each < math.inf else 0) for key, each in limits.items()}
        SubElement(element, "limit", texts)


def _obj(corners: Array) -> bytes:
    hull = ConvexHull(corners, qhull_options="QJ")
    lines = [f"v {spaced(corner)}" for corner in corners]
    for face, plane in zip(hull.simplices, hull.equations, strict=True):
        outward = np.cross(*(corners[face[1:]] - corners[face[0]])) @ plane[:3] > 0
        lines.append("f {} {} {}".format(*1 + face[:: 1 if outward else -1]))
    return "\n".join(lines).encode()
