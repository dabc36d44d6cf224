"""Whether the sensors of a floating base agree with each other, and its model with its logs."""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array
from adr.logs.log import Log, longest_of_each_file
from adr.logs.mapping import ACCELEROMETER, GYRO
from adr.sim.model.kinematics import rigid_outline
from adr.sim.model.robot import Robot
from adr.sysid.fit.unexplained import MAX_UNEXPLAINED
from adr.sysid.floating.base_motion import BaseMotion
from adr.sysid.floating.odometry import base_from_legs
from adr.sysid.floating.windows import JOINTS, TRAVEL, FloatingWindow
from adr.sysid.smoothing import SmoothedMotion

_MAX_TIMES = 2000
_MIN_SPIN, _CLEAR_SPIN = 0.1, 0.5  # RMS in rad/s: of a gyroscope, and of a noisy attitude
_MAX_GYRO_RATIO = 2.5
_MAX_GRAVITY_ERROR, _MIN_SECONDS = 2.0, 2.0
_MIN_SPEED, _MAX_SPEED_RATIO, _MAX_HEADING_ERROR = 0.05, 5.0, 25.0  # m/s, and degrees
_MAX_FLOOR_GAP = 0.1  # As a share of an object's height above the floor
_ODD_JOINT, _ODD_SHARE = 4.0, 0.5  # Its error over the median joint's, and over its own motion
_CONVENTION = (
    "base.qw is the quaternion's scalar, that the IMU's axes are the base's, and that no reading "
    "has frozen"
)


