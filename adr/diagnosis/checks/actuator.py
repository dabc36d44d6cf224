"""Each motor's delay, rise time, gain, deadband and saturation, real against simulated."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from adr.core.arrays import Array
from adr.core.errors import listed
from adr.diagnosis.case import Case, LoggedRobot, Suspect
from adr.diagnosis.findings import Cell, Check
from adr.logs.log import Log, Signal
from adr.sysid.smoothing import SmoothedMotion

_QUANTITIES = {
    "delay": ("delay, ms", 1e3),
    "lag": ("rise time, ms", 1e3 * math.log(9)),  # From 10% to 90%.
    "gain": ("gain", 1),
    "deadband": ("deadband, {}", 1),
    "torque_limit": ("saturation, {}", 1),
}
_STEP, _LONGEST = 0.001, 20.0
_MAX_LEFT = 0.4
"""Of the measured torque. Where the motor's model leaves more, the reading is of something else."""
_PROBES = {"lag": 1.0, "gain": 2.5, "deadband": 1.0, "torque_limit": 0.3}
"""How far a measured torque must put each from the assumed value, in steps to its probe."""
_SHOWN, _CLEARED = 0.1, 5.0
"""The rarity of a fault that the torque shows, and of one that it does not."""

Motors = Mapping[str, Mapping[str, float]]
"""For each joint whose torque was measured, the quantities that this shows."""


def demand(robot: LoggedRobot, log: Log, column: int, time: Array) -> Array:
    """Return the torque that the control law asks of a motor along the logged motion."""
    command = Signal(log.command_time, log.command[:, column]).held_at(time)
    return _law(robot, log, column, time)(command)


def measure_motors(robot: LoggedRobot) -> Motors:
    """Fit each motor alone, from its command to its measured torque."""
    motors = {}
    for column, joint in enumerate(robot.joints):
        for log in sorted(robot.logs, key=lambda log: -np.ptp(log.command[:, column]))[:1]:
            first = log.command_time[np.argmax(log.command[:, column] != log.command[0, column])]
            first = max(first - 0.2, log.time[0])
            time = log.time[(first <= log.time) & (log.time < first + _LONGEST)]
            torque = log.channel_at(f"{joint.name}.torque", time) if len(time) > 50 else None
            if torque is not None and (found := _fit(robot, log, column, time, torque)):
                motors[joint.name] = found
    return motors


def informed(suspects: Sequence[Suspect], motors: Motors) -> list[Suspect]:
    """Motion hardly tells a weak motor from a heavy link, and a measured torque does."""
    measured = {f"actuator.{j}.{name}": v for j, own in motors.items() for name, v in own.items()}

    def rarity(suspect: Suspect) -> float:
        # A delay that the torque does not show may be the encoder's.
        if suspect.name not in measured or suspect.cause == "delay":
            return suspect.rarity
        nominal = suspect.parameter.nominal
        found = min(measured[suspect.name], suspect.parameter.limits[1])
        shown = abs(found - nominal) > _PROBES[suspect.name.rpartition(".")[2]] * abs(
            suspect.probe - nominal
        )
        return _SHOWN if shown and math.isfinite(measured[suspect.name]) else _CLEARED

    return [replace(each, rarity=rarity(each)) for each in suspects]


def check_actuators(case: Case, motors: Motors) -> Check:
    robot, rows, wrong = case.robot, [], []
    driven = [joint for joint in robot.joints if not joint.passive]
    for joint in driven:
        for attribute, (label, factor) in _QUANTITIES.items():
            name, measured = f"actuator.{joint.name}.{attribute}", motors.get(joint.name)
            row: dict[str, Cell] = {
                "Joint": joint.name,
                "Quantity": label.format(joint.torque_unit),
                "Simulated": factor * robot.assumed[name],
                "By the motion": factor * case.value(name),
            }
            if motors:
                row["By the torque"] = factor * measured[attribute] if measured else None
            rows.append(row)
            if case.value(name) != robot.assumed[name]:
                wrong.append(f"{label.partition(',')[0]} of {joint.name}")
    if not any(np.ptp(log.command, axis=0).any() for log in robot.logs):
        return Check("Actuator", lacks="The commands never change. Record one from adr excite.")
    unmeasured = [f"{joint.name}.torque" for joint in driven if joint.name not in motors]
    lacks = (
        f"A measured torque would tell the motor from its load. Log {listed(unmeasured)} from a "
        "torque sensor or the motor's current."
    )
    verdict = (
        f"The motion shows another {listed(wrong)}."
        if wrong
        else "The motion shows no fault of a motor."
    )
    return Check("Actuator", verdict, rows, lacks * bool(unmeasured))


def _law(robot: LoggedRobot, log: Log, column: int, time: Array) -> Callable[[Array], Array]:
    if robot.control == "torque":
        return lambda command: command
    values, name = {**robot.assumed, **log.settings}, robot.joints[column].name
    kp, kd = values[f"actuator.{name}.kp"], values[f"actuator.{name}.kd"]
    position, velocity = SmoothedMotion(log.time, log.position[:, [column]]).state(time)
    gain, offset = kp, kp * position[:, 0] + kd * velocity[:, 0]
    if robot.control == "velocity":
        gain, offset = kd, kd * velocity[:, 0]
    return lambda command: np.asarray(gain * command - offset)


def _fit(robot: LoggedRobot, log: Log, column: int, time: Array, torque: Array) -> dict[str, float]:
    fine = np.arange(time[0], time[-1] + _STEP, _STEP)
    command = Signal(log.command_time, log.command[:, column]).held_at(fine + _STEP / 2)
    law = _law(robot, log, column, fine)
    peak, size = float(np.abs(law(command)).max()), float(torque.std())
    copied = np.allclose(torque, demand(robot, log, column, time))
    if copied or not peak > 0 < size:
        return {}

    def left(values: Array) -> Array:
        delay, lag, gain, deadband, limit = values
        asked = law(np.interp(fine - delay, fine, command))
        given = gain * np.clip(asked - np.clip(asked, -deadband, deadband), -limit, limit)
        kept = math.exp(-_STEP / lag)
        lagged = lfilter([1 - kept], [1, -kept], given)
        return np.asarray((np.interp(time, fine, lagged) - torque) / size)

    low, high = [0, 1e-5, 0, 0, 0.05 * peak], [0.2, 0.2, 5, peak / 2, 1.001 * peak]
    start = [0.01, 0.005, 1, 0.01 * peak, 0.7 * peak]
    fit = least_squares(left, start, bounds=(low, high), x_scale=high, loss="soft_l1", max_nfev=40)
    if np.sqrt(np.mean(fit.fun**2)) > _MAX_LEFT:
        return {}
    found = dict(zip(_QUANTITIES, fit.x.tolist(), strict=True))
    reached = np.mean(np.abs(law(command)) > found["deadband"] + 1.1 * found["torque_limit"]) > 0.01
    return found if reached else found | {"torque_limit": math.inf}
