"""Turns the links' friction into that of MuJoCo's pairs of geoms."""

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model.catalogue import ROLLING_FRICTION, SLIDING_FRICTION, SPINNING_FRICTION, Quantity
from adr.sim.model.mjcf.specs import Compiled, is_static
from adr.sim.model.mjcf.write import body_name
from adr.sim.model.physics import Model, Physics

_MIN_FRICTION = 1e-5
_BY_COLUMN = (SLIDING_FRICTION, SLIDING_FRICTION, SPINNING_FRICTION, *[ROLLING_FRICTION] * 2)


class PairFriction:
    """The two sides' values combine as in PyBullet. An MJCF keeps those that no config names."""

    def __init__(self, model: Model, scene: Compiled) -> None:
        rig = model.rig
        columns = {scene.body(body_name(link)).id: at for at, link in enumerate(rig.colliders)}
        bodies = scene.geom_bodyid[[scene.pair_geom1, scene.pair_geom2]]
        # Each side's column among the colliders, or −1 if it is static.
        self._sides = np.vectorize(lambda body: columns.get(body, -1), [np.intp])(bodies)
        self._in_file: Array = scene.pair_friction.copy()
        self._is_set = _is_named(model)[self._sides].any(axis=0)
        self._is_set &= _is_outside(model, scene)[bodies].any(axis=0)[:, None]

    def of(self, physics: Physics) -> Array:
        """Return the values shaped (robots, pairs, 5)."""

        def per_side(quantity: Quantity, static: float) -> Array:
            values = np.pad(physics[quantity], ((0, 0), (0, 1)), constant_values=static)
            return values[:, self._sides]

        lateral = per_side(SLIDING_FRICTION, static=1)
        sliding = lateral.prod(axis=1)
        spinning = (per_side(SPINNING_FRICTION, static=0) * lateral[:, ::-1]).sum(axis=1)
        rolling = (per_side(ROLLING_FRICTION, static=0) * lateral[:, ::-1]).sum(axis=1)
        friction = np.stack([sliding, sliding, spinning, rolling, rolling], axis=-1)
        return np.where(self._is_set, np.maximum(friction, _MIN_FRICTION), self._in_file)


def _is_named(model: Model) -> Mask:
    """Return which frictions are not an MJCF's own, by collider. A last row is for static sides."""
    robot = model.rig.robot
    in_file = [*robot.links, *dict(robot.objects)] if robot.mjcf else []
    is_new = np.array([link not in in_file for link in model.rig.colliders], bool)
    named = np.transpose([model.uses(quantity) | is_new for quantity in _BY_COLUMN])
    return np.pad(named, ((0, 1), (0, 0)))


def _is_outside(model: Model, scene: Compiled) -> Mask:
    """Return which bodies are static or objects. Between links, friction is the file's."""
    objects = [scene.body(link.name).id for link in model.rig.objects]
    return np.array([is_static(scene, body) or body in objects for body in range(scene.nbody)])
