"""What a log of a config's robot may hold."""

from adr.core.parameters import Space
from adr.logs.columns import Channels
from adr.logs.log import LoggedJoint
from adr.sim.model.catalogue import quantities
from adr.sim.model.rig import Rig

_IMU = {
    f"{sensor}_{axis}": unit
    for sensor, unit in (("gyro", "rad/s"), ("accelerometer", "m/s²"))
    for axis in "xyz"
}
_UNITS = {
    True: {"position": "rad", "velocity": "rad/s", "torque": "N m"},
    False: {"position": "m", "velocity": "m/s", "torque": "N"},
}


def logged_joints(rig: Rig) -> list[LoggedJoint]:
    return [
        LoggedJoint(joint.name, joint.kind == "revolute", joint.name in rig.passive)
        for joint in rig.robot.movable_joints
    ]


def settings(rig: Rig) -> list[str]:
    """Return the parameters that a log may give a value of, such as a servo's gain."""
    return [
        quantity.name(part)
        for quantity in quantities(rig).values()
        if quantity.replayed
        for part in quantity.defaults(rig)
    ]


def channels(rig: Rig | None, space: Space) -> Channels:
    """Without a robot, a log can still be of the sensors that the parameters name."""
    if rig is not None:
        joints, control = logged_joints(rig), rig.control
    else:
        parts = (name.split(".")[1] for name in space.names if name.startswith("sensor."))
        joints, control = [LoggedJoint(part, True) for part in parts if part not in _IMU], "torque"
    signals = {
        f"{joint.name}.{signal}": unit
        for joint in joints
        for units in [_UNITS[joint.revolute]]
        for signal, unit in {"command": units[control], **units, "enabled": None}.items()
    }
    signals |= {f"{link.name}.force": "N" for link in (rig.robot.moving_links if rig else ())}
    return signals | _IMU | dict.fromkeys(settings(rig) if rig else ())
