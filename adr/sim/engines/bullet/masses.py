"""Every robot's masses and inertias in PyBullet, and the forces that act in proportion to them."""

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.scene import Scene
from adr.sim.model import catalogue
from adr.sim.model.physics import Model, Physics

_LEAST = 1e-10
"""PyBullet takes a base without mass, or a flywheel without inertia, to be immovable."""


class Masses:
    """Keeps a mass and three moments for each piece and flywheel, and sends only what changes."""

    def __init__(self, model: Model, scene: Scene) -> None:
        rig, robots = model.rig, len(scene.slots)
        self._scene = scene
        self._varies = model.uses(
            catalogue.MASS, catalogue.INERTIA_SCALE, catalogue.PAYLOAD, *catalogue.CENTER
        )
        self._places = [place for body in rig.bodies for place in scene.places[body.name]]
        self._places += scene.flywheels
        self._rotors = [self._places.index(place) for place in scene.rotors.values()]
        self._pushed = [self._places.index(place) for place in scene.places[rig.pushed.name]]
        self._own = np.zeros((robots, len(self._places), 4))
        self._sent = np.full_like(self._own, np.nan)
        self._from_damping = np.zeros((robots, len(rig.robot.movable_joints)))

    def reset(self, robots: Indices, physics: Physics) -> None:
        mass, center, tensor = physics.inertials()
        unset, last = np.isnan(self._sent[robots]).any(), 0
        for index, layout in enumerate(self._scene.layouts.values()):
            first, last = last, last + len(layout.centers)
            if unset or self._varies[index]:
                shares = layout.share(mass[:, index], center[:, index], tensor[:, index])
                self._own[robots, first:last] = shares
        # Half a step's damping, as inertia, turns PyBullet's explicit damping into the
        # trapezoidal rule, which is stable however light the link is.
        self._from_damping[robots] = physics[catalogue.DAMPING] * physics.time_step / 2
        self.set_armature(robots, physics[catalogue.ARMATURE])

    def set_armature(self, robots: Indices, armature: Array) -> None:
        wanted, added = self._own[robots] + _LEAST, armature + self._from_damping[robots]
        wanted[:, self._rotors, 1:] += added[:, list(self._scene.rotors), None]
        for row, piece in np.argwhere((wanted != self._sent[robots]).any(axis=-1)).tolist():
            slot, (body, link) = self._scene.slots[robots[row]], self._places[piece]
            mass, *moments = wanted[row, piece].tolist()
            # Always together: given a mass alone, PyBullet makes up an inertia.
            pybullet.changeDynamics(
                slot.bodies[body],
                link,
                mass,
                localInertiaDiagonal=moments,
                physicsClientId=slot.client,
            )
        self._sent[robots] = wanted

    def apply(self, gravity: Array, push: Array | None) -> None:
        """Add this much gravity and this push for one step. Both are shaped (robots, 3)."""
        mass = self._own[..., :1]
        forces = mass * gravity[:, None]
        if push is not None:
            pushed = mass[:, self._pushed]
            forces[:, self._pushed] += pushed / pushed.sum(axis=1, keepdims=True) * push[:, None]
        robots, pieces = np.nonzero(forces.any(axis=-1))
        for robot, piece, force in zip(
            robots.tolist(), pieces.tolist(), forces[robots, pieces].tolist(), strict=True
        ):
            slot, (index, link) = self._scene.slots[robot], self._places[piece]
            body, client = slot.bodies[index], slot.client
            if link < 0:
                center = pybullet.getBasePositionAndOrientation(body, client)[0]
            else:
                center = pybullet.getLinkState(body, link, 0, 0, client)[0]
            pybullet.applyExternalForce(body, link, force, center, pybullet.WORLD_FRAME, client)
