"""Checks each motor's delay, rise time, gain, deadband and saturation against the simulation's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.diagnosis.case import Candidate, Case, LoggedRobot
from adr.diagnosis.findings import Check, Row
from adr.logs.log import Log, Signal

_LABELS_AND_FACTORS = {
    "delay": ("delay, ms", 1e3),
    "lag": ("rise time, ms", 1e3 * math.log(9)),  # From 10% to 90%.
    "gain": ("gain", 1),
    "deadband": ("deadband, {}", 1),
    "torque_limit": ("saturation, {}", 1),
}
_FIT_STEP = 0.001  # In seconds.
_MAX_FIT_SECONDS = 20.0
_MAX_RESIDUAL = 0.4  # Relative to the measured torque. Beyond it, the reading is of something else.
_MIN_CHANGE = {"lag": 1.0, "gain": 2.5, "deadband": 1.0, "torque_limit": 0.3}
"""The measured change that confirms a fault, in multiples of the distance to its probe value."""
_CONFIRMED_PENALTY = 0.1
_REFUTED_PENALTY = 5.0
_MIN_MOTOR_DELAY = 0.5  # The fraction of a delay that the torque must show, to clear the encoder.

Motors = Mapping[str, float]
"""The quantities that measured torques show, such as `actuator.elbow.gain`."""


def measure_motors(robot: LoggedRobot) -> Motors:
    """Fit each motor alone, from its command to its measured torque."""
    motors = {}
    for column, joint in enumerate(robot.joints):
        log = max(robot.logs, key=lambda log: np.ptp(log.command[:, column]))
        first_change = log.command_time[np.argmax(log.command[:, column] != log.command[0, column])]
        start = max(first_change - 0.2, log.time[0])
        time = log.time[(start <= log.time) & (log.time < start + _MAX_FIT_SECONDS)]
        torque = log.channel_at(f"{joint.name}.torque", time)
        if torque is not None and len(time) > 50:
            for attribute, value in _fit_motor(robot, log, column, Signal(time, torque)).items():
                motors[f"actuator.{joint.name}.{attribute}"] = value
    return motors


def weigh_by_torque(candidates: Sequence[Candidate], motors: Motors) -> list[Candidate]:
    """Set penalties by the torque, which unlike motion tells a weak motor from a heavy link."""

    def penalty(candidate: Candidate) -> float:
        measured = motors.get(candidate.name)
        if measured is None or candidate.cause == "delay":  # A delay may be the encoder's.
            return candidate.penalty
        change = abs(min(measured, candidate.limits[1]) - candidate.nominal)
        steps = _MIN_CHANGE[candidate.name.rpartition(".")[2]]
        confirmed = change > steps * abs(candidate.probe - candidate.nominal)
        return _CONFIRMED_PENALTY if confirmed and math.isfinite(measured) else _REFUTED_PENALTY

    return [replace(candidate, penalty=penalty(candidate)) for candidate in candidates]


def suggest_encoder_delay(case: Case, motors: Motors) -> Case:
    """Add the sensor to a delay's alternatives, unless the torque shows that the motor is late."""
    if "delay" not in case.causes or "sensor" in case.causes["delay"]:
        return case
    for joint in case.robot.joints:
        name = f"actuator.{joint.name}.delay"
        assumed = case.robot.assumed[name]
        change = case.value(name) - assumed
        if change and (motors.get(name, assumed) - assumed) / change <= _MIN_MOTOR_DELAY:
            return replace(case, causes={**case.causes, "delay": [*case.causes["delay"], "sensor"]})
    return case


def check_actuators(case: Case, motors: Motors) -> Check:
    robot = case.robot
    if not any(np.ptp(log.command, axis=0).any() for log in robot.logs):
        return Check("Actuator", lacks="The commands never change. Record one from adr excite.")
    rows, faults = [], []
    unmeasured: list[str] = []
    unusable: list[str] = []
    for joint in (joint for joint in robot.joints if not joint.passive):
        channel = f"{joint.name}.torque"
        if f"actuator.{joint.name}.gain" not in motors:
            is_logged = any(channel in log.signals for log in robot.logs)
            (unusable if is_logged else unmeasured).append(channel)
        for attribute, (label, factor) in _LABELS_AND_FACTORS.items():
            name = f"actuator.{joint.name}.{attribute}"
            row: Row = {"Joint": joint.name, "Quantity": label.format(joint.torque_unit)}
            row["Simulated"] = factor * robot.assumed[name]
            row["By the motion"] = factor * case.value(name)
            if motors:
                row["By the torque"] = factor * motors[name] if name in motors else None
            rows.append(row)
            if case.value(name) != robot.assumed[name]:
                faults.append(f"{label.partition(',')[0]} of {joint.name}")
    lacks = []
    if unmeasured:
        lacks.append(
            f"A measured torque would tell the motor from its load. Log {join_names(unmeasured)} "
            "from a torque sensor or the motor's current."
        )
    if unusable:
        lacks.append(
            f"{join_names(unusable)} only repeats the command, or does not follow it. If the "
            "robot's controller holds its weight, set robot.gravity_compensation."
        )
    shown = f"another {join_names(faults)}" if faults else "no fault of a motor"
    return Check("Actuator", f"The motion shows {shown}.", rows, " ".join(lacks))


def _fit_motor(robot: LoggedRobot, log: Log, column: int, torque: Signal) -> dict[str, float]:
    """Return a motor's quantities by attribute, or none if its torque does not show them."""
    time = np.arange(torque.time[0], torque.time[-1] + _FIT_STEP, _FIT_STEP)
    command = Signal(log.command_time, log.command[:, column]).held_at(time + _FIT_STEP / 2)
    control_law = robot.control_law(log, column, time)
    demand = np.abs(control_law(command))
    peak = float(demand.max())
    std = float(torque.values.std())
    copies_command = np.allclose(torque.values, robot.commanded_torque(log, column, torque.time))
    if copies_command or not (peak > 0 and std > 0):
        return {}

    def residuals(values: Array) -> Array:
        delay, lag, gain, deadband, limit = values
        delayed = control_law(np.interp(time - delay, time, command))
        output = gain * np.clip(delayed - np.clip(delayed, -deadband, deadband), -limit, limit)
        decay = math.exp(-_FIT_STEP / lag)
        filtered = lfilter([1 - decay], [1, -decay], output)
        return np.asarray((np.interp(torque.time, time, filtered) - torque.values) / std)

    low = [0, 1e-5, 0, 0, 0.05 * peak]
    high = [0.2, 0.2, 5, peak / 2, 1.001 * peak]
    start = [0.01, 0.005, 1, 0.01 * peak, 0.7 * peak]
    fit = least_squares(
        residuals, start, bounds=(low, high), x_scale=high, loss="soft_l1", max_nfev=40
    )
    if np.sqrt(np.mean(fit.fun**2)) > _MAX_RESIDUAL:
        return {}
    motor = dict(zip(_LABELS_AND_FACTORS, fit.x.tolist(), strict=True))
    saturates = np.mean(demand > motor["deadband"] + 1.1 * motor["torque_limit"]) > 0.01
    return motor if saturates else motor | {"torque_limit": math.inf}
