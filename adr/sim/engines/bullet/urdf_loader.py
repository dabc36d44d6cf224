"""Writes a robot as the plain URDF that PyBullet takes without surprises, and loads it."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from adr.core.arrays import Array
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.mass_layout import MassLayout
from adr.sim.model.robot import Joint, Link, Pose, Robot, Shape
from adr.sim.model.urdf.write import add_joint, add_link, add_shape

_MAX_JOINT_SPEED = 1e4  # Or a diverged robot would overflow, and spoil its whole world.
_UNIT_INERTIA = (1.0, 0.0, 0.0, 1.0, 0.0, 1.0)
_AT_ORIGIN = MassLayout(np.zeros((1, 3)), np.eye(3)[None])
_LINK_NAME_FIELD = 12  # In the tuple of `getJointInfo`.


class UrdfLoader:
    """A URDF of one robot in `folder`, with either its collision shapes or its visual ones.

    Every mass in it but a frame's is 1 kg, and must be set after loading.
    """

    def __init__(
        self, folder: str, robot: Robot, layouts: Mapping[str, MassLayout], *, visual: bool = False
    ) -> None:
        self._floating = robot.floating
        self._flags = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_USE_IMPLICIT_CYLINDER
        if robot.touching:
            self._flags |= (
                pybullet.URDF_USE_SELF_COLLISION | pybullet.URDF_USE_SELF_COLLISION_INCLUDE_PARENT
            )
        self._folder = folder
        self._root = Element("robot", name="robot")
        self._names: dict[str, list[str]] = {}  # The file's names for each link's sublinks.
        for link in robot.links:
            self._add_link(link, layouts.get(link.name, _AT_ORIGIN), visual)
        for joint in robot.joints:
            self._add_joint(joint, self._names[joint.parent][0], self._names[joint.child][0])
        ElementTree.indent(self._root)  # PyBullet breaks a long line, even within a word.
        self._path = self._write(".urdf", ElementTree.tostring(self._root))

    def load(self, client: int) -> int:
        """Add a copy of the robot to a world, and return its body's id."""
        body: int = pybullet.loadURDF(
            self._path,
            useFixedBase=not self._floating,
            flags=self._flags,
            physicsClientId=client,
        )
        # PyBullet's defaults slow every link, clamp its speed, hold its joint and let it collide.
        undamped = {"linearDamping": 0, "angularDamping": 0, "maxJointVelocity": _MAX_JOINT_SPEED}
        pybullet.changeDynamics(body, -1, **undamped, physicsClientId=client)
        for link in range(-1, pybullet.getNumJoints(body, client)):
            pybullet.setCollisionFilterGroupMask(body, link, 0, 0, client)
            if link >= 0:
                pybullet.setJointMotorControl2(
                    body, link, pybullet.VELOCITY_CONTROL, force=0, physicsClientId=client
                )
        return body

    def link_ids(self, client: int, body: int) -> dict[str, list[int]]:
        """Return PyBullet's ids of each link's sublinks. A joint has the id of its child."""
        ids = {
            pybullet.getJointInfo(body, index, client)[_LINK_NAME_FIELD].decode(): index
            for index in range(pybullet.getNumJoints(body, client))
        }
        return {link: [ids.get(name, -1) for name in names] for link, names in self._names.items()}

    def _add_link(self, link: Link, layout: MassLayout, visual: bool) -> None:
        # Numbered, since PyBullet's messages and reader both stumble on unusual names.
        names = [f"link{len(self._names)}_{index}" for index in range(len(layout.centers))]
        self._names[link.name] = names
        mass = 0.0 if link.is_frame else 1.0
        inertia = tuple(mass * entry for entry in _UNIT_INERTIA)
        elements = [
            add_link(self._root, Link(name, mass, _pose(center, axes), inertia))
            for name, center, axes in zip(names, layout.centers, layout.axes, strict=True)
        ]
        tag, shapes = ("visual", link.visuals) if visual else ("collision", link.collisions)
        for shape in shapes:
            add_shape(elements[0], tag, shape, partial(self._write, ".obj"))
        for name in names[1:]:
            self._add_joint(Joint("", "fixed", "", ""), names[0], name)

    def _add_joint(self, joint: Joint, parent: str, child: str) -> None:
        renamed = replace(joint, name=f"to_{child}", parent=parent, child=child)
        element = add_joint(self._root, renamed)
        lower, upper = joint.limits or (1.0, -1.0)  # PyBullet reads crossed limits as none.
        SubElement(element, "limit", lower=repr(lower), upper=repr(upper), effort="0", velocity="0")

    def _write(self, suffix: str, content: bytes) -> str:
        # PyBullet caches files by their paths, so each gets one never used before.
        path = Path(self._folder, uuid.uuid4().hex + suffix)
        path.write_bytes(content)
        return str(path)


def load_shapes(client: int, shapes: Sequence[Shape]) -> int:
    """Load a rigid body only to be seen, and return its id."""
    with TemporaryDirectory() as folder:
        robot = Robot((Link("", visuals=tuple(shapes)),), ())
        return UrdfLoader(folder, robot, {}, visual=True).load(client)


def _pose(position: Array, rotation: Array) -> Pose:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, position
    return Pose.of(transform)
