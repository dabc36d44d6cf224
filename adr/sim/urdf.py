"""Reads URDF as CAD tools export it, and writes the clean URDF that PyBullet loads.

Only kinematics and inertias are read. Nothing collides, so meshes need not exist.
"""

import math
from collections import Counter
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from adr.errors import InputError, suggest
from adr.sim.robot import INERTIA_ENTRIES, Joint, Link, Pose, Robot, Vector

_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")


def parse_urdf(content: bytes) -> Robot:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"not well-formed XML: {error}.") from None
    if any("xacro" in element.tag for element in root.iter()):
        raise InputError("this is a xacro file. Expand it first: xacro robot.xacro > robot.urdf.")
    if root.tag != "robot":
        raise InputError(f"a URDF starts with <robot>, and this starts with <{root.tag}>.")
    links = [_link(element) for element in root.findall("link")]
    joints = [_joint(element) for element in root.findall("joint")]
    if "world" in {joint.parent for joint in joints} - {link.name for link in links}:
        links.append(Link("world"))  # ROS tools take this link for granted.
    robot = Robot(_root_first(links, joints), tuple(joints))
    if not robot.movable_joints:
        raise InputError("the robot has no joint that moves.")
    for joint in robot.movable_joints:
        if not any(link.mass > 0 and joint in robot.chain(link.name) for link in robot.links):
            raise InputError(
                f'joint "{joint.name}" moves no mass. Give link "{joint.child}" an <inertial>.'
            )
    return robot


def write_urdf(robot: Robot) -> bytes:
    root = Element("robot", name="robot")
    for link in robot.links:
        # Always written, since PyBullet gives 1 kg to a link without <inertial>.
        inertial = SubElement(SubElement(root, "link", name=link.name), "inertial")
        _write_pose(inertial, link.center_of_mass)
        SubElement(inertial, "mass", value=repr(link.mass))
        entries = dict(zip(INERTIA_ENTRIES, map(repr, link.inertia), strict=True))
        SubElement(inertial, "inertia", entries)
    for joint in robot.joints:
        endless = joint.kind == "revolute" and joint.limits is None
        element = SubElement(
            root, "joint", name=joint.name, type="continuous" if endless else joint.kind
        )
        SubElement(element, "parent", link=joint.parent)
        SubElement(element, "child", link=joint.child)
        SubElement(element, "axis", xyz=_spaced(joint.axis))
        _write_pose(element, joint.origin)
        lower, upper = joint.limits or (1.0, -1.0)  # PyBullet reads crossed limits as none.
        SubElement(element, "limit", lower=repr(lower), upper=repr(upper), effort="0", velocity="0")
    content: bytes = ElementTree.tostring(root, encoding="utf-8")
    return content


def _link(element: Element) -> Link:
    name = _text(element, ".", "name", "a link")
    where = f'link "{name}"'
    mass = _number(element, "inertial/mass", "value", where)
    inertia = {key: _number(element, "inertial/inertia", key, where) for key in INERTIA_ENTRIES}
    if min(mass, inertia["ixx"], inertia["iyy"], inertia["izz"]) < 0:
        raise InputError(f"{where} has a negative mass or inertia.")
    return Link(name, mass, _pose(element, "inertial/origin", where), tuple(inertia.values()))


def _joint(element: Element) -> Joint:
    name = _text(element, ".", "name", "a joint")
    where = f'joint "{name}"'
    kind = _text(element, ".", "type", where)
    if kind not in _JOINT_TYPES:
        raise InputError(f'{where} has the type "{kind}". {suggest(kind, _JOINT_TYPES, "Types")}')
    if kind != "fixed" and element.find("mimic") is not None:
        raise InputError(f"{where} mimics another, which cannot be simulated. Make it fixed.")
    axis = Joint.axis if kind == "fixed" else _vector(element, "axis", "xyz", where, "1 0 0")
    length = math.hypot(*axis)
    if length == 0:
        raise InputError(f"{where} has an axis of length zero.")
    lower, upper = (_number(element, "limit", side, where) for side in ("lower", "upper"))
    return Joint(
        name=name,
        kind="revolute" if kind == "continuous" else kind,
        parent=_text(element, "parent", "link", where),
        child=_text(element, "child", "link", where),
        origin=_pose(element, "origin", where),
        axis=(axis[0] / length, axis[1] / length, axis[2] / length),
        # Exporters write zeros for limits that were never set.
        limits=(lower, upper) if lower < upper and kind != "continuous" else None,
        friction=_number(element, "dynamics", "friction", where),
        damping=_number(element, "dynamics", "damping", where),
    )


def _root_first(links: list[Link], joints: list[Joint]) -> tuple[Link, ...]:
    """Order the links parents first, and refuse what is not one tree."""
    _refuse_repeats((link.name for link in links), "two links are named")
    _refuse_repeats((joint.name for joint in joints), "two joints are named")
    _refuse_repeats((joint.child for joint in joints), "two joints have the child")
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
    for link in ordered:
        ordered.extend(by_name[joint.child] for joint in joints if joint.parent == link.name)
    if stray := [link.name for link in links if link not in ordered]:
        raise InputError(f"the links must form one tree, and these are apart: {', '.join(stray)}.")
    return tuple(ordered)


def _refuse_repeats(names: Iterable[str], complaint: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f'{complaint} "{name}".')


def _text(element: Element, path: str, key: str, where: str, default: str | None = None) -> str:
    child = element.find(path)
    text = default if child is None else child.get(key, default)
    if text is None:
        raise InputError(f"{where} has no {key if path == '.' else f'<{path} {key}=...>'}.")
    return text


def _numbers(element: Element, path: str, key: str, where: str, default: str) -> list[float]:
    text = _text(element, path, key, where, default)
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = []
    count = len(default.split())
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        wanted = "a number" if count == 1 else f"{count} numbers"
        raise InputError(f'{where}: {path} has {key}="{text}", which is not {wanted}.')
    return numbers


def _number(element: Element, path: str, key: str, where: str) -> float:
    return _numbers(element, path, key, where, "0")[0]


def _vector(element: Element, path: str, key: str, where: str, default: str = "0 0 0") -> Vector:
    x, y, z = _numbers(element, path, key, where, default)
    return x, y, z


def _pose(element: Element, path: str, where: str) -> Pose:
    return Pose(_vector(element, path, "xyz", where), _vector(element, path, "rpy", where))


def _write_pose(parent: Element, pose: Pose) -> None:
    SubElement(parent, "origin", xyz=_spaced(pose.xyz), rpy=_spaced(pose.rpy))


def _spaced(vector: Vector) -> str:
    return " ".join(map(repr, vector))
