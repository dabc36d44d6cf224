"""Converts a URDF's robot to an MJCF for people: with its looks, its mimic joints and a floor."""

import io
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import mujoco

from adr.sim.model.mjcf import write
from adr.sim.model.mjcf.ground import add_floor
from adr.sim.model.mjcf.specs import Spec
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Robot, VisualMesh

_STEP = 0.0005  # MuJoCo's own steps are of first order, and need to be this short to agree.
_STEP_WITH_GROUND = 0.002
_VISUAL_GROUP, _HIDDEN_GROUP = 2, 3  # By custom


def converted_spec(robot: Robot, rig: Rig, files: Mapping[str, bytes]) -> Spec:
    """`files` has the URDF's meshes. The spec's assets are those that it shows, as OBJ."""
    spec = write.robot_spec(robot)
    spec.option.timestep = min(_STEP_WITH_GROUND if rig.ground else _STEP, rig.physics_step)
    if rig.ground:
        add_floor(spec).name = "floor"
    meshes = {mesh.file for link in robot.links for mesh in link.visual_meshes}
    converted = {name: obj for name in sorted(meshes) if (obj := _as_obj(name, files[name]))}
    spec.assets = {_obj_name(name): content for name, content in converted.items()}
    for link in robot.links:
        body = spec.body(write.body_name(link))
        solid = list(body.geoms)
        seen = write.add_geoms(spec, body, link.visuals)
        seen += (
            _add_mesh(spec, body, mesh) for mesh in link.visual_meshes if mesh.file in converted
        )
        for geom in solid if seen else ():
            geom.group = _HIDDEN_GROUP
        for geom in seen:
            geom.contype, geom.group = 0, _VISUAL_GROUP
    write.add_mimics(spec, robot.movable_joints)
    return spec


def _add_mesh(spec: Spec, body: Any, mesh: VisualMesh) -> Any:
    name = f"visual {len(spec.meshes)}"
    asset = spec.add_mesh(name=name, file=_obj_name(mesh.file), scale=mesh.scale)
    asset.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It need not enclose a volume.
    place = write.placement(mesh.pose)
    return body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, **place)


def _obj_name(file: str) -> str:
    return f"{PurePosixPath(file).with_suffix('')}_visual.obj"


def _as_obj(name: str, content: bytes) -> bytes | None:
    """Return a mesh in a form that MuJoCo always reads, or None if it cannot be read."""
    import trimesh

    try:
        mesh = trimesh.load_mesh(io.BytesIO(content), PurePosixPath(name).suffix[1:])
        text = mesh.export(file_type="obj", include_normals=False, include_texture=False)
    except Exception:  # Each format's reader fails in its own way.
        return None
    return str(text).encode() if len(mesh.vertices) > 3 else None
