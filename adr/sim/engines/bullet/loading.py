"""Writes a robot as the plain URDF that PyBullet takes without surprises, and loads it."""

import tempfile
import uuid
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from scipy.spatial.transform import Rotation

from adr.core.arrays import Array
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.mass_layout import Layout
from adr.sim.model.robot import Joint, Link, Robot
from adr.sim.model.urdf.write import add_origin, add_shape, spaced

_TOP_SPEED = 1e4
"""Keeps a robot that has diverged from overflowing, which would spoil its whole world."""


class Blueprint:
    """Files for one robot. Every mass in them is 1 kg, and must be set after loading."""

    def __init__(
        self, robot: Robot, layouts: Mapping[str, Layout], *, visible: bool = False
    ) -> None:
        self._floating = robot.floating
        self._tag = "visual" if visible else "collision"
        self._folder = tempfile.TemporaryDirectory()
        self._root = Element("robot", name="robot")
        # PyBullet's messages and reader both stumble on unusual names.
        self._names = {link.name: f"link{index}" for index, link in enumerate(robot.links)}
        self._pieces: dict[str, list[str]] = {}
        for link in robot.links:
            self._add_link(link, layouts.get(link.name) or Layout.rigid(Link("")))
        for joint in robot.joints:
            self._add_joint(joint, self._names[joint.parent], self._names[joint.child])
        ElementTree.indent(self._root)  # PyBullet breaks a long line, even within a word.
        self._path = self._write(".urdf", ElementTree.tostring(self._root))

    def load(self, client: int) -> int:
        body: int = pybullet.loadURDF(
            self._path,
            useFixedBase=not self._floating,
            flags=pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_USE_IMPLICIT_CYLINDER,
            physicsClientId=client,
        )
        # PyBullet's defaults slow every link, clamp its speed, hold its joint and let it collide.
        pybullet.changeDynamics(
            body,
            -1,
            linearDamping=0,
            angularDamping=0,
            maxJointVelocity=_TOP_SPEED,
            physicsClientId=client,
        )
        for link in range(-1, pybullet.getNumJoints(body, client)):
            pybullet.setCollisionFilterGroupMask(body, link, 0, 0, client)
            if link >= 0:
                pybullet.setJointMotorControl2(
                    body, link, pybullet.VELOCITY_CONTROL, force=0, physicsClientId=client
                )
        return body

    def indices(self, client: int, body: int) -> dict[str, list[int]]:
        """Return PyBullet's numbers for each link's pieces. A joint has that of its child."""
        count = pybullet.getNumJoints(body, client)
        found = {pybullet.getJointInfo(body, i, client)[12].decode(): i for i in range(count)}
        return {name: [found.get(each, -1) for each in own] for name, own in self._pieces.items()}

    def close(self) -> None:
        self._folder.cleanup()

    def _add_link(self, link: Link, layout: Layout) -> None:
        name = self._names[link.name]
        self._pieces[link.name] = [name + "_ballast" * each for each in range(len(layout.centers))]
        pieces = zip(self._pieces[link.name], layout.centers, layout.turns, strict=True)
        for piece, center, turn in pieces:
            element = SubElement(self._root, "link", name=piece)
            inertial = SubElement(element, "inertial")
            add_origin(inertial, center, _euler(turn))
            SubElement(inertial, "mass", value="1")
            SubElement(inertial, "inertia", ixx="1", iyy="1", izz="1", ixy="0", ixz="0", iyz="0")
            if piece == name:
                for shape in link.collisions:
                    add_shape(element, self._tag, shape, partial(self._write, ".obj"))
            else:
                self._add_joint(Joint("", "fixed", "", ""), name, piece)

    def _add_joint(self, joint: Joint, parent: str, child: str) -> None:
        kind = "continuous" if joint.kind == "revolute" and joint.limits is None else joint.kind
        element = SubElement(self._root, "joint", name=f"to_{child}", type=kind)
        SubElement(element, "parent", link=parent)
        SubElement(element, "child", link=child)
        SubElement(element, "axis", xyz=spaced(joint.axis))
        add_origin(element, joint.origin.xyz, joint.origin.rpy)
        lower, upper = joint.limits or (1.0, -1.0)  # PyBullet reads crossed limits as none.
        SubElement(element, "limit", lower=repr(lower), upper=repr(upper), effort="0", velocity="0")

    def _write(self, suffix: str, content: bytes) -> str:
        # PyBullet caches files by their paths, so each gets one never used before.
        path = Path(self._folder.name, uuid.uuid4().hex + suffix)
        path.write_bytes(content)
        return str(path)


def _euler(turn: Array) -> Array:
    with warnings.catch_warnings(action="ignore"):  # In gimbal lock any of the answers will do.
        angles: Array = Rotation.from_matrix(turn).as_euler("xyz")
    return angles
