"""Writes a calibrated robot as MJCF: the user's own file if there is one, with the fitted values.

Its actuators take what a log holds, in SI units: torques, or a servo's targets.
"""

import io
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import mujoco
import numpy as np

from adr.sim.model import catalogue
from adr.sim.model.mjcf import contacts, write
from adr.sim.model.mjcf.actuators import joint_actuators
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled, delete, spec_of, text_of
from adr.sim.model.model_file import ModelFile
from adr.sim.model.physics import Physics
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Joint, Mjcf, Robot

_STEP = 0.0005  # MuJoCo's own steps are of first order, and need to be this short to agree.
_STEP_WITH_GROUND = 0.002
_SURFACE = (catalogue.SLIDING_FRICTION, catalogue.SPINNING_FRICTION, catalogue.ROLLING_FRICTION)
_DRIVE = (catalogue.KP, catalogue.KD, catalogue.GAIN, catalogue.TORQUE_LIMIT)
_LIMITED = mujoco.mjtLimited


def twin_mjcf(file: ModelFile, fitted: Robot, physics: Physics) -> tuple[bytes, dict[str, bytes]]:
    """Return the model, and those of its meshes that `file` does not have."""
    assets, rig = file.asset_files(), physics.model.rig
    if file.format == "mjcf":
        spec = spec_of(Mjcf(file.content.decode(), assets))
        _set_links(spec, fitted, physics)
    else:
        spec = _spec_of_urdf(fitted, rig, assets)
    model = compiled(spec)
    for joint, drive in zip(fitted.movable_joints, physics.stack(_DRIVE)[0].tolist(), strict=True):
        _set_joint(spec, model, joint)
        _set_actuator(spec, model, joint, rig, *drive)
    _set_keyframes(spec, model, rig)
    if physics.model.uses(catalogue.GRAVITY, catalogue.SLOPE).any():
        spec.option.gravity = physics.gravity()[0] + 0.0
    added = {name: bytes(content) for name, content in spec.assets.items() if name not in assets}
    return f"{text_of(spec).rstrip()}\n".encode(), added


def _spec_of_urdf(robot: Robot, rig: Rig, assets: Mapping[str, bytes]) -> Spec:
    spec = write.robot_spec(robot)
    spec.option.timestep = min(_STEP_WITH_GROUND if rig.ground else _STEP, rig.physics_step)
    if rig.ground:
        contacts.add_floor(spec)
        spec.geom(contacts.ADDED_FLOOR).name = "floor"
    converted: dict[str, bytes] = {}
    for link in robot.links:
        body = spec.body(write.body_name(link))
        seen = write.add_geoms(spec, body, link.visuals)
        for mesh in link.visual_meshes:
            path = PurePosixPath(mesh.file)
            if content := converted.get(name := f"{path.parent}/{path.stem}_seen.obj") or _as_obj(
                assets[mesh.file], path.suffix
            ):
                converted[name] = content
                asset = spec.add_mesh(name=f"seen {len(spec.meshes)}", file=name, scale=mesh.scale)
                asset.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
                kind, place = mujoco.mjtGeom.mjGEOM_MESH, write.placement(mesh.pose)
                seen.append(body.add_geom(type=kind, meshname=asset.name, **place))
        for geom in body.geoms:
            geom.group = 3 if seen else 0  # By custom, a viewer hides that group.
        for geom in seen:
            geom.contype, geom.group = 0, 2
    spec.assets = converted
    for joint in robot.movable_joints:
        if joint.mimic and joint.mimic[0] in robot.joint_names:
            leader, factor, offset = joint.mimic
            equality = spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name, name2=leader
            )
            equality.objtype, equality.data[:5] = (
                mujoco.mjtObj.mjOBJ_JOINT,
                (offset, factor, 0, 0, 0),
            )
    return spec


def _as_obj(content: bytes, suffix: str) -> bytes:
    """Return a mesh in a form that MuJoCo always reads, or nothing if it cannot be read."""
    import trimesh

    try:
        mesh = trimesh.load_mesh(io.BytesIO(content), suffix[1:])
        text = mesh.export(file_type="obj", include_normals=False, include_texture=False)
        return str(text).encode() * (len(mesh.vertices) > 3)
    except Exception:  # Each format's reader fails in its own way.
        return b""


def _set_links(spec: Spec, fitted: Robot, physics: Physics) -> None:
    model, rig = physics.model, physics.model.rig
    write.freeze_inertials(spec, compiled(spec))
    links = {link.name: link for link in (*fitted.links, *dict(fitted.objects))}
    changed = model.uses(*catalogue.INERTIAL)
    for link in (
        links.get(body.name) for body, is_new in zip(rig.bodies, changed, strict=True) if is_new
    ):
        if link is not None:
            center = np.array(link.center_of_mass.xyz)
            write.set_inertial(spec.body(link.name), link.mass, center, link.inertia_tensor())
    surfaces = zip(rig.colliders, model.uses(*_SURFACE), physics.stack(_SURFACE)[0], strict=True)
    if frictions := {link.name: values for link, is_new, values in surfaces if is_new}:
        _set_frictions(spec, frictions)


