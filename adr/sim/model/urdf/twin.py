"""Writes fitted values into the user's own URDF, and keeps all else in it."""

import re
from collections.abc import Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Comment, Element, TreeBuilder, XMLParser

from adr.core.files import decode_text
from adr.sim.model.model_file import ModelFile
from adr.sim.model.robot import Link, Robot
from adr.sim.model.urdf.meshes import stored_name
from adr.sim.model.urdf.write import add_inertial, add_mujoco_settings, child, xml_bytes

_COLON = "__colon__"  # Gazebo's tags use prefixes that are never declared.
_COMMENT = re.compile(r"<!--(.*?)-->", re.DOTALL)


def edited_urdf(file: ModelFile, fitted: Robot) -> bytes:
    """Its meshes are `file.asset_files()`. One that is absent would keep it from loading."""
    root = _parse(file.content)
    links = {link.name: link for link in fitted.links}
    for element in root.findall("link"):
        if link := links.get(element.get("name", "")):
            _set_inertial(element, link, is_root=link is fitted.links[0])
            _set_surface(element, link)
        _point_to_copies(element, "visual", {**file.visual_files, **file.meshes})
        _point_to_copies(element, "collision", file.meshes)
    if "world" in links and root.find("link[@name='world']") is None:
        root.insert(0, Element("link", name="world"))
    joints = {joint.name: joint for joint in fitted.movable_joints}
    for element in root.findall("joint"):
        if joint := joints.get(element.get("name", "")):
            dynamics = child(element, "dynamics")
            dynamics.attrib.update(friction=repr(joint.friction), damping=repr(joint.damping))
    for element in root.iter():  # MuJoCo refuses a second one, and other readers take the first.
        for repeated in element.findall("origin")[1:]:
            element.remove(repeated)
    add_mujoco_settings(root, fitted)
    return xml_bytes(root).replace(_COLON.encode(), b":")


def _parse(content: bytes) -> Element:
    text = re.sub(r"<\?xml.*?\?>", "", decode_text(content).replace("\0", ""))
    text = _COMMENT.sub(lambda match: f"<!--{_as_comment(match[1])}-->", text)
    text = re.sub(r"(</?\w+|\sxmlns):", rf"\1{_COLON}", text)
    text = re.sub(r"(\s\w+):(?=\w+=)", rf"\1{_COLON}", text)
    return ElementTree.fromstring(text, XMLParser(target=TreeBuilder(insert_comments=True)))


def _as_comment(text: str) -> str:
    return re.sub(r"-(?=-|$)", "- ", text)  # XML forbids two hyphens within one.


def _set_inertial(element: Element, link: Link, is_root: bool) -> None:
    if link.mass or not is_root:  # PyBullet gives 1 kg to a link without, and KDL wants none here.
        for old in element.findall("inertial"):
            element.remove(old)
        add_inertial(element, link)


def _set_surface(element: Element, link: Link) -> None:
    if link.collisions:  # PyBullet would take 0.5 for none.
        child(child(element, "contact"), "lateral_friction").set("value", repr(link.friction))


def _point_to_copies(link: Element, tag: str, copies: Mapping[str, object]) -> None:
    for index, part in enumerate(link):
        mesh = part.find("geometry/mesh") if part.tag == tag else None
        if mesh is not None and (name := stored_name(mesh.get("filename", ""))) in copies:
            mesh.set("filename", name)
        elif mesh is not None:
            text = " ".join(ElementTree.tostring(part, "unicode").split())
            link[index] = Comment(f" Its mesh is absent or unreadable: {_as_comment(text)} ")
