"""Gives a twin the actuators that take what a log holds: torques or a servo's targets, in SI."""

import math
from typing import Any

import mujoco
import numpy as np

from adr.sim.model.catalogue import GAIN, KD, KP, TORQUE_LIMIT
from adr.sim.model.mjcf.actuators import joint_actuators
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled, delete
from adr.sim.model.physics import Physics
from adr.sim.model.robot import Control

_ON_JOINT = mujoco.mjtTrn.mjTRN_JOINT
_Limits = tuple[float, float] | None


def set_actuators(spec: Spec, physics: Physics) -> None:
    """A joint's first actuator keeps its name and its place. A passive joint is left with none."""
    rig, before = physics.model.rig, compiled(spec)
    by_index = {actuator.id: actuator for actuator in spec.actuators}
    drives = physics.stack((KP, KD, GAIN, TORQUE_LIMIT))[0].tolist()
    for joint, drive in zip(rig.robot.movable_joints, drives, strict=True):
        own = [by_index[index] for index in joint_actuators(before, before.joint(joint.name).id)]
        if joint.name not in rig.passive:
            actuator = own.pop(0) if own else spec.add_actuator(name=joint.name, target=joint.name)
            _set_law(actuator, rig.control, joint.command_limits, *drive)
        delete(spec, own)
    _set_keyframes(spec, before, rig.control)


def _set_law(
    actuator: Any,
    control: Control,
    targets: _Limits,
    kp: float,
    kd: float,
    gain: float,
    limit: float,
) -> None:
    actuator.trntype, actuator.dyntype = _ON_JOINT, mujoco.mjtDyn.mjDYN_NONE
    actuator.armature = actuator.damping[0] = 0  # The joint has them.
    actuator.delay = actuator.nsample = actuator.inheritrange = actuator.ctrlspec = 0
    actuator.gainprm[:] = actuator.biasprm[:] = 0
    if control == "torque":
        actuator.set_to_motor()
        actuator.gear[0] = gain
        _set_limits(actuator, ctrl=_both_ways(limit), force=None)
        return
    if control == "position":
        actuator.set_to_position(gain * kp, gain * kd)
    else:
        actuator.set_to_velocity(gain * kd)
    actuator.gear[0] = 1
    _set_limits(actuator, ctrl=targets, force=_both_ways(gain * limit))


def _both_ways(limit: float) -> _Limits:
    return (-limit, limit) if limit < math.inf else None


def _set_limits(actuator: Any, **ranges: _Limits) -> None:
    for key, limits in ranges.items():
        setattr(actuator, f"{key}range", limits or (0, 0))
        setattr(actuator, f"{key}limited", mujoco.mjtLimited(limits is not None))


def _set_keyframes(spec: Spec, before: Compiled, control: Control) -> None:
    """A keyframe's controls were for the actuators as they were. A servo now holds its pose."""
    for key in spec.keys:
        key.ctrl, key.act = [], []
    model = compiled(spec)
    for key, qpos, controls in zip(spec.keys, before.key_qpos, before.key_ctrl, strict=False):
        ctrl = np.zeros(model.nu)
        for actuator in spec.actuators:
            first = model.actuator_ctrladr[actuator.id]
            if actuator.trntype == _ON_JOINT and control == "position":
                ctrl[first] = qpos[model.joint(actuator.target).qposadr[0]]
            elif actuator.trntype != _ON_JOINT and actuator.name:
                ctrl[first] = controls[before.actuator_ctrladr[before.actuator(actuator.name).id]]
        key.ctrl = ctrl.tolist() if ctrl.any() else []
