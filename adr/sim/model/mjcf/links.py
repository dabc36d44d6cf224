"""Reads a compiled model's bodies as links, with their shapes and their friction on the floor."""

import mujoco
import numpy as np

from adr.sim.model.mjcf.contacts import effective_friction
from adr.sim.model.mjcf.specs import Compiled, transform
from adr.sim.model.robot import Link, Pose, Shape, outermost_points

_GEOM = mujoco.mjtGeom
_ROUND = {_GEOM.mjGEOM_CAPSULE.value: "capsule", _GEOM.mjGEOM_CYLINDER.value: "cylinder"}


def read_link(model: Compiled, body: int, solid: set[int], floor: int) -> Link:
    """`solid` has the geoms that can touch anything. The others are only seen."""
    geoms = np.flatnonzero(model.geom_bodyid == body).tolist()
    shapes = {geom: shape for geom in geoms if (shape := shape_of(model, geom))}
    colliding = [geom for geom in shapes if geom in solid]
    x, y, z = model.body_inertia[body].tolist()
    friction = [1.0, 0.0, 0.0]
    if colliding:  # The one that stands for all is a foot, if the link has one.
        main = max(colliding, key=lambda geom: _prominence(model, geom))
        friction = effective_friction(model, (min(main, floor), max(main, floor))).tolist()
    return Link(
        name=model.body(body).name,
        mass=float(model.body_mass[body]),
        center_of_mass=Pose.of(transform(model.body_ipos[body], model.body_iquat[body])),
        inertia=(x, 0.0, 0.0, y, 0.0, z),
        collisions=tuple(shapes[geom] for geom in colliding),
        friction=friction[0],
        spinning_friction=friction[1],
        rolling_friction=friction[2],
        visuals=tuple(shapes.values()),
    )


def shape_of(model: Compiled, geom: int) -> Shape | None:
    """Return None for a geom that is no convex solid, such as a plane or a height field."""
    kind, size = model.geom_type[geom], model.geom_size[geom]
    pose = Pose.of(transform(model.geom_pos[geom], model.geom_quat[geom]))
    if kind == _GEOM.mjGEOM_SPHERE.value:
        return Shape("sphere", (float(size[0]),), pose)
    if kind == _GEOM.mjGEOM_BOX.value:
        return Shape("box", tuple((2 * size).tolist()), pose)
    if kind in _ROUND:
        return Shape(_ROUND[kind], (float(size[0]), float(2 * size[1])), pose)  # type: ignore[arg-type]
    if kind == _GEOM.mjGEOM_ELLIPSOID.value:
        directions = np.random.default_rng(0).normal(size=(4000, 3))
        points = size * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    elif kind == _GEOM.mjGEOM_MESH.value:
        mesh = model.geom_dataid[geom]
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    else:
        return None
    return Shape("hull", (), pose, tuple(map(tuple, outermost_points(points).tolist())))


def _prominence(model: Compiled, geom: int) -> tuple[int, float]:
    return model.geom_priority[geom], float(np.linalg.norm(model.geom_pos[geom]))
