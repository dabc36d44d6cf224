"""Makes the rig out of the `robot` section, the URDF and what the task asks for."""

from dataclasses import replace
from typing import Any

from adr import plugins
from adr.config.schema import RobotSection
from adr.errors import InputError
from adr.sim.actuators import Actuator
from adr.sim.rig import LONGEST_STEP, Rig, default_step
from adr.sim.robot import Robot
from adr.tasks.task import Setup

_CONTROL_PERIOD = 0.02


def resolve_rig(section: RobotSection, robot: Robot, setup: Setup) -> Rig:
    base = None if setup.floating is None else ("fixed", "floating")[setup.floating]
    for key, given, needed in (
        ("control", section.control, setup.control),
        ("base", section.base, base),
    ):
        if given and needed and given != needed:
            raise InputError(f"robot.{key}: the task needs {needed}, not {given}.")
    floating = (section.base or base) == "floating" if section.base or base else robot.floating
    joints = tuple(replace(joint, kp=setup.kp, kd=setup.kd) for joint in robot.joints)
    robot = replace(robot, joints=joints, floating=floating)
    objects = tuple(solid.link() for solid in setup.objects)
    names = [link.name for link in (*robot.links, *objects)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f'task: its object "{twice[0]}" has the name of another link. Rename it.')
    if objects and section.ground is False:
        raise InputError("robot.ground: the task's objects need the ground to rest on.")
    return Rig(
        robot=robot if setup.urdf_limits else robot.without_limits(),
        control=section.control or setup.control or "torque",
        control_period=section.control_period or setup.control_period or _CONTROL_PERIOD,
        physics_step=min(
            section.physics_step or setup.physics_step or default_step(robot), LONGEST_STEP
        ),
        ground=floating or bool(objects) if section.ground is None else section.ground,
        objects=objects,
        actuator=_actuator(section.actuator, len(robot.movable_joints)),
    )


def _actuator(name: str | None, joints: int) -> Any:
    if name is None:
        return None
    try:
        plugins.check_name(name, (), "actuator")
        plugins.build(name, Actuator, 1, joints)
    except InputError as error:
        raise InputError(f"robot.actuator: {error}") from error.__cause__
    return plugins.load(name)
