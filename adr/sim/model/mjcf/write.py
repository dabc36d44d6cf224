"""Writes a `Robot` that came from a URDF as MuJoCo's model, and values into any such model."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from adr.core.arrays import Array
from adr.sim.model.inertias import possible_inertia
from adr.sim.model.kinematics import principal_axes, quaternions
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled, delete_joints
from adr.sim.model.robot import Joint, Link, Pose, Robot, Shape

MIN_MASS, MIN_INERTIA = 1e-9, 1e-12  # MuJoCo refuses a moving body with none.
_STIFF_SOLREF = (0.01, 1)  # For contacts and joint limits: half MuJoCo's default time constant.
_STIFF_SOLIMP = (0.99, 0.99, 0.001, 0.5, 2)
_STICKING_SOLIMP = (0.9999, 0.9999, 0.001, 0.5, 2)
_DEFAULT_SOLREF, _DEFAULT_SOLIMP = (0.02, 1), (0.9, 0.95, 0.001, 0.5, 2)
_JOINT_TYPES = {"revolute": mujoco.mjtJoint.mjJNT_HINGE, "prismatic": mujoco.mjtJoint.mjJNT_SLIDE}


def robot_spec(robot: Robot) -> Spec:
    """Return a model whose links touch a floor or an object, but never each other."""
    spec = Spec()
    spec.compiler.degree = False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    geom, joint = spec.default.geom, spec.default.joint
    geom.conaffinity, geom.solref, geom.solimp = 0, _STIFF_SOLREF, _STIFF_SOLIMP
    joint.solref_limit, joint.solimp_limit = _STIFF_SOLREF, _STIFF_SOLIMP

    root = robot.links[0]
    bodies = {root.name: add_body(spec, spec.worldbody, root, Pose())}
    if robot.floating:
        bodies[root.name].add_freejoint()
    joint_of = {joint.child: joint for joint in robot.joints}
    for link in robot.links[1:]:
        mount = joint_of[link.name]
        bodies[link.name] = add_body(spec, bodies[mount.parent], link, mount.origin)
        if mount.kind != "fixed":
            _add_joint(bodies[link.name], mount)
    return spec


def add_mimics(spec: Spec, joints: Iterable[Joint]) -> None:
    for joint in joints:
        if joint.mimic:
            leader, factor, offset = joint.mimic
            equality = spec.add_equality(name1=joint.name, name2=leader)
            equality.type, equality.objtype = mujoco.mjtEq.mjEQ_JOINT, mujoco.mjtObj.mjOBJ_JOINT
            equality.data[:5] = offset, factor, 0, 0, 0
            equality.solref, equality.solimp = (2 * spec.option.timestep, 1), _STICKING_SOLIMP


def body_name(link: Link) -> str:
    return "world link" if link.name == "world" else link.name  # MuJoCo's own body has that name.


def add_body(spec: Spec, parent: Any, link: Link, pose: Pose) -> Any:
    body = parent.add_body(name=body_name(link), **placement(pose))
    set_inertial(body, link.mass, np.array(link.center_of_mass.xyz), link.inertia_tensor())
    for geom in add_geoms(spec, body, link.collisions):
        geom.friction[0], geom.priority = link.friction, 1  # Or the floor's would count, if larger.
    return body


def add_geoms(spec: Spec, body: Any, shapes: Iterable[Shape]) -> list[Any]:
    geoms = []
    for shape in shapes:
        kind = "MESH" if shape.kind == "hull" else shape.kind.upper()
        geom = body.add_geom(
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{kind}"), **placement(shape.pose)
        )
        if shape.kind == "hull":
            geom.meshname = f"hull {len(spec.meshes)}"
            spec.add_mesh(name=geom.meshname, uservert=np.ravel(shape.corners))
        else:  # MuJoCo wants half lengths, and whole radii.
            halves = np.divide(shape.size, 2)
            geom.size[: len(halves)] = halves if kind == "BOX" else [shape.size[0], *halves[1:]]
        geoms.append(geom)
    return geoms


def placement(pose: Pose) -> dict[str, Any]:
    return {"pos": pose.xyz, "quat": quaternions(pose.matrix()[:3, :3], scalar_first=True)}


def set_inertial(body: Any, mass: float, center: Array, tensor: Array) -> None:
    moments, axes = principal_axes(possible_inertia(tensor))  # MuJoCo takes no other.
    moments = np.maximum(moments, MIN_INERTIA)
    body.explicitinertial, body.mass = True, max(mass, MIN_MASS)
    body.ipos, body.iquat = center, quaternions(axes, scalar_first=True)
    body.inertia, body.fullinertia = moments, np.full(6, np.nan)
    body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def make_friction_stick(joint: Any, time_step: float) -> None:
    """By MuJoCo's defaults, a joint creeps under any load. A file's own values stay."""
    solref, solimp = joint.solref_friction, joint.solimp_friction
    if np.allclose([*solref, *solimp], [*_DEFAULT_SOLREF, *_DEFAULT_SOLIMP]):
        joint.solref_friction, joint.solimp_friction = (2 * time_step, 1), _STICKING_SOLIMP


def fix_base_if_asked(spec: Spec, robot: Robot) -> None:
    """Hold a base that is free in its MJCF at the origin, as a URDF's fixed base is."""
    root = robot.links[0].name
    if robot.mjcf and root != "world" and not robot.floating:
        body = spec.body(root)
        delete_joints(spec, compiled(spec), [body.joints[0].name])
        body.pos, body.quat = (0, 0, 0), (1, 0, 0, 0)
        body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def freeze_inertials(spec: Spec, model: Compiled) -> None:
    """Write out what the compiler has inferred or scaled, so that an edit changes nothing else."""
    compiler = spec.compiler
    if compiler.inertiafromgeom == 1 or compiler.settotalmass > 0:
        for body in spec.bodies[1:]:
            now = model.body(body.name)
            body.explicitinertial, body.mass, body.inertia = True, now.mass[0], now.inertia
            body.ipos, body.iquat, body.fullinertia = now.ipos, now.iquat, np.full(6, np.nan)
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        compiler.settotalmass = -1


def _add_joint(body: Any, joint: Joint) -> None:
    element = body.add_joint(name=joint.name, type=_JOINT_TYPES[joint.kind], axis=joint.axis)
    if joint.limits:
        element.range = joint.limits
