"""The channels that a log of a config's robot may hold, and their units."""

from adr.core.parameters import Space
from adr.logs.columns import Channels
from adr.logs.log import LoggedJoint
from adr.sim.model.catalogue import quantities
from adr.sim.model.rig import Control, Rig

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


def channel_units(rig: Rig | None, space: Space) -> Channels:
    """Return the unit of every channel. Without a robot, the sensor parameters name the joints."""
    if rig is None:
        sensors = [name.split(".")[1] for name in space.names if name.startswith("sensor.")]
        joints = [LoggedJoint(sensor, revolute=True) for sensor in sensors if sensor not in _IMU]
        return _joint_channels(joints, "torque") | _IMU
    forces = {f"{link.name}.force": "N" for link in rig.robot.moving_links}
    unitless = dict.fromkeys(loggable_parameters(rig))
    return _joint_channels(logged_joints(rig), rig.control) | forces | _IMU | unitless


def _joint_channels(joints: list[LoggedJoint], control: Control) -> dict[str, str | None]:
    units = {}
    for joint in joints:
        state = {"position": joint.unit, "velocity": f"{joint.unit}/s", "torque": joint.torque_unit}
        for signal, unit in {"command": state[control], **state, "enabled": None}.items():
            units[f"{joint.name}.{signal}"] = unit
    return units
