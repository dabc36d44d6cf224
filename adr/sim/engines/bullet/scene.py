"""Fills PyBullet's worlds with copies of a rig, which all stand in one place and never collide.

In one place, each copy's arithmetic is the same to the last bit, so an episode does not depend on
the slot that runs it. A collision group for each keeps them apart.

PyBullet has no armature. A joint that needs one is geared 1:1 to a flywheel on a stand of its
own, which adds inertia to that joint alone, exactly as armature does. A link that turns about a
fixed axis is its own flywheel.
"""

import itertools
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.mass_layout import MassLayout
from adr.sim.engines.bullet.urdf_loader import UrdfLoader
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Joint, Link, Robot

GRAVITY = (0.0, 0.0, -9.81)
_SLOTS_PER_WORLD, _SLOTS_PER_WORLD_WITH_GROUND = 16, 8
"""A world costs 28 MB, and testing its slots against each other grows with their square."""
_MIMIC_CORRECTION = 0.5  # The share of a mimic joint's error that a step corrects
_AXLE = Joint("axle", "revolute", "stand", "wheel")
_FLYWHEEL = Robot((Link("stand"), Link("wheel")), (_AXLE,))
_GROUND_HALF_EXTENTS = (100.0, 100.0, 1.0)  # A box, so another rests on four contacts at once.


class LinkAddress(NamedTuple):
    """A link in any slot: an index into `Slot.bodies`, and PyBullet's id for a link of that."""

    body: int
    link: int


@dataclass(frozen=True)
class Slot:
    """One copy of the rig, in one of PyBullet's worlds."""

    client: int
    collision_group: int
    bodies: list[int]  # PyBullet's ids of the robot, then the objects, then the flywheels.

    def ids(self, address: LinkAddress) -> tuple[int, int, int]:
        return self.bodies[address.body], address.link, self.client


class Scene:
    """The PyBullet worlds that hold a batch of robots, and where each part is in them."""

    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        rig = model.rig
        self.layouts = _mass_layouts(model)
        self.worlds: dict[int, slice] = {}  # The slots of each client.
        self.slots: list[Slot] = []
        self.sublinks: dict[str, list[LinkAddress]] = {}  # By link, as `MassLayout` splits it.

        joints = rig.robot.movable_joints
        needs_rotor = model.needs(*catalogue.WITH_A_ROTOR) | model.has_implicit_servo
        with_rotor = np.flatnonzero(needs_rotor).tolist()
        geared = [column for column in with_rotor if not _has_fixed_axis(rig.robot, joints[column])]
        per_world = _SLOTS_PER_WORLD_WITH_GROUND if rig.ground else _SLOTS_PER_WORLD
        parts = _multibodies(rig)
        with TemporaryDirectory() as folder:
            loaders = [UrdfLoader(folder, part, self.layouts) for part in parts]
            flywheel = UrdfLoader(folder, _FLYWHEEL, {})
            # Slot by slot, so that the solver meets every slot's constraints in one order.
            for index in range(robots):
                if index % per_world == 0:
                    client = _connect(time_step, rig.ground, bool(geared or rig.followers))
                    self.worlds[client] = slice(index, index + per_world)
                bodies = [loader.load(client) for loader in loaders]
                if index == 0:  # The links have the same ids in every slot.
                    for body, loader in enumerate(loaders):
                        for name, links in loader.link_ids(client, bodies[body]).items():
                            self.sublinks[name] = [LinkAddress(body, link) for link in links]
                    self.joints = [self.sublinks[joint.child][0].link for joint in joints]
                for column in geared:
                    bodies.append(_add_flywheel(client, bodies[0], self.joints[column], flywheel))
                self._tie_followers(client, bodies[0], rig)
                group = 1 << (index % per_world)
                for link in rig.fixtures:
                    _treat_as_ground(client, bodies[0], self.sublinks[link.name][0].link, group)
                self.slots.append(Slot(client, group, bodies))
                if rig.robot.touching:
                    self._let_links_touch(self.slots[-1], rig, parts[0])

        self.flywheels = [LinkAddress(len(parts) + index, 0) for index in range(len(geared))]
        self.rotors = {column: LinkAddress(0, self.joints[column]) for column in with_rotor}
        """For each joint that needs armature, the link whose inertia provides it."""
        self.rotors.update(zip(geared, self.flywheels, strict=True))

    def _tie_followers(self, client: int, robot: int, rig: Rig) -> None:
        ids = dict(zip(rig.robot.joint_names, self.joints, strict=True))
        for joint in rig.followers:
            assert joint.mimic
            leader, factor, offset = joint.mimic
            gear = _add_gear(client, (robot, ids[joint.name]), (robot, ids[leader]), factor)
            pybullet.changeConstraint(
                gear, relativePositionTarget=offset, erp=_MIMIC_CORRECTION, physicsClientId=client
            )

    def _let_links_touch(self, slot: Slot, rig: Rig, robot: Robot) -> None:
        """Let just those links collide with each other that do in the file."""
        solid = [link.name for link in (*robot.links, *rig.objects) if link.collisions]
        in_file = {link.name for link in (*robot.links, *dict(rig.robot.objects))}
        touching = set(map(frozenset, robot.touching))
        for name in solid:
            body, link, client = slot.ids(self.sublinks[name][0])
            group = slot.collision_group
            pybullet.setCollisionFilterGroupMask(body, link, group, group, client)
        for pair in itertools.combinations(filter(in_file.__contains__, solid), 2):
            (one, its_link, _), (other, link, _) = (slot.ids(self.sublinks[n][0]) for n in pair)
            collides = frozenset(pair) in touching
            pybullet.setCollisionFilterPair(one, other, its_link, link, collides, slot.client)

    def close(self) -> None:
        while self.worlds:  # The next scene reuses the ids, and must not be disconnected.
            pybullet.disconnect(self.worlds.popitem()[0])