def _set_frictions(spec: Spec, frictions: Mapping[str, Any]) -> None:
    """Give each geom the values of its contact with the floor, and the priority to keep them."""
    with_floor = spec.copy()
    if contacts.find_floor(compiled(with_floor)) is None:
        contacts.add_floor(with_floor)
    model = compiled(with_floor)
    floor, listed = contacts.find_floor(model), contacts.listed_pairs(model)
    geoms = {
        copy.id: geom
        for copy, geom in zip(
            (each for each in with_floor.geoms if each.name != contacts.ADDED_FLOOR),
            spec.geoms,
            strict=True,
        )
    }
    pairs = {copy.id: pair for copy, pair in zip(with_floor.pairs, spec.pairs, strict=True)}
    for pair in (pair for pair in contacts.touching_geoms(model) if floor in pair):
        geom = geoms[next(side for side in pair if side != floor)]
        if (friction := frictions.get(geom.parent.name)) is None:
            continue
        values = contacts.contact_values(model, pair)
        condim = max(values["condim"], 6 if friction[1:].any() else 3)
        if pair in listed:
            element = pairs[listed[pair]]
            element.friction, element.condim = friction[[0, 0, 1, 2, 2]], condim
        else:
            geom.friction, geom.condim = friction, condim
            geom.solref, geom.solimp = values["solref"], values["solimp"]
            geom.priority = max(geom.priority, model.geom_priority[floor] + 1)


def _set_joint(spec: Spec, model: Compiled, joint: Joint) -> None:
    element = spec.joint(joint.name)
    element.frictionloss, element.armature = joint.friction, joint.armature
    element.damping[0], element.stiffness[0] = joint.damping, model.joint(joint.name).stiffness[0]
    element.springdamper, element.actfrclimited = (0, 0), _LIMITED.mjLIMITED_FALSE
    if joint.friction:
        write.make_friction_stick(element, spec.option.timestep)


def _set_actuator(
    spec: Spec,
    model: Compiled,
    joint: Joint,
    rig: Rig,
    kp: float,
    kd: float,
    gain: float,
    limit: float,
) -> None:
    names = joint_actuators(model, model.joint(joint.name).id)
    in_file = [each for each in spec.actuators if each.id in names]
    if joint.name in rig.passive:
        delete(spec, in_file)
        return
    actuator = in_file[0] if in_file else spec.add_actuator(name=joint.name, target=joint.name)
    delete(spec, in_file[1:])
    actuator.trntype, actuator.gear[0] = mujoco.mjtTrn.mjTRN_JOINT, 1
    actuator.armature = actuator.damping[0] = actuator.delay = actuator.nsample = 0
    actuator.inheritrange = actuator.ctrlspec = 0
    actuator.gainprm[:] = actuator.biasprm[:] = 0
    command_limits = joint.command_limits if joint.control == rig.control else None
    if rig.control == "position":
        actuator.set_to_position(gain * kp, gain * kd)
    elif rig.control == "velocity":
        actuator.set_to_velocity(gain * kd)
    else:
        actuator.set_to_motor()
        actuator.gear[0], command_limits = gain, (-limit, limit) if limit < np.inf else None
    actuator.dyntype = mujoco.mjtDyn.mjDYN_NONE
    force_limits = (
        (-gain * limit, gain * limit) if limit < np.inf and rig.control != "torque" else None
    )
    for key, limits in (("ctrl", command_limits), ("force", force_limits)):
        setattr(actuator, f"{key}range", limits or (0, 0))
        setattr(
            actuator,
            f"{key}limited",
            _LIMITED.mjLIMITED_TRUE if limits else _LIMITED.mjLIMITED_FALSE,
        )


def _set_keyframes(spec: Spec, before: Compiled, rig: Rig) -> None:
    """A keyframe's controls are for the actuators as they were. A servo now holds its pose."""
    for key in spec.keys:
        key.ctrl, key.act = [], []
    model = compiled(spec)
    for key, qpos, controls in zip(spec.keys, before.key_qpos, before.key_ctrl, strict=False):
        ctrl = np.zeros(model.nu)
        for actuator in spec.actuators:
            first = model.actuator_ctrladr[actuator.id]
            if actuator.trntype != mujoco.mjtTrn.mjTRN_JOINT and actuator.name:
                ctrl[first] = controls[before.actuator_ctrladr[before.actuator(actuator.name).id]]
            elif rig.control == "position":
                ctrl[first] = qpos[model.joint(actuator.target).qposadr[0]]
        key.ctrl = ctrl.tolist() if ctrl.any() else []
