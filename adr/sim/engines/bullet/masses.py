"""Every robot's masses and inertias in PyBullet, and the forces that act in proportion to them."""

import numpy as np

from adr.core.arrays import Array, Indices
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.scene import Scene
from adr.sim.model.catalogue import ARMATURE, DAMPING, INERTIAL
from adr.sim.model.physics import Model, Physics

_EPSILON = 1e-10  # PyBullet takes a base without mass, or a flywheel without inertia, as fixed.


class Masses:
    """The mass and three moments of each sublink and flywheel. Only changes go to PyBullet."""

    def __init__(self, model: Model, scene: Scene) -> None:
        rig = model.rig
        self._scene = scene
        self._varies = model.uses(*INERTIAL)
        links = [link for body in rig.bodies for link in scene.sublinks[body.name]]
        links += scene.flywheels
        self._rotors = [links.index(link) for link in scene.rotors.values()]
        self._pushed = [links.index(link) for link in scene.sublinks[rig.pushed_link.name]]
        self._ids = [[slot.ids(link) for link in links] for slot in scene.slots]
        self._inertials = np.zeros((len(scene.slots), len(links), 4))
        self._sent = np.full_like(self._inertials, np.nan)
        self._damping_inertia = np.zeros((len(scene.slots), rig.joint_count))

    def reset(self, robots: Indices, physics: Physics) -> None:
        mass, center, tensor = physics.inertials()
        never_sent = np.isnan(self._sent[robots]).any()
        start = 0
        for body, layout in enumerate(self._scene.layouts.values()):
            end = start + len(layout.centers)
            if never_sent or self._varies[body]:
                inertials = layout.distribute(mass[:, body], center[:, body], tensor[:, body])
                self._inertials[robots, start:end] = inertials
            start = end
        # Half a step's damping, as inertia, turns PyBullet's explicit damping into the
        # trapezoidal rule, which is stable however light the link is.
        self._damping_inertia[robots] = physics[DAMPING] * physics.time_step / 2
        self.set_armature(robots, physics[ARMATURE])

    def set_armature(self, robots: Indices, armature: Array) -> None:
        added = armature + self._damping_inertia[robots]
        wanted = self._inertials[robots] + _EPSILON
        wanted[:, self._rotors, 1:] += added[:, list(self._scene.rotors), None]
        changed = (wanted != self._sent[robots]).any(axis=-1)
        for row, column in np.argwhere(changed).tolist():
            body, link, client = self._ids[robots[row]][column]
            mass, *moments = wanted[row, column].tolist()
            # Always together: given a mass alone, PyBullet makes up an inertia.
            pybullet.changeDynamics(
                body, link, mass, localInertiaDiagonal=moments, physicsClientId=client
            )
        self._sent[robots] = wanted

    def apply_forces(self, gravity: Array, push: Array | None) -> None:
        """Add this much gravity and this push for one step. Both are shaped (robots, 3)."""
        mass = self._inertials[..., :1]
        forces = mass * gravity[:, None]
        if push is not None:
            pushed = mass[:, self._pushed]
            forces[:, self._pushed] += pushed / pushed.sum(axis=1, keepdims=True) * push[:, None]
        robots, columns = np.nonzero(forces.any(axis=-1))
        nonzero = forces[robots, columns].tolist()
        for robot, column, force in zip(robots.tolist(), columns.tolist(), nonzero, strict=True):
            body, link, client = self._ids[robot][column]
            if link < 0:
                center = pybullet.getBasePositionAndOrientation(body, client)[0]
            else:
                center = pybullet.getLinkState(body, link, 0, 0, client)[0]
            pybullet.applyExternalForce(body, link, force, center, pybullet.WORLD_FRAME, client)
