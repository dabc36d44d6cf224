"""The channels that a log of a config's robot may hold, and their units."""

from adr.core.parameters import Space
from adr.logs.log import LoggedJoint
from adr.logs.mapping import ACCELEROMETER, ATTITUDE, BASE_POSITION, EPISODE, GYRO, TIME, Channels
from adr.sim.model.catalogue import quantities
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Control

_IMU = dict.fromkeys(GYRO, "rad/s") | dict.fromkeys(ACCELEROMETER, "m/s²")
_BASE = dict.fromkeys(BASE_POSITION, "m") | dict.fromkeys(ATTITUDE)


def logged_joints(rig: Rig) -> list[LoggedJoint]:
    leaders = {joint.name: joint.mimic for joint in rig.followers}
    return [
        LoggedJoint(
            joint.name, joint.kind == "revolute", joint.name in rig.passive, leaders.get(joint.name)
        )
        for joint in rig.robot.movable_joints
    ]


def position_columns(rig: Rig) -> list[LoggedJoint]:
    """Return what a replay's error is of: the joints, or a free object's own position."""
    return logged_joints(rig) or [LoggedJoint(name, revolute=False) for name in BASE_POSITION]


def loggable_parameters(rig: Rig) -> list[str]:
    """Return the parameters that a log may give a value of, such as a servo's gain."""
    return [
        quantity.name(part)
        for quantity in quantities(rig).values()
        if quantity.replayed
        for part in quantity.defaults(rig)
    ]


def channels_of(rig: Rig | None, space: Space) -> Channels:
    """Return what a log may hold. Without a robot, the sensor parameters name the joints."""
    clock = {TIME: "s", EPISODE: None}
    if rig is None:
        sensors = dict.fromkeys(n.split(".")[1] for n in space.names if n.startswith("sensor."))
        joints = [LoggedJoint(sensor, revolute=True) for sensor in sensors if sensor not in _IMU]
        units = _joint_channels(joints, "torque") | _IMU | clock
        return Channels(units, [joint.name for joint in joints])
    forces = {f"{link.name}.force": "N" for link in rig.robot.moving_links}
    unitless = dict.fromkeys(loggable_parameters(rig))
    # A log may have channels for a locked joint, which are read and not used.
    locked = [name for name, _ in rig.robot.locked]
    joints = [*logged_joints(rig), *(LoggedJoint(name, revolute=True) for name in locked)]
    units = _joint_channels(joints, rig.control) | forces | _IMU | unitless | clock
    if rig.robot.floating:
        units |= _BASE
    if rig.actuator is None:
        units |= _servo_channels(joints, rig.control)
    followers = [joint.name for joint in rig.followers]
    order, passive = rig.robot.parents_first(), [*rig.passive, *locked]
    return Channels(units, order, passive, rig.control, optional=(locked, followers))


def _servo_channels(joints: list[LoggedJoint], control: Control) -> dict[str, str | None]:
    units: dict[str, str | None] = {}
    for joint in joints if control != "torque" else ():
        units |= {f"{joint.name}.feedforward": joint.torque_unit, f"{joint.name}.kd": None}
        if control == "position":
            units |= {f"{joint.name}.target_velocity": f"{joint.unit}/s", f"{joint.name}.kp": None}
    return units


def _joint_channels(joints: list[LoggedJoint], control: Control) -> dict[str, str | None]:
    units = {}
    for joint in joints:
        state = {"position": joint.unit, "velocity": f"{joint.unit}/s", "torque": joint.torque_unit}
        for signal, unit in {"command": state[control], **state, "enabled": None}.items():
            units[f"{joint.name}.{signal}"] = unit
    return units
