"""MuJoCo's editable model, the `MjSpec`: to and from text, and compiled with clear errors."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import mujoco
import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.sim.model.robot import Mjcf

Spec: TypeAlias = mujoco.MjSpec
Compiled: TypeAlias = mujoco.MjModel


@contextmanager
def refusals_named() -> Iterator[None]:
    """Turn the compiler's errors into errors for the user, and keep its warnings quiet."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        cause = re.sub(r"(XML )?Error: ", "", ". ".join(filter(None, str(error).splitlines())))
        raise InputError(f"MuJoCo refuses it: {cause.rstrip('.')}.") from None


def spec_of(mjcf: Mjcf) -> Spec:
    with refusals_named():
        return Spec.from_string(mjcf.text, assets=dict(mjcf.assets))


def text_of(spec: Spec) -> str:
    """Return the model as it was written, with every digit, and with its includes within it."""
    spec.compiler.savecompiled = spec.compiler.savecanonical = False
    with refusals_named():
        return str(spec.to_xml())


def compiled(spec: Spec) -> Compiled:
    with refusals_named():
        return spec.compile()


def delete(spec: Spec, elements: Iterable[object]) -> None:
    for element in list(elements):
        spec.delete(element)


def delete_joints(spec: Spec, model: Compiled, names: Iterable[str]) -> None:
    """Take them out of the keyframes too. `model` was compiled with them."""
    joints = [model.joint(name).id for name in names]
    joint_of_position = np.searchsorted(model.jnt_qposadr, np.arange(model.nq), side="right") - 1
    delete(spec, (spec.joint(model.joint(joint).name) for joint in joints))
    for key, position, velocity in zip(spec.keys, model.key_qpos, model.key_qvel, strict=False):
        key.qpos = position[~np.isin(joint_of_position, joints)].tolist()
        key.qvel = velocity[~np.isin(model.dof_jntid, joints)].tolist() if velocity.any() else []


def transform(position: Array, quaternion: Array) -> Array:
    """Return the homogeneous transform of a position and a quaternion with its scalar first."""
    matrix, rotation = np.eye(4), np.empty(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    matrix[:3, :3], matrix[:3, 3] = rotation.reshape(3, 3), position
    return matrix


def is_static(model: Compiled, body: int) -> bool:
    return not model.body_dofnum[body] and (not body or is_static(model, model.body_parentid[body]))
