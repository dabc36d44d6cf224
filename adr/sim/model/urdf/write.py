"""Writes a `Robot` as URDF."""

import math
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from adr.core.arrays import Array
from adr.core.inertia import INERTIA_ENTRIES
from adr.sim.model.robot import Joint, Link, Pose, Robot, Shape

SaveMesh = Callable[[bytes], str]  # Stores an OBJ file, and returns its name for the URDF.
_MUJOCO_COMPILER = {
    "fusestatic": "false",
    "strippath": "false",
    "meshdir": "",
    "inertiafromgeom": "false",
    # MuJoCo refuses moving links without mass, and inertias that fit no solid.
    "boundmass": "1e-9",
    "boundinertia": "1e-12",
    "balanceinertia": "true",
}


def portable_urdf(robot: Robot, name: str) -> tuple[bytes, dict[str, bytes]]:
    """Return a URDF that PyBullet and MuJoCo load as it is, and its meshes by their paths."""
    meshes: dict[str, bytes] = {}

    def save_mesh(content: bytes) -> str:
        path = f"meshes/hull_{len(meshes)}.obj"
        meshes[path] = content
        return path

    root = Element("robot", name=name)
    add_mujoco_settings(root, robot)
    for link in robot.links:
        element = add_link(root, link)
        if link.collisions:
            contact = SubElement(element, "contact")
            SubElement(contact, "lateral_friction", value=repr(link.friction))
        for tag, shapes in (("visual", link.visuals), ("collision", link.collisions)):
            for shape in shapes:
                add_shape(element, tag, shape, save_mesh)
    for joint in robot.joints:
        element = add_joint(root, joint)
        if joint.kind != "fixed":
            _add_dynamics_and_limits(element, joint)
    return xml_bytes(root), meshes


def xml_bytes(root: Element) -> bytes:
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def add_mujoco_settings(root: Element, robot: Robot) -> None:
    settings = child(root, "mujoco")
    child(settings, "compiler").attrib.update(_MUJOCO_COMPILER)
    if not robot.floating:
        # To MuJoCo, a fixed base is part of the world. It would jam the link that overlaps it.
        child(child(settings, "option"), "flag").set("contact", "disable")


def child(parent: Element, tag: str) -> Element:
    """Return the first child with this tag, which is added if there is none."""
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def add_link(root: Element, link: Link) -> Element:
    """Add a <link> that has only its <inertial>."""
    element = SubElement(root, "link", name=link.name)
    add_inertial(element, link)  # Also if massless, or PyBullet would assume 1 kg.
    return element


def add_inertial(element: Element, link: Link) -> None:
    inertial = SubElement(element, "inertial")
    _add_origin(inertial, link.center_of_mass)
    SubElement(inertial, "mass", value=repr(link.mass))
    entries = zip(INERTIA_ENTRIES, map(repr, link.inertia), strict=True)
    SubElement(inertial, "inertia", dict(entries))


def add_joint(root: Element, joint: Joint) -> Element:
    """Add a <joint> that has only its kinematics."""
    kind = "continuous" if joint.kind == "revolute" and joint.limits is None else joint.kind
    element = SubElement(root, "joint", name=joint.name, type=kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    _add_origin(element, joint.origin)
    if kind != "fixed":
        SubElement(element, "axis", xyz=format_numbers(joint.axis))
    return element


def add_shape(link: Element, tag: str, shape: Shape, save_mesh: SaveMesh) -> None:
    element = SubElement(link, tag)
    _add_origin(element, shape.pose)
    geometry = SubElement(element, "geometry")
    if shape.kind == "hull":
        SubElement(geometry, "mesh", filename=save_mesh(_obj_file(np.array(shape.corners))))
    elif shape.kind == "box":
        SubElement(geometry, "box", size=format_numbers(shape.size))
    else:
        sizes = zip(("radius", "length"), map(repr, shape.size), strict=False)
        SubElement(geometry, shape.kind, dict(sizes))


def format_numbers(numbers: ArrayLike) -> str:
    """Join numbers by spaces, with every digit that it takes to read them back exactly."""
    return " ".join(map(repr, np.ravel(numbers).astype(float).tolist()))


def _add_origin(parent: Element, pose: Pose) -> None:
    SubElement(parent, "origin", xyz=format_numbers(pose.xyz), rpy=format_numbers(pose.rpy))


def _add_dynamics_and_limits(element: Element, joint: Joint) -> None:
    SubElement(element, "dynamics", friction=repr(joint.friction), damping=repr(joint.damping))
    limits = dict(zip(("lower", "upper"), joint.limits or (), strict=False))
    limits |= {"effort": joint.effort, "velocity": joint.speed}
    if element.get("type") != "continuous" or min(limits.values()) < math.inf:
        texts = {key: repr(limit if limit < math.inf else 0) for key, limit in limits.items()}
        SubElement(element, "limit", texts)


def _obj_file(corners: Array) -> bytes:
    hull = ConvexHull(corners, qhull_options="QJ")
    lines = [f"v {format_numbers(corner)}" for corner in corners]
    for face, plane in zip(hull.simplices, hull.equations, strict=True):
        a, b, c = corners[face]
        faces_outward = np.cross(b - a, c - a) @ plane[:3] > 0
        vertices = face if faces_outward else face[::-1]
        lines.append("f " + " ".join(str(vertex + 1) for vertex in vertices))
    return "\n".join(lines).encode()
