"""The channels that a log of a config's robot may hold, and their units."""

from adr.core.parameters import Space
from adr.logs.log import LoggedJoint
from adr.logs.mapping import EPISODE, TIME, Channels
from adr.sim.model.catalogue import quantities
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Control, Robot

_IMU = {f"gyro_{axis}": "rad/s" for axis in "xyz"}
_IMU |= {f"accelerometer_{axis}": "m/s²" for axis in "xyz"}


def logged_joints(rig: Rig) -> list[LoggedJoint]:
    return [
        LoggedJoint(joint.name, joint.kind == "revolute", joint.name in rig.passive)
        for joint in rig.robot.movable_joints
    ]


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
    units = _joint_channels(logged_joints(rig), rig.control) | forces | _IMU | unitless | clock
    return Channels(units, _parents_first(rig.robot), list(rig.passive), rig.control)


def _parents_first(robot: Robot) -> list[str]:
    """Return the joints in the file's order, but none before one that carries it.

    Some exporters list an arm from its tip, while its engine and its driver count from the base.
    """
    chains = (robot.chain(joint.child) for joint in robot.movable_joints)
    names = (joint.name for chain in chains for joint in chain if joint.kind != "fixed")
    return list(dict.fromkeys(names))


def _joint_channels(joints: list[LoggedJoint], control: Control) -> dict[str, str | None]:
    units = {}
    for joint in joints:
        state = {"position": joint.unit, "velocity": f"{joint.unit}/s", "torque": joint.torque_unit}
        for signal, unit in {"command": state[control], **state, "enabled": None}.items():
            units[f"{joint.name}.{signal}"] = unit
    return units
