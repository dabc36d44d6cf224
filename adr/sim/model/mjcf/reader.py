"""Reads MJCF into a `Robot`. MuJoCo compiles it, so the file means what it means there."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from adr.core.errors import InputError
from adr.core.files import decode_text, read_file
from adr.sim.model.mjcf import contacts
from adr.sim.model.mjcf.actuators import other_actuators, with_drive
from adr.sim.model.mjcf.assets import Assets
from adr.sim.model.mjcf.couplings import linear_couplings
from adr.sim.model.mjcf.explicit import make_explicit
from adr.sim.model.mjcf.extras import extras_of
from adr.sim.model.mjcf.ground import add_floor, floating_base, ground_geoms, ground_height
from adr.sim.model.mjcf.links import read_link
from adr.sim.model.mjcf.locking import lock_joints
from adr.sim.model.mjcf.specs import (
    Compiled,
    Spec,
    compiled,
    refusals_named,
    spec_of,
    text_of,
    transform,
)
from adr.sim.model.mjcf.write import freeze_inertials
from adr.sim.model.model_file import ModelFile, check_link_count
from adr.sim.model.robot import Joint, Link, Mjcf, Pose, Robot

_JOINT = mujoco.mjtJoint
_KINDS = {_JOINT.mjJNT_HINGE.value: "revolute", _JOINT.mjJNT_SLIDE.value: "prismatic"}
_STANDING = ("home", "stand", "standing")  # The keyframes that go first


def read_mjcf(content: bytes, folder: Path) -> ModelFile:
    text = decode_text(content)
    with refusals_named():
        # MuJoCo wants UTF-8 under a name that ends in .xml, and finds the includes beside that.
        name = str(folder.resolve() / "adr-model.xml")
        spec = Spec.from_file(name, include={name: text.encode()})
    check_link_count(len(spec.bodies) - 1)
    assets = Assets(folder, text)
    assets.gather(spec)
    spec.assets = {name: read_file(path) for name, path in assets.paths.items()}
    make_explicit(spec)
    whole = text_of(spec)

    seen = compiled(spec)
    freeze_inertials(spec, seen)
    with refusals_named():
        spec.discard_visual()
    needed = {asset.file for asset in (*spec.meshes, *spec.hfields, *spec.skins)}
    meshes = {name: bytes(file) for name, file in spec.assets.items() if name in needed}
    robot = _robot_of(spec, meshes, seen)
    visual_files = {name: path for name, path in assets.paths.items() if name not in meshes}
    return ModelFile("mjcf", robot, tuple(assets.assumptions), whole.encode(), meshes, visual_files)


def read_locked(robot: Robot, positions: Mapping[str, float]) -> Robot:
    """Return the robot of an MJCF with these joints locked."""
    assert robot.mjcf
    spec = spec_of(robot.mjcf)
    lock_joints(spec, positions)
    locked = _robot_of(spec, robot.mjcf.assets, compiled(spec))
    visuals = {link.name: link.visuals for link in robot.links}
    links = (replace(link, visuals=visuals[link.name]) for link in locked.links)
    return replace(locked, links=tuple(links))


def _robot_of(spec: Spec, meshes: Mapping[str, bytes], seen: Compiled) -> Robot:
    mjcf = Mjcf(text_of(spec), meshes)
    if not (has_ground := bool(ground_geoms(compiled(spec)))):
        add_floor(spec)  # It is the one that a config may ask for.
    return replace(_robot(compiled(spec), seen), mjcf=mjcf, has_ground=has_ground)


def _robot(model: Compiled, seen: Compiled) -> Robot:
    """`seen` is the same model with its visual geoms."""
    root, objects = _roots(model)
    in_robot = model.body_rootid == root if root else ~np.isin(model.body_rootid, objects)
    bodies = np.flatnonzero(in_robot).tolist()
    ground = ground_geoms(model)
    pairs = list(contacts.touching_geoms(model))
    solid = {geom for pair in pairs for geom in pair} - set(ground)

    def link(body: int) -> Link:
        visuals = read_link(seen, body, set(), 0).visuals if body else ()
        return replace(read_link(model, body, solid, ground[0] if ground else 0), visuals=visuals)

    links, joints = [link(root)], []
    for body in bodies[1:]:
        joints += (own := list(_joints(model, body)))
        links += [*(Link(joint.child, is_frame=True) for joint in own[:-1]), link(body)]
    mimics = dict(linear_couplings(model).values())
    joints = [replace(joint, mimic=mimics.get(joint.name)) for joint in joints]
    touching = (model.geom_bodyid[list(pair)] for pair in pairs if set(ground).isdisjoint(pair))
    has_gravity = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY.value
    return Robot(
        tuple(links),
        tuple(joints),
        floating=bool(root),
        is_upright=bool(np.isclose(_placement(model, root)[2, 2], 1)),
        ground_height=ground_height(model, root) if root else 0.0,
        objects=tuple((link(body), Pose.of(_placement(model, body))) for body in objects),
        touching=tuple(sorted({(model.body(a).name, model.body(b).name) for a, b in touching})),
        keyframes=_keyframes(model),
        gravity=tuple((model.opt.gravity * has_gravity + 0.0).tolist()),
        time_step=float(model.opt.timestep),
        extras=tuple(extras_of(model, [*bodies, *objects])),
        other_actuators=tuple(other_actuators(model)),
    )


def _roots(model: Compiled) -> tuple[int, list[int]]:
    """Return the robot's root, which is the world unless it floats, and the free objects."""
    if balls := np.flatnonzero(model.jnt_type == _JOINT.mjJNT_BALL.value).tolist():
        raise InputError(
            f'joint "{model.joint(balls[0]).name}" is a ball joint, and a joint of adr has one '
            "position. Put three hinges in its place."
        )
    is_free = model.jnt_type == _JOINT.mjJNT_FREE.value
    trees = set(model.body_rootid[model.jnt_bodyid[~is_free]].tolist())
    if not model.njnt:
        raise InputError("the robot has no joint that moves. A free object needs a <freejoint/>.")
    free = model.jnt_bodyid[is_free].tolist()
    root = floating_base(model) or 0
    objects = [body for body in free if body != root]
    apart = sorted(trees - {root}) if root else []
    if apart := apart + [body for body in objects if body in model.body_parentid]:
        raise InputError(
            f'body "{model.body(apart[0]).name}" moves apart from the robot, and is more than one '
            "free body. Take it out, or merge its parts."
        )
    return root, objects


