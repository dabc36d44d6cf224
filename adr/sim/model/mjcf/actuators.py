"""Reads an MJCF's actuators as what a joint's drive is like: its mode, its gains and its limits."""

import math
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from adr.core.errors import InputError
from adr.sim.model.mjcf.specs import Compiled
from adr.sim.model.robot import Control, Joint

_ON_JOINTS = (mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value)
_FILTERS = (mujoco.mjtDyn.mjDYN_FILTER.value, mujoco.mjtDyn.mjDYN_FILTEREXACT.value)
_AFFINE = mujoco.mjtBias.mjBIAS_AFFINE.value


@dataclass(frozen=True)
class _Drive:
    """One actuator, in the joint's own units."""

    control: Control
    kp: float
    kd: float
    effort: float
    command_limits: tuple[float, float] | None
    lag: float


def is_on_joint(actuator: mujoco.MjsActuator) -> bool:
    return actuator.trntype.value in _ON_JOINTS


def is_enabled(model: Compiled, group: int) -> bool:
    return not (group >= 0 and model.opt.disableactuator >> int(group) & 1)


def joint_actuators(model: Compiled, joint: int) -> list[int]:
    on_joint = np.isin(model.actuator_trntype, _ON_JOINTS) & (model.actuator_trnid[:, 0] == joint)
    indices = np.flatnonzero(on_joint).tolist()
    return [index for index in indices if is_enabled(model, model.actuator_group[index])]


def command_per_input(model: Compiled, index: int) -> float:
    """Return the torque, or the servo's target, that an actuator's control of 1 stands for."""
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    control, gain, stiffness, damping = _law(model, index)
    return gear * gain if control == "torque" else gain / (stiffness or damping) / gear


def other_actuators(model: Compiled) -> list[str]:
    """Return the names of those that act on a tendon, a site or a body."""
    others = np.flatnonzero(~np.isin(model.actuator_trntype, _ON_JOINTS))
    enabled = (index for index in others.tolist() if is_enabled(model, model.actuator_group[index]))
    return [_name(model, index) for index in enabled]


def with_drive(joint: Joint, model: Compiled, index: int) -> Joint:
    """Add a joint's actuators to it. Several add up, as a <position> and a <velocity> do."""
    limit = math.inf
    if model.jnt_actfrclimited[index]:
        limit = _symmetric(model.jnt_actfrcrange[index], f'joint "{joint.name}"')
    if not (actuators := joint_actuators(model, index)):
        return replace(joint, effort=limit)
    drives = [_drive(model, actuator, limit) for actuator in actuators]
    # A motor beside a servo stays at a control of 0.
    drives = [drive for drive in drives if drive.control != "torque"] or drives
    if drives[0].control != "torque" and drives[1:] and min(each.effort for each in drives) < limit:
        raise InputError(
            f'joint "{joint.name}" has several servos with a forcerange of their own, and adr '
            "limits their sum. Give the joint an actuatorfrcrange instead."
        )
    main = max(drives, key=lambda drive: (drive.kp, drive.control == "velocity"))
    squared_gears = model.actuator_gear[model.actuator_outadr[actuators], 0] ** 2
    return replace(
        joint,
        control=main.control,
        kp=sum(drive.kp for drive in drives),
        kd=sum(drive.kd for drive in drives),
        effort=min(limit, sum(drive.effort for drive in drives)),
        command_limits=main.command_limits,
        lag=main.lag,
        delay=float(model.actuator_delay[actuators].max()),
        armature=joint.armature + float(model.actuator_armature[actuators] @ squared_gears),
        damping=joint.damping + float(model.actuator_damping[actuators] @ squared_gears),
    )


def _drive(model: Compiled, index: int, joint_limit: float) -> _Drive:
    where = f'actuator "{_name(model, index)}"'
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    control, _, stiffness, damping = _law(model, index)
    output_limit, input_limit, command_limits = math.inf, math.inf, None
    if model.actuator_forcelimited[index]:
        output_limit = abs(gear) * _symmetric(model.actuator_forcerange[index], where)
    if model.actuator_ctrllimited[first_input := model.actuator_ctrladr[index]]:
        inputs, factor = model.actuator_ctrlrange[first_input], command_per_input(model, index)
        if control == "torque":
            input_limit = abs(factor) * _symmetric(inputs, where)
        else:
            low, high = sorted((inputs * factor).tolist())
            command_limits = low, high
    is_filtered = model.actuator_dyntype[index] in _FILTERS
    if is_filtered and min(output_limit, joint_limit) < input_limit:
        raise InputError(
            f"{where} is limited after its filter, and adr limits a torque before its lag. "
            "Give it a ctrlrange that is as narrow."
        )
    lag = float(model.actuator_dynprm[index, 0]) if is_filtered else 0.0
    effort = min(input_limit, output_limit)
    return _Drive(control, gear**2 * stiffness, gear**2 * damping, effort, command_limits, lag)


def _law(model: Compiled, index: int) -> tuple[Control, float, float, float]:
    """Return the mode of control, and the force per unit of input, of length and of velocity."""
    gain = float(model.actuator_gainprm[index, 0])
    has_bias = model.actuator_biastype[index] != mujoco.mjtBias.mjBIAS_NONE.value
    bias = model.actuator_biasprm[index, :3] if has_bias else np.zeros(3)
    offset, stiffness, damping = (0.0 - bias).tolist()
    control: Control = "position" if stiffness else "velocity" if damping else "torque"
    is_plain = model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_FIXED.value
    if model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_PID.value:
        is_plain, gain = not gain, stiffness or damping  # Its gain is the integral's.
    dynamics = model.actuator_dyntype[index]
    if (
        not (is_plain and gain)
        or (has_bias and model.actuator_biastype[index] != _AFFINE)
        or offset
        or min(stiffness, damping) < 0
        or (dynamics and (dynamics not in _FILTERS or control != "torque"))
        or model.actuator_actlimited[index]
        or model.actuator_dampingpoly[index].any()
    ):
        raise InputError(
            f'actuator "{_name(model, index)}" follows a law that adr does not simulate. Make it a '
            "<motor>, <position> or <velocity> with no timeconst, actrange or nonlinear damping. "
            "For another law, make it a <motor> and write a robot.actuator."
        )
    return control, gain, stiffness, damping


def _symmetric(limits: np.ndarray, where: str) -> float:
    low, high = limits.tolist()
    if not math.isclose(-low, high, rel_tol=1e-3):
        raise InputError(
            f"{where} is limited to {low:g} to {high:g}, and adr simulates the same torque limit "
            "both ways. Make the range symmetric."
        )
    return float(high)


def _name(model: Compiled, index: int) -> str:
    return str(model.actuator(index).name or f"number {index + 1}")
