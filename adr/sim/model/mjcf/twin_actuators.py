"""Gives a twin the actuators that take what a log holds: torques or a servo's targets, in SI."""

import itertools
import math
from typing import Any

import mujoco
import numpy as np

from adr.core.arrays import Array
from adr.sim.model.catalogue import DELAY, GAIN, KD, KP, LAG, TORQUE_LIMIT
from adr.sim.model.mjcf.actuators import command_per_input, is_enabled, joint_actuators
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled
from adr.sim.model.physics import Physics
from adr.sim.model.robot import Control, Joint

_Limits = tuple[float, float] | None


def set_actuators(spec: Spec, physics: Physics) -> None:
    """A joint's first actuator keeps its name and its place. A passive joint is left with none."""
    rig, before = physics.model.rig, compiled(spec)
    actuators = list(spec.actuators)
    group = next(group for group in itertools.count() if is_enabled(before, group))
    drives = physics.stack((KP, KD, GAIN, TORQUE_LIMIT, DELAY, LAG))[0].tolist()
    # Each actuator's controls in the keyframes, in the order that the actuators will have
    controls = {index: _key_controls(before, index) for index in range(len(actuators))}
    for joint, (*law, delay, lag) in zip(rig.robot.movable_joints, drives, strict=True):
        own, kept = joint_actuators(before, before.joint(joint.name).id), None
        if joint.name not in rig.passive:
            if not own:
                own = [len(actuators)]
                actuators.append(spec.add_actuator(name=joint.name, group=group))
            kept = actuators[own[0]]
            controls[own.pop(0)] = _key_commands(before, joint, rig.control)
            _set_law(kept, joint, rig.control, *law)
            _set_timing(kept, joint, rig.control, delay, lag, spec.option.timestep)
        for index in own:
            _remove(spec, actuators[index], kept)
            del controls[index]
    _set_keyframes(spec, list(controls.values()))


def _set_law(
    actuator: Any, joint: Joint, control: Control, kp: float, kd: float, gain: float, limit: float
) -> None:
    actuator.trntype, actuator.target = mujoco.mjtTrn.mjTRN_JOINT, joint.name
    actuator.dyntype = mujoco.mjtDyn.mjDYN_NONE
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
    _set_limits(actuator, ctrl=joint.command_limits, force=_both_ways(gain * limit))


def _set_timing(
    actuator: Any, joint: Joint, control: Control, delay: float, lag: float, step: float
) -> None:
    """Only a file that had a delay or a filter gets one, since not all of MuJoCo's ports do."""
    if joint.delay:
        actuator.delay, actuator.nsample = delay, math.ceil(delay / step) + 1
    if joint.lag and lag and control == "torque":
        actuator.dyntype, actuator.dynprm[0] = mujoco.mjtDyn.mjDYN_FILTEREXACT, lag


def _remove(spec: Spec, actuator: Any, heir: Any) -> None:
    """Its sensors pass to the actuator that stays, if there is one."""
    for sensor in list(spec.sensors):
        if sensor.objtype == mujoco.mjtObj.mjOBJ_ACTUATOR and sensor.objname == actuator.name:
            if heir is None:
                spec.delete(sensor)
            else:
                sensor.objname = heir.name = heir.name or f"{heir.target} drive"
    spec.delete(actuator)


def _both_ways(limit: float) -> _Limits:
    return (-limit, limit) if limit < math.inf else None


def _set_limits(actuator: Any, **ranges: _Limits) -> None:
    for key, limits in ranges.items():
        setattr(actuator, f"{key}range", limits or (0, 0))
        setattr(actuator, f"{key}limited", mujoco.mjtLimited(limits is not None))


def _key_controls(model: Compiled, actuator: int) -> Array:
    """Return an actuator's controls, shaped (keyframes, inputs)."""
    first = model.actuator_ctrladr[actuator]
    return np.array(model.key_ctrl[:, first : first + model.actuator_ctrlnum[actuator]])


def _key_commands(model: Compiled, joint: Joint, control: Control) -> Array:
    """Return the keyframes' controls as commands. A servo that is new holds their pose."""
    in_file = model.joint(joint.name)
    indices = joint_actuators(model, in_file.id)
    if joint.control == control and len(indices) == 1:
        return _key_controls(model, indices[0])[:, :1] * command_per_input(model, indices[0])
    pose = np.array(model.key_qpos[:, in_file.qposadr])
    return pose if control == "position" else np.zeros_like(pose)


def _set_keyframes(spec: Spec, controls: list[Array]) -> None:
    for index, key in enumerate(spec.keys):
        ctrl = [float(value) for each in controls for value in each[index]]
        key.ctrl, key.act = ctrl if any(ctrl) else [], []
