"""Makes the rig out of the `robot` section, the model file and what the task asks for."""

from dataclasses import replace
from typing import Any

import numpy as np

from adr.config.schema import RobotSection
from adr.core import plugins
from adr.core.errors import InputError, join_names, suggest
from adr.sim.actuators.pipeline import Actuator
from adr.sim.model.catalogue import CATALOGUE
from adr.sim.model.rig import LONGEST_STEP, Rig, default_engine, default_step
from adr.sim.model.robot import Control, Robot
from adr.tasks.task import Setup

_DEFAULT_CONTROL_PERIOD = 0.02
_GROUND_TOLERANCE = 0.02  # m
_BASES = {None: None, False: "fixed", True: "floating"}  # By a setup's `floating`.


def resolve_rig(section: RobotSection, robot: Robot, setup: Setup) -> Rig:
    """Take each setting from the section, else from the task, else from the model file."""
    control = _require_agreement("control", section.control, setup.control) or _control_of(robot)
    base = _require_agreement("base", section.base, _BASES[setup.floating])
    floating = robot.floating if base is None else base == "floating"
    if floating and robot.mjcf and not robot.floating:
        raise InputError("robot.base: it cannot float, since no <freejoint/> carries the robot.")
    if not (floating or robot.movable_joints):
        raise InputError("robot.base: the robot has no joint that moves, so it must be floating.")
    if not (floating or robot.is_upright):
        raise InputError(
            "robot.base: fixed holds the base upright, and the file has it tilted. "
            "To hold it as it is there, take out its <freejoint/> instead."
        )
    robot = replace(_with_gains(robot, control, setup), floating=floating)

    objects = (*dict(robot.objects), *(solid.link() for solid in setup.objects))
    names = [link.name for link in (*robot.links, *objects)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f'task: its object "{name}" has the name of another link. Rename it.')
    ground = _has_ground(section, robot, bool(objects))

    if robot.other_actuators and section.passive is None:
        others = join_names(robot.other_actuators)
        raise InputError(
            f"robot.mjcf: adr commands joints, and the actuators {others} act on none. "
            "To leave them at a control of 0, list the joints that have no actuator "
            f"of their own: robot.passive: [{', '.join(robot.passive_joints)}]."
        )
    passive = section.passive
    if passive is None:
        passive = list(setup.passive or robot.passive_joints)
    passive = [name for name in passive if name not in dict(robot.locked)]
    movable = robot.joint_names
    for name in passive:
        if name not in movable:
            choices = suggest(name, movable, "Joints")
            raise InputError(f'robot.passive: no joint "{name}". {choices}')

    if section.gravity_compensation and floating:
        raise InputError("robot.gravity_compensation: it needs a fixed base.")

    physics_step = section.physics_step or setup.physics_step or default_step(robot)
    return Rig(
        robot=robot if setup.urdf_limits else robot.without_limits(),
        control=control,
        engine=section.engine or default_engine(robot),
        control_period=section.control_period or setup.control_period or _DEFAULT_CONTROL_PERIOD,
        is_period_stated=bool(section.control_period or setup.control_period),
        physics_step=min(physics_step, LONGEST_STEP),
        ground=ground,
        objects=objects,
        actuator=_load_actuator(section.actuator, len(movable)),
        passive=tuple(passive),
        gravity_compensation=section.gravity_compensation,
        camera=setup.camera,
    )


def _has_ground(section: RobotSection, robot: Robot, has_objects: bool) -> bool:
    if section.ground is False:
        if has_objects:
            raise InputError("robot.ground: the objects need the ground to rest on.")
        return False
    if robot.floating and abs(robot.ground_height) > _GROUND_TOLERANCE:
        is_absent = robot.ground_height == -np.inf
        found = (
            "has none at the origin" if is_absent else f"has it at z = {robot.ground_height:.3g}"
        )
        raise InputError(
            f"robot.mjcf: a floating base starts on the ground at z = 0, and the file {found}. "
            "Move the scenery, or add a plane at z = 0."
        )
    sunken = [link.name for link, pose in robot.objects if pose.xyz[2] < 0]
    if sunken and not robot.has_ground:
        raise InputError(
            f"robot.mjcf: {join_names(sunken)} would start beneath the floor at z = 0. "
            "Give the file a plane of its own, lower down."
        )
    stands_in_file = robot.has_ground and robot.links[0].name == "world"
    return bool(section.ground) or robot.floating or has_objects or stands_in_file


def _control_of(robot: Robot) -> Control:
    joints = {joint.control: joint.name for joint in robot.joints if joint.control}
    if len(joints) > 1:
        modes = ", and ".join(f'"{name}" has {control}' for control, name in joints.items())
        raise InputError(
            f"robot.control: all joints share one mode, but in the file {modes}. Choose one here."
        )
    return next(iter(joints), "torque")


def _with_gains(robot: Robot, control: Control, setup: Setup) -> Robot:
    """Give the task's gains to each joint whose own actuator is not of this mode."""
    movable = robot.movable_joints
    try:
        gains = [np.broadcast_to(gain, len(movable)).astype(float) for gain in (setup.kp, setup.kd)]
    except ValueError:
        raise InputError("task: its kp and kd must be a number, or one for each joint.") from None
    changed = {
        joint.name: replace(joint, kp=kp, kd=kd, command_limits=None)
        for joint, (kp, kd) in zip(movable, np.transpose(gains).tolist(), strict=True)
        if joint.control != control
    }
    return replace(robot, joints=tuple(changed.get(joint.name, joint) for joint in robot.joints))


def _require_agreement(key: str, given: str | None, needed: str | None) -> Any:
    if given and needed and given != needed:
        raise InputError(f"robot.{key}: the task needs {needed}, not {given}.")
    return given or needed


def _load_actuator(name: str | None, joints: int) -> Any:
    """Return the class of a user's actuator model, after building one to check it."""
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
    built_in = {quantity.attribute for quantity in CATALOGUE if quantity.kind == "actuator"}
    reserved = (built_in - {"kp", "kd"}) | {"time_step"}
    for name in declared:
        if name in reserved:
            raise InputError(
                f'the simulation has a "{name}" already, and would apply both. Rename yours.'
            )
