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


def joint_actuators(model: Compiled, joint: int) -> list[int]:
    on_joint = np.isin(model.actuator_trntype, _ON_JOINTS) & (model.actuator_trnid[:, 0] == joint)
    return [int(index) for index in np.flatnonzero(on_joint)]


def other_actuators(model: Compiled) -> list[str]:
    """Return the names of those that act on a tendon, a site or a body."""
    others = np.flatnonzero(~np.isin(model.actuator_trntype, _ON_JOINTS))
    return [_name(model, index) for index in others.tolist()]


def with_drive(joint: Joint, model: Compiled, index: int) -> Joint:
    """Add a joint's actuators to it. Several add up, as a <position> and a <velocity> do."""
    limit = math.inf
    if model.jnt_actfrclimited[index]:
        limit = _symmetric(model.jnt_actfrcrange[index], f'joint "{joint.name}"')
    if not (actuators := joint_actuators(model, index)):
        return replace(joint, effort=limit)
    drives = [_drive(model, actuator) for actuator in actuators]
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


def _drive(model: Compiled, index: int) -> _Drive:
    where = f'actuator "{_name(model, index)}"'
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    control, gain = _law(model, index, where)
    _, stiffness, damping = -model.actuator_biasprm[index, :3] * (control != "torque") + 0.0
    effort, command_limits = math.inf, None
    if model.actuator_forcelimited[index]:
        effort = abs(gear) * _symmetric(model.actuator_forcerange[index], where)
    if model.actuator_ctrllimited[first_input := model.actuator_ctrladr[index]]:
        inputs = model.actuator_ctrlrange[first_input]
        if control == "torque":
            effort = min(effort, abs(gear * gain) * _symmetric(inputs, where))
        else:
            low, high = sorted((inputs * gain / (stiffness or damping) / gear).tolist())
            command_limits = low, high
    is_filtered = model.actuator_dyntype[index] in _FILTERS
    lag = float(model.actuator_dynprm[index, 0]) if is_filtered else 0.0
    kp, kd = float(gear**2 * stiffness), float(gear**2 * damping)
    return _Drive(control, kp, kd, effort, command_limits, lag)


def _law(model: Compiled, index: int, where: str) -> tuple[Control, float]:
    """Return the mode of control, and the force per unit of the actuator's first input."""
    gain = float(model.actuator_gainprm[index, 0])
    has_bias = model.actuator_biastype[index] != mujoco.mjtBias.mjBIAS_NONE.value
    offset, stiffness, damping = -model.actuator_biasprm[index, :3] * has_bias
    control: Control = "position" if stiffness else "velocity" if damping else "torque"
    is_plain = model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_FIXED.value
    if model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_PID.value:
        is_plain, gain = not gain, float(stiffness or damping)  # Its gain is the integral's.
    dynamics = model.actuator_dyntype[index]
    if (
        not (is_plain and gain)
        or (has_bias and model.actuator_biastype[index] != _AFFINE)
        or offset
        or min(stiffness, damping) < 0
        or (dynamics and (dynamics not in _FILTERS or control != "torque"))
    ):
        raise InputError(
            f"{where} follows a law that adr does not simulate. Make it a <motor>, or a <position> "
            "or <velocity> without a timeconst. For another law, write a robot.actuator."
        )
    return control, gain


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
