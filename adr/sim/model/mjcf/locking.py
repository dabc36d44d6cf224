"""Takes locked joints out of a model, with all that acts on them."""

from collections.abc import Collection, Mapping

import mujoco
import numpy as np

from adr.core.errors import InputError
from adr.sim.model.mjcf.actuators import is_on_joint
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled, delete, delete_joints


def lock_joints(spec: Spec, positions: Mapping[str, float]) -> None:
    model = compiled(spec)
    tendons = _locked_tendons(model, positions)
    for name, position in positions.items():
        _move_body(spec, model, name, position)
    gone = {*positions, *tendons}
    on_tendon = mujoco.mjtTrn.mjTRN_TENDON
    drives = (each for each in spec.actuators if is_on_joint(each) or each.trntype == on_tendon)
    delete(spec, [*spec.sensors, *(each for each in drives if each.target in gone)])
    couplings = (mujoco.mjtEq.mjEQ_JOINT, mujoco.mjtEq.mjEQ_TENDON)
    tied = (each for each in spec.equalities if each.type in couplings)
    delete(spec, (each for each in tied if gone & {each.name1, each.name2}))
    delete(spec, map(spec.tendon, tendons))
    for key in spec.keys:
        key.ctrl, key.act = [], []
    delete_joints(spec, model, positions)


def _locked_tendons(model: Compiled, locked: Collection[str]) -> list[str]:
    """Return the fixed tendons whose joints are all locked."""
    names = []
    for tendon in range(model.ntendon):
        wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
        on_joints = wraps[model.wrap_type[wraps] == mujoco.mjtWrap.mjWRAP_JOINT.value]
        are_locked = {model.joint(joint).name in locked for joint in model.wrap_objid[on_joints]}
        if are_locked == {True, False}:
            name = model.tendon(tendon).name
            raise InputError(f'the tendon "{name}" joins locked joints to others. Lock them all.')
        if are_locked == {True}:
            names.append(model.tendon(tendon).name)
    return names


def _move_body(spec: Spec, model: Compiled, name: str, position: float) -> None:
    joint = model.joint(name)
    body = model.body(joint.bodyid[0])
    if body.jntnum[0] > 1:
        raise InputError(f'"{name}" shares its body with other joints. Give it one of its own.')
    travel, axis = position - joint.qpos0[0], joint.axis
    turn, shift = np.array([1.0, 0, 0, 0]), travel * axis
    if joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE.value:
        mujoco.mju_axisAngle2Quat(turn, axis, travel)
        mujoco.mju_rotVecQuat(shift, -joint.pos, turn)
        shift += joint.pos
    place, attitude = np.empty(3), np.empty(4)
    mujoco.mju_mulPose(place, attitude, body.pos, body.quat, shift, turn)
    element = spec.body(body.name)
    if element.frame:  # The compiled pose includes it.
        element.set_frame(element.parent.add_frame())
    element.pos, element.quat = place, attitude
    element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
