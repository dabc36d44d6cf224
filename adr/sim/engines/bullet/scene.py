"""Fills PyBullet's worlds with copies of a rig, which all stand in one place and never meet.

In one place, each copy's arithmetic is the same to the last bit, so an episode does not depend on
the slot that runs it. A collision group for each keeps them apart.

PyBullet has no armature. A joint that needs one is geared 1:1 to a flywheel on a stand of its
own, which adds inertia to that joint alone, exactly as armature does. A link that turns about a
fixed axis is its own flywheel.
"""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import numpy as np

from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.loading import Blueprint
from adr.sim.engines.bullet.mass_layout import Layout
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sim.model.robot import Joint, Link, Robot

GRAVITY = (0.0, 0.0, -9.81)
_SLOTS_PER_WORLD, _SLOTS_ON_GROUND = 16, 8
"""A world costs 28 MB, and testing its slots against each other grows with their square."""
_FLYWHEEL = Robot((Link("stand"), Link("wheel")), (Joint("axle", "revolute", "stand", "wheel"),))
_GROUND = (100.0, 100.0, 1.0)
"""Half its sides. A box, on which another box rests with four contacts from the first step."""


@dataclass(frozen=True)
class Slot:
    client: int
    group: int
    bodies: list[int]
    """The robot, then the objects, then the flywheels."""


class Scene:
    """A *place* is an index into a slot's `bodies`, with PyBullet's number for a link of that."""

    def __init__(self, model: Model, robots: int, time_step: float) -> None:
        rig = model.rig
        self.layouts = _layouts(model)
        self.worlds: dict[int, slice] = {}
        """The slots of each client."""
        self.slots: list[Slot] = []
        self.places: dict[str, list[tuple[int, int]]] = {}
        """Of each body's pieces."""

        robot, per_world = rig.robot, _SLOTS_ON_GROUND if rig.ground else _SLOTS_PER_WORLD
        slack = model.uses(catalogue.ARMATURE, catalogue.BACKLASH, catalogue.COMPLIANCE)
        needy = np.flatnonzero(slack | (model.maximum(catalogue.DAMPING) > 0)).tolist()
        geared = [each for each in needy if not _only_turns(robot, robot.movable_joints[each])]
        links = (
            each if each in (*rig.colliders, *rig.fixtures) else replace(each, collisions=())
            for each in robot.links
        )
        parts = [replace(robot, links=tuple(links))]
        parts += [Robot((each,), (), floating=True) for each in rig.objects]
        with ExitStack() as stack:
            *blueprints, flywheel = (
                stack.enter_context(closing(Blueprint(part, layouts)))
                for part, layouts in (*((part, self.layouts) for part in parts), (_FLYWHEEL, {}))
            )
            for index in range(robots):
                if index % per_world == 0:
                    client = _connect(time_step, rig.ground, bool(geared))
                    self.worlds[client] = slice(index, index + per_world)
                # Slot by slot, so that the solver meets every slot's constraints in one order.
                bodies = [blueprint.load(client) for blueprint in blueprints]
                for place, blueprint in enumerate(blueprints if index == 0 else ()):
                    for name, pieces in blueprint.indices(client, bodies[place]).items():
                        self.places[name] = [(place, piece) for piece in pieces]
                self.joints = [self.places[joint.child][0][1] for joint in robot.movable_joints]
                bodies += [_gear(client, bodies[0], self.joints[each], flywheel) for each in geared]
                self.slots.append(Slot(client, 1 << (index % per_world), bodies))
                for link in rig.fixtures:
                    _as_ground(
                        client, bodies[0], self.places[link.name][0][1], self.slots[-1].group
                    )

        self.flywheels = [(len(parts) + index, 0) for index in range(len(geared))]
        self.rotors = {column: (0, self.joints[column]) for column in needy}
        """For each joint that needs armature, the place whose inertia provides it."""
        self.rotors.update(zip(geared, self.flywheels, strict=True))

    def close(self) -> None:
        while self.worlds:  # The next scene reuses the numbers, and must not be disconnected.
            pybullet.disconnect(self.worlds.popitem()[0])


def _only_turns(robot: Robot, joint: Joint) -> bool:
    """Whether the joint's link can do nothing but turn about the joint's axis."""
    still = not robot.floating and all(each.kind == "fixed" for each in robot.chain(joint.parent))
    return still and joint.kind == "revolute"


def _layouts(model: Model) -> dict[str, Layout]:
    low, high = (
        np.transpose([bound(axis) for axis in catalogue.CENTER])
        for bound in (model.minimum, model.maximum)
    )
    moves = model.uses(*catalogue.CENTER)
    return {
        body.name: Layout.movable(body, low[index], high[index])
        if moves[index]
        else Layout.rigid(body)
        for index, body in enumerate(model.rig.bodies)
    }


def _connect(time_step: float, ground: bool, geared: bool) -> int:
    client: int = pybullet.connect(pybullet.DIRECT)
    # First, because a motor's force becomes an impulse by the time step in effect.
    pybullet.setTimeStep(time_step, physicsClientId=client)
    pybullet.setGravity(*GRAVITY, physicsClientId=client)
    # Gears need the solver to converge. Contacts never quite do, and gain little from trying.
    pybullet.setPhysicsEngineParameter(
        numSolverIterations=200 if not ground else 50 if geared else 10,
        solverResidualThreshold=1e-10,
        deterministicOverlappingPairs=1,
        physicsClientId=client,
    )
    if ground:
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=_GROUND, physicsClientId=client
        )
        floor = pybullet.createMultiBody(
            0,
            shape,
            basePosition=(0, 0, -_GROUND[2]),
            useMaximalCoordinates=1,
            physicsClientId=client,
        )
        _as_ground(client, floor, -1, group=-1)
    return client


def _as_ground(client: int, body: int, link: int, group: int) -> None:
    # A contact takes the product of the two sides' values.
    pybullet.changeDynamics(body, link, lateralFriction=1, restitution=1, physicsClientId=client)
    pybullet.setCollisionFilterGroupMask(body, link, group, group, client)


def _gear(client: int, robot: int, joint: int, flywheel: Blueprint) -> int:
    wheel, origin = flywheel.load(client), (0, 0, 0)
    gear = pybullet.createConstraint(
        *(robot, joint, wheel, 0, pybullet.JOINT_GEAR, Joint.axis, origin, origin),
        physicsClientId=client,
    )
    pybullet.changeConstraint(gear, gearRatio=-1, maxForce=1e9, physicsClientId=client)
    return wheel