def _joints(model: Compiled, body: int) -> Iterator[Joint]:
    """Yield the joints from a body's parent to it, with a massless frame between each two.

    A `Joint` turns about its child's origin, and is at 0 in the pose of the file.
    """
    name, parent = model.body(body).name, model.body(model.body_parentid[body]).name
    indices = model.body_jntadr[body] + np.arange(model.body_jntnum[body])
    origin = _placement(model, body)
    for index in indices:
        anchor, dof = model.jnt_pos[index], model.jnt_dofadr[index]
        joint_name = model.joint(index).name
        is_last = index == indices[-1] and not anchor.any()
        low, high = model.jnt_range[index].tolist()
        joint = Joint(
            name=joint_name,
            kind=_KINDS[model.jnt_type[index]],
            parent=parent,
            child=name if is_last else f"{name}/{joint_name}",
            axis=tuple(model.jnt_axis[index].tolist()),
            limits=(low, high) if model.jnt_limited[index] else None,
            rest=float(model.qpos0[model.jnt_qposadr[index]]),
            friction=float(model.dof_frictionloss[dof]),
            damping=float(model.dof_damping[dof]),
            armature=float(model.dof_armature[dof]),
        )
        origin = origin @ Pose(tuple(anchor)).matrix() @ joint.motion(np.array(-joint.rest))
        yield with_drive(replace(joint, origin=Pose.of(origin)), model, index)
        parent, origin = joint.child, Pose(tuple(-anchor)).matrix()
    if parent != name:
        yield Joint(f"{name}/mount", "fixed", parent, name, Pose.of(origin))


def _keyframes(model: Compiled) -> tuple[tuple[str, tuple[float, ...]], ...]:
    """Return the joints' positions in each. Closed loops are closed in the pose of the file."""
    columns = model.jnt_qposadr[model.jnt_type != _JOINT.mjJNT_FREE.value]
    poses = {
        model.key(index).name or f"key{index}": qpos
        for index, qpos in enumerate(model.key_qpos)
        if model.key(index).name or (qpos != model.qpos0).any()
    }
    if model.neq > len(linear_couplings(model)) and not poses:
        poses["qpos0"] = model.qpos0
    names = sorted(poses, key=lambda name: name.casefold() not in _STANDING)
    return tuple((name, tuple(poses[name][columns].tolist())) for name in names)


def _placement(model: Compiled, body: int) -> np.ndarray:
    return transform(model.body_pos[body], model.body_quat[body])
