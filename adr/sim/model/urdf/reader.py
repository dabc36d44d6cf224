"""Reads URDF, as CAD tools and people write it, into a `Robot`, and lists what it assumed."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from adr.core.errors import InputError, join_names, suggest
from adr.core.files import decode_text
from adr.core.inertia import INERTIA_ENTRIES
from adr.sim.model.inertias import complete_inertias
from adr.sim.model.model_file import ModelFile, check_link_count
from adr.sim.model.robot import Joint, Link, Mimic, Pose, Robot, Shape, VisualMesh
from adr.sim.model.urdf.elements import ElementReader
from adr.sim.model.urdf.meshes import Meshes

_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_XACRO = re.compile(r"<xacro:|<(?:origin|mass|inertia|limit|link|joint)\b[^>]*\$\{")


def read_urdf(content: bytes, folder: Path) -> ModelFile:
    meshes = Meshes(folder)
    assumptions: list[str] = []
    robot = complete_inertias(_parse(content, meshes, assumptions), assumptions)
    assumptions += meshes.assumptions()
    return ModelFile("urdf", robot, tuple(assumptions), content, meshes.files, meshes.visual_files)


def _parse(content: bytes, meshes: Meshes, assumptions: list[str]) -> Robot:
    root = _parse_xml(content)
    check_link_count(max(len(root.findall(tag)) for tag in ("link", "joint")))
    links = [_link(element, meshes) for element in _elements(root, "link", assumptions)]
    elements = _elements(root, "joint", assumptions)
    joints = [_joint(element) for element in elements]
    is_rigid = all(joint.kind in ("fixed", "floating") for joint in joints)
    if is_rigid and not any(link.mass and link.collisions for link in links):
        raise InputError(
            "the robot has no joint that moves, and a free object needs a mass and a <collision>."
        )
    if "world" in {joint.parent for joint in joints} - {link.name for link in links}:
        links.append(Link("world"))  # ROS tools take this link for granted.
        assumptions.append('The link "world" is never declared, and is taken as the fixed root.')
    joints = [replace(joint, mimic=_first_leader(joint, joints)) for joint in joints]
    robot = Robot(_root_first(links, joints), tuple(joints), floating=is_rigid)
    assumptions += _joint_assumptions(elements, joints)
    return _with_simple_joints(_with_floating_base(robot))


def _joint_assumptions(elements: list[ElementReader], joints: list[Joint]) -> list[str]:
    no_effort, no_limits, mimics = [], [], []
    for element, joint in zip(elements, joints, strict=True):
        if joint.kind == "fixed":
            continue
        if element.text("limit", "effort", "") and joint.effort == math.inf:
            no_effort.append(joint.name)
        if element.text(".", "type") in ("revolute", "prismatic") and joint.limits is None:
            no_limits.append(joint.name)
        if joint.mimic:
            mimics.append(joint.name)
    compound = [joint.name for joint in joints if joint.kind in ("planar", "spherical")]
    notes = {
        "Joints whose effort is 0 have no torque limit": no_effort,
        "Joints whose limits are absent, equal or crossed have none": no_limits,
        "Joints that mimic another follow it, and have no motor": mimics,
        "Planar and spherical joints become three joints each, ending in _1, _2 and _3": compound,
    }
    return [f"{note}: {join_names(names)}." for note, names in notes.items() if names]


def _parse_xml(content: bytes) -> ElementTree.Element:
    # Comments go first, since files in use have "--" within them, which XML forbids.
    text = _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), decode_text(content))
    if _XACRO.search(text):
        raise InputError("this is a xacro file. Expand it first: xacro robot.xacro > robot.urdf.")
    text = re.sub(r"<\?xml.*?\?>", "", text.replace("\0", ""))
    try:
        # Gazebo's tags use prefixes that are never declared.
        root = ElementTree.fromstring(re.sub(r"(</?\w+):", r"\1_", text))
    except ElementTree.ParseError as error:
        raise InputError(
            f"not well-formed XML: {error}. Fix the file there, or export it again."
        ) from None
    if root.tag != "robot":
        raise InputError(
            f"a URDF starts with <robot> and an MJCF with <mujoco>, and this starts with "
            f"<{root.tag}>. Convert it to one of those."
        )
    return root


def _elements(root: ElementTree.Element, tag: str, assumptions: list[str]) -> list[ElementReader]:
    readers = [ElementReader(element, f"a {tag}", assumptions) for element in root.findall(tag)]
    return [replace(reader, where=f'{tag} "{reader.name}"') for reader in readers]


def _link(link: ElementReader, meshes: Meshes) -> Link:
    mass = link.number("inertial/mass", "value")
    inertia = {key: link.number("inertial/inertia", key) for key in INERTIA_ENTRIES}
    if min(mass, inertia["ixx"], inertia["iyy"], inertia["izz"]) < 0:
        raise InputError(f"{link.where} has a negative mass or inertia.")
    return Link(
        name=link.name,
        mass=mass,
        center_of_mass=link.pose("inertial/origin"),
        inertia=tuple(entry * (mass > 0) for entry in inertia.values()),
        collisions=_shapes(link, "collision", meshes),
        friction=max(link.number("contact/lateral_friction", "value", "1"), 0),
        visuals=_shapes(link, "visual", None),
        visual_meshes=tuple(_visual_meshes(link, meshes)),
    )


def _visual_meshes(link: ElementReader, meshes: Meshes) -> Iterator[VisualMesh]:
    for part in link.children("visual"):
        if stored := meshes.note_visual(part.text("geometry/mesh", "filename", "")):
            with contextlib.suppress(InputError):  # It is only passed on.
                scale = part.vector("geometry/mesh", "scale", "1 1 1")
                yield VisualMesh(stored, part.pose("origin"), scale)


def _shapes(link: ElementReader, tag: str, meshes: Meshes | None) -> tuple[Shape, ...]:
    return tuple(filter(None, (_shape(part, meshes) for part in link.children(tag))))


def _shape(part: ElementReader, meshes: Meshes | None) -> Shape | None:
    """Return a shape, or None if it has no volume or its mesh is not available."""
    pose = part.pose("origin")
    shape = None
    if part.has("geometry/box"):
        shape = Shape("box", part.vector("geometry/box", "size"), pose)
    elif part.has("geometry/sphere"):
        shape = Shape("sphere", (part.number("geometry/sphere", "radius"),), pose)
    elif part.has("geometry/mesh") and meshes is not None:
        scale = part.vector("geometry/mesh", "scale", "1 1 1")
        corners = meshes.hull(part.text("geometry/mesh", "filename"), scale)
        return Shape("hull", (), pose, corners) if corners and all(scale) else None
    for kind in ("cylinder", "capsule"):
        if part.has(path := f"geometry/{kind}"):
            shape = Shape(kind, (part.number(path, "radius"), part.number(path, "length")), pose)
    return shape if shape is not None and min(shape.size) > 0 else None


def _joint(joint: ElementReader) -> Joint:
    kind = joint.text(".", "type")
    if kind not in _JOINT_TYPES:
        choices = suggest(kind, _JOINT_TYPES, "Types")
        raise InputError(f'{joint.where} has the type "{kind}". {choices}')
    has_axis = kind not in ("fixed", "floating", "spherical")
    axis = joint.vector("axis", "xyz", "1 0 0") if has_axis else Joint.axis
    if (length := math.hypot(*axis)) == 0:
        raise InputError(f"{joint.where} has an axis of length zero.")
    lower, upper, effort = (joint.number("limit", key) for key in ("lower", "upper", "effort"))
    return Joint(
        name=joint.name,
        kind="revolute" if kind == "continuous" else kind,
        parent=joint.text("parent", "link"),
        child=joint.text("child", "link"),
        origin=joint.pose("origin"),
        axis=(axis[0] / length, axis[1] / length, axis[2] / length),
        # Exporters write zeros for limits that were never set.
        limits=(lower, upper) if lower < upper and kind in ("revolute", "prismatic") else None,
        friction=max(joint.number("dynamics", "friction"), 0),
        damping=max(joint.number("dynamics", "damping"), 0),
        effort=effort if effort > 0 else math.inf,
        speed=_speed_limit(joint),
        mimic=_mimic(joint),
    )


def _first_leader(joint: Joint, joints: list[Joint]) -> Mimic | None:
    """Follow a chain of mimics to its start. One that ends at no simple joint means nothing."""
    simple = {each.name: each for each in joints if each.kind in ("revolute", "prismatic")}
    leader, factor, offset = joint.name, 1.0, 0.0
    while (found := simple.pop(leader, None)) and found.mimic:
        leader, own_factor, own_offset = found.mimic
        factor, offset = factor * own_factor, offset + factor * own_offset
    return (leader, factor, offset) if found and found is not joint else None


def _mimic(joint: ElementReader) -> Mimic | None:
    with contextlib.suppress(InputError):
        factor, offset = joint.number("mimic", "multiplier", "1"), joint.number("mimic", "offset")
        return joint.text("mimic", "joint"), factor, offset
    return None


def _speed_limit(joint: ElementReader) -> float:
    # It is only passed on, so whatever stands there is no reason to refuse the file.
    with contextlib.suppress(ValueError):
        if (speed := float(joint.text("limit", "velocity", "0"))) > 0:
            return speed
    return math.inf


def _with_floating_base(robot: Robot) -> Robot:
    """Make the child of a floating joint from the root a floating base."""
    root, *links = robot.links
    for joint in robot.joints:
        if joint.kind == "floating":
            if len(robot.carried_by(joint)) < len(links):
                raise InputError(
                    f'joint "{joint.name}" is floating, which only the one joint of the root '
                    f'link "{root.name}" can be. Make it fixed.'
                )
            others = tuple(other for other in robot.joints if other != joint)
            return _with_floating_base(Robot(tuple(links), others, floating=True))
    return robot


def _with_simple_joints(robot: Robot) -> Robot:
    """Replace each joint that has three degrees of freedom by three, with massless links."""
    links = list(robot.links)
    joints = []
    for joint in robot.joints:
        if joint.kind not in ("planar", "spherical"):
            joints.append(joint)
            continue
        axes = np.eye(3)
        kinds = ["revolute"] * 3
        if joint.kind == "planar":  # Two directions within the plane, and then its normal.
            axes = np.linalg.svd([joint.axis])[2][[1, 2, 0]]
            kinds[:2] = "prismatic", "prismatic"
        chain = [joint.parent, f"{joint.name}_1", f"{joint.name}_2", joint.child]
        links += map(Link, chain[1:3])
        for index, (parent, child) in enumerate(pairwise(chain)):
            name = f"{joint.name}_{index + 1}"
            simple = replace(joint, name=name, kind=kinds[index], axis=tuple(axes[index].tolist()))
            origin = joint.origin if index == 0 else Pose()
            joints.append(replace(simple, parent=parent, child=child, origin=origin))
    return Robot(_root_first(links, joints), tuple(joints), robot.floating)


def _root_first(links: list[Link], joints: list[Joint]) -> tuple[Link, ...]:
    """Order the links parents first, and refuse what is not one tree."""
    _refuse_duplicates([link.name for link in links], "two links are named")
    _refuse_duplicates([joint.name for joint in joints], "two joints are named")
    _refuse_duplicates([joint.child for joint in joints], "two joints have the child")
    by_name = {link.name: link for link in links}
    for joint in joints:
        for name in (joint.parent, joint.child):
            if name not in by_name:
                raise InputError(
                    f'joint "{joint.name}" names the link "{name}", which is not declared. '
                    + suggest(name, by_name, "Links")
                )
    children = {joint.child for joint in joints}
    ordered = [link for link in links if link.name not in children][:1]
    for link in ordered:  # Breadth first: the list grows as it is walked.
        ordered.extend(by_name[joint.child] for joint in joints if joint.parent == link.name)
    if stray := [link.name for link in links if link not in ordered]:
        raise InputError(f"the links must form one tree, and these are apart: {', '.join(stray)}.")
    return tuple(ordered)


def _refuse_duplicates(names: list[str], complaint: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f'{complaint} "{name}".')
