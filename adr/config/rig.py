"""Makes the rig out of the `robot` section, the URDF and what the task asks for."""

from dataclasses import replace
from typing import Any

from adr.config.schema import RobotSection
from adr.core import plugins
from adr.core.errors import InputError, suggest
from adr.sim.actuators.pipeline import Actuator
from adr.sim.model.catalogue import CATALOGUE
from adr.sim.model.rig import LONGEST_STEP, Rig, default_step
from adr.sim.model.robot import Robot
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
    passive = tuple(setup.passive if section.passive is None else section.passive)
    movable = [joint.name for joint in robot.movable_joints]
    for name in set(passive) - set(movable):
        raise InputError(f'robot.passive: no joint "{name}". {suggest(name, movable, "Joints")}')
    return Rig(
        robot=robot if setup.urdf_limits else robot.without_limits(),
        control=section.control or setup.control or "torque",
        control_period=section.control_period or setup.control_period or _CONTROL_PERIOD,
        physics_step=min(
            section.physics_step or setup.physics_step or default_step(robot), LONGEST_STEP
        ),
        ground=floating or bool(objects) if section.ground is None else section.ground,
        objects=objects,
        actuator=_actuator(section.actuator, len(movable)),
        passive=passive,
        camera=setup.camera,
    )


def _actuator(name: str | None, joints: int) -> Any:
    if name is None:
        return None
    try:
        plugins.check_name(name, (), "actuator")
        plugins.build(name, Actuator, 1, joints)
        actuator = plugins.load(name)
        _check_parameters(getattr(actuator, "parameters", {}))
    except InputError as error:
        raise InputError(f"robot.actuator: {error}") from error.__cause__
    return actuator


def _check_parameters(declared: object) -> None:
    if not isinstance(declared, dict) or not all(
        str(name).isidentifier() and isinstance(value, int | float)
        for name, value in declared.items()
    ):
        raise InputError('parameters must give each name its default, as in {"ripple": 0.0}.')
    # The PD loop is what a user's model replaces, so its gains' names are free.
    ours = {each.attribute for each in CATALOGUE if each.kind == "actuator"} - {"kp", "kd"}
    for name in declared.keys() & (ours | {"time_step"}):
        raise InputError(
            f'the simulation has a "{name}" already, and would apply both. Rename yours.'
        )