def sensor_fault(robot: Robot, logs: Sequence[Log]) -> str:
    """Return what is wrong with the IMU or with motion capture, if anything is."""
    for log in longest_of_each_file(logs):
        base, time = BaseMotion(log), log.time[:: len(log.time) // _MAX_TIMES + 1]
        fault = _gyro_fault(base, time)
        if robot.movable_joints:
            fault = fault or _accelerometer_fault(base) or _tracking_fault(robot, log, base, time)
        else:
            fault = fault or _floor_fault(robot, [each for each in logs if each.name == log.name])
        if fault:
            return f"{log.name}: {fault}"
    return ""


def misfit_fault(robot: Robot, windows: Sequence[FloatingWindow], errors: Sequence[Array]) -> str:
    """`errors` are those of windows with motion, after the fit."""
    columns = JOINTS if robot.movable_joints else TRAVEL
    sizes = np.array([np.sqrt(np.mean(error[:, columns] ** 2, axis=0)) for error in errors])
    motions = np.array([window.position_std for window in windows])
    shares = np.linalg.norm(sizes, axis=1) / np.linalg.norm(motions, axis=1)
    typical = np.median(sizes, axis=0)
    name, worst = windows[shares.argmax()].log.name, int(typical.argmax())
    odd = max(_ODD_JOINT * np.median(typical), _ODD_SHARE * np.median(motions[:, worst]))
    if robot.movable_joints and typical[worst] > odd:
        return (
            f"{name}: {robot.joint_names[worst]} does not move as its commands would have it, "
            f"with {typical[worst] / np.median(typical):.0f} times the error of the other joints. "
            "Check the sign, the offset and the unit of its columns."
        )
    is_lively = np.linalg.norm(motions, axis=1) >= np.median(np.linalg.norm(motions, axis=1))
    if (share := np.median(shares[is_lively])) > MAX_UNEXPLAINED:
        return (
            f"{name}: the model cannot explain it: after the fit, the error is still {share:.0%} "
            "of the motion. Check that it is of this robot on a level floor, the order and the "
            f"units of its columns, and any servo's gains. Check also that {_CONVENTION}."
        )
    return ""


def _gyro_fault(base: BaseMotion, time: Array) -> str:
    if not base.has(GYRO):
        return ""
    gyro, turning = base.spin(time), base.spin_of_attitude(time)
    gyro_rms, turning_rms = (np.sqrt(np.mean(np.sum(each**2, axis=1))) for each in (gyro, turning))
    if gyro_rms < _MIN_SPIN and turning_rms < _CLEAR_SPIN:
        return ""
    ratio = gyro_rms / max(turning_rms, 1e-9)
    if not 1 / _MAX_GYRO_RATIO**2 < ratio < _MAX_GYRO_RATIO**2:
        return (
            f"the gyroscope shows {ratio:.2g} times the spin that the attitude does. "
            'It must be in rad/s, or say its unit, as in "gyro_x (deg/s)".'
        )
    if np.sum(gyro * turning) < np.sum(gyro**2) / _MAX_GYRO_RATIO:
        return f"the gyroscope and the attitude show different turns. Check that {_CONVENTION}."
    return ""


def _accelerometer_fault(base: BaseMotion) -> str:
    if not base.has(ACCELEROMETER):
        return ""
    time, force = base.specific_force()
    mean = force.mean(axis=0)
    if np.ptp(time) < _MIN_SECONDS or np.linalg.norm(mean - [0, 0, 9.81]) < _MAX_GRAVITY_ERROR:
        return ""
    if abs((size := np.linalg.norm(mean)) - 9.81) > _MAX_GRAVITY_ERROR:
        return (
            f"the accelerometer shows a gravity of {size:.3g} m/s². It must include gravity, and "
            'be in m/s² or say its unit, as in "accelerometer_x (g)".'
        )
    angle = np.degrees(np.arccos(mean[2] / size))
    return (
        f"the accelerometer and the attitude disagree by {angle:.0f} degrees on where up is. "
        f"Check that {_CONVENTION}."
    )


def _tracking_fault(robot: Robot, log: Log, base: BaseMotion, time: Array) -> str:
    """Motion capture must show the steps that the legs take. Velocities are complex numbers."""
    if not base.is_tracked:
        return ""
    joints = SmoothedMotion(log.time, log.position, has_impacts=True)
    stepped = base_from_legs(robot, base, joints, time, log.time[[0, -1]])[1][:, :2] @ [1, 1j]
    if np.mean(np.abs(stepped) ** 2) < _MIN_SPEED**2:
        return ""
    ratio = np.vdot(stepped, base.velocity(time)[:, :2] @ [1, 1j]) / np.vdot(stepped, stepped)
    if abs(ratio) > _MAX_SPEED_RATIO:
        return f"the base moves {abs(ratio):.2g} times as far as its legs. base.x must be in m."
    if abs(angle := np.angle(ratio, deg=True)) > _MAX_HEADING_ERROR:
        return (
            f"base.x and base.y are turned by {angle:.0f} degrees against the attitude's heading. "
            "Take the attitude from motion capture too, or leave the position out."
        )
    return ""


def _floor_fault(robot: Robot, logs: Sequence[Log]) -> str:
    """An object's lowest point is on the floor for much of a toss, and never far below it."""
    heights, gaps, outline = [], [], rigid_outline(robot)
    for base, time in ((BaseMotion(log), log.time) for log in logs):
        heights.append(-(base.rotation(time)[:, 2] @ outline.T).min(axis=1))
        gaps.append(base.position(time)[:, 2] - heights[-1])
    tolerance = _MAX_FLOOR_GAP * np.median(np.concatenate(heights))
    lowest = [each.min() for each in gaps]
    if (spread := np.ptp(np.percentile(lowest, [20, 80]))) > tolerance:
        return (
            f"the object's lowest point differs by {spread:.2g} m from toss to toss, where it "
            "should touch the floor. Check the unit of its position, its shape in the model file, "
            "and that base.qw is the scalar of a quaternion from its own axes to the world's."
        )
    if abs(gap := float(np.percentile(np.concatenate(gaps), 10))) < 2 * tolerance:
        return ""
    return (
        f"the object's lowest point is at z = {gap:.3g} m where it should touch the floor. Check "
        "the unit of its position, that z points up, and the quaternion's order and direction. If "
        f"the floor is not at z = 0, pass {logs[0].source('base.z').option(offset=-round(gap, 4))}."
    )