def _multibodies(rig: Rig) -> list[Robot]:
    """Return the robot, without the shapes that never collide, and then each object."""
    solid = {link.name for link in (*rig.colliders, *rig.fixtures)}.union(*rig.robot.touching)
    links = (
        link if link.name in solid else replace(link, collisions=()) for link in rig.robot.links
    )
    objects = (Robot((link,), (), floating=True) for link in rig.objects)
    return [replace(rig.robot, links=tuple(links)), *objects]


def _has_fixed_axis(robot: Robot, joint: Joint) -> bool:
    """Whether the joint's link can do nothing but turn about the joint's axis."""
    is_body = any(link.name == joint.child for link in robot.moving_links)
    return joint.kind == "revolute" and is_body and not robot.moves(joint.parent)


def _mass_layouts(model: Model) -> dict[str, MassLayout]:
    low = np.transpose([model.minimum(axis) for axis in catalogue.CENTER_OF_MASS])
    high = np.transpose([model.maximum(axis) for axis in catalogue.CENTER_OF_MASS])
    bodies = zip(model.rig.bodies, low, high, model.has_own_inertia, strict=True)
    return {body.name: MassLayout.spanning(body, *extent) for body, *extent in bodies}


def _connect(time_step: float, ground: bool, geared: bool) -> int:
    client: int = pybullet.connect(pybullet.DIRECT)
    # First, because a motor's force becomes an impulse by the time step in effect.
    pybullet.setTimeStep(time_step, physicsClientId=client)
    pybullet.setGravity(*GRAVITY, physicsClientId=client)
    # Gears need the solver to converge. Contacts never quite do, and gain little from trying.
    iterations_with_contact = 50 if geared else 10
    pybullet.setPhysicsEngineParameter(
        numSolverIterations=iterations_with_contact if ground else 200,
        solverResidualThreshold=1e-10,
        deterministicOverlappingPairs=1,
        physicsClientId=client,
    )
    if ground:
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=_GROUND_HALF_EXTENTS, physicsClientId=client
        )
        center = (0, 0, -_GROUND_HALF_EXTENTS[2])
        floor = pybullet.createMultiBody(
            0, shape, basePosition=center, useMaximalCoordinates=1, physicsClientId=client
        )
        _treat_as_ground(client, floor, -1, group=-1)
    return client


def _treat_as_ground(client: int, body: int, link: int, group: int) -> None:
    # A contact takes the product of the two sides' values.
    pybullet.changeDynamics(body, link, lateralFriction=1, restitution=1, physicsClientId=client)
    pybullet.setCollisionFilterGroupMask(body, link, group, group, client)


def _add_flywheel(client: int, robot: int, joint: int, flywheel: UrdfLoader) -> int:
    wheel = flywheel.load(client)
    _add_gear(client, (robot, joint), (wheel, 0), 1)
    return wheel


def _add_gear(
    client: int, follower: tuple[int, int], leader: tuple[int, int], factor: float
) -> int:
    """Each side is a body and one of its joints."""
    axis, pivot = _AXLE.axis, (0, 0, 0)
    gear: int = pybullet.createConstraint(
        *follower, *leader, pybullet.JOINT_GEAR, axis, pivot, pivot, physicsClientId=client
    )
    pybullet.changeConstraint(gear, gearRatio=-factor, maxForce=1e9, physicsClientId=client)
    return gear
