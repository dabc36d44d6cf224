"""Writes a first, commented config for a robot, with guesses from the robot's own geometry."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from adr.config import parse_config
from adr.config.save import path_in_config
from adr.core.arrays import Array
from adr.core.errors import InputError, join_names
from adr.core.files import write_output
from adr.preflight.effects import find_effects
from adr.sim.model.formats import read_model
from adr.sim.model.kinematics import (
    joint_inertias,
    link_transforms,
    lowest_points,
    mass_matrix,
    rest_pose,
)
from adr.sim.model.rig import default_step
from adr.sim.model.robot import Control, Robot

_MIN_MASS_SHARE = 0.005
_SERVO_BANDWIDTH = 50.0  # rad/s
_MAX_KD_STEP = 0.6
"""The most for kd · step / inertia. Past 2 a loop is unstable, and the limits use the margin."""


def write_starter_config(
    model_path: Path, output: Path, base: str | None, control: Control | None
) -> tuple[list[str], int]:
    """Write the config, and return what was assumed and how many parameters it has.

    A base or a control mode of None is guessed. Parameters without an effect are commented out.
    """
    if output.exists():
        raise InputError(f"{output}: exists already. Remove it, or choose another name with -o.")
    file = read_model(model_path)
    floating = _looks_mobile(file.robot) if base is None else base == "floating"
    robot = replace(file.robot, floating=floating)
    control = control or _propose_control(robot)
    assumptions = list(file.assumptions)
    if robot.other_actuators:
        names = join_names(robot.other_actuators)
        assumptions.append(f"Actuators that act on no joint stay at a control of 0: {names}.")
    if base is None and not robot.mjcf:
        mounting = "floats above a floor" if floating else "is fixed to the world"
        assumptions.append(f'The base, "{robot.links[0].name}", {mounting}. --base sets that.')

    source = f"{file.format}: {_quote(path_in_config(model_path, output))}"
    heading = _heading(robot, source, control, assumptions)
    groups = _propose_parameters(robot, control)
    effects = find_effects(parse_config(heading + _parameter_lines(groups, ()), output))
    gains = (".kp", ".kd")  # These stay, since their joint's control needs them.
    no_effect = [name for name in effects if not effects[name].changes and not name.endswith(gains)]
    write_output(output, (heading + _parameter_lines(groups, no_effect)).encode())
    return assumptions, len(effects) - len(no_effect)


def _looks_mobile(robot: Robot) -> bool:
    """Tell whether the base has at least two legs or wheels, and nothing ties it to a world."""
    if robot.floating or robot.links[0].name.lower() == "world":
        return robot.floating
    limb_sizes: Counter[str] = Counter()
    for joint in robot.movable_joints:
        root = next(ancestor for ancestor in robot.chain(joint.child) if ancestor.kind != "fixed")
        is_wheel = joint.kind == "revolute" and joint.limits is None
        limb_sizes[root.name] += 2 if is_wheel else 1
    legs_and_wheels = sum(size >= 2 for size in limb_sizes.values())
    heights = lowest_points(robot, rest_pose(robot))
    lowest_link = min(heights, key=lambda name: heights[name], default=None)
    stands_on_limb = lowest_link in {link.name for link in robot.moving_links}
    return legs_and_wheels >= 2 and (stands_on_limb or len(limb_sizes) >= 4)


def _propose_control(robot: Robot) -> Control:
    if modes := Counter(joint.control for joint in robot.joints if joint.control):
        return modes.most_common(1)[0][0]
    if not robot.floating:
        return "torque"
    only_wheels = all(
        joint.limits is None and len(robot.carried_by(joint)) == 1 for joint in robot.movable_joints
    )
    return "velocity" if only_wheels else "position"


def _propose_parameters(robot: Robot, control: Control) -> dict[str, dict[str, str]]:
    """Return groups of entries by parameter name, each under the comment that explains it."""
    joints = robot.movable_joints
    # A file may free a body in a plane by joints, which have no bearings and no rotor.
    frames = {link.name for link in robot.links if link.is_frame}
    is_real = [
        bool(joint.control or joint.limits) or not frames & {joint.parent, joint.child}
        for joint in joints
    ]
    total_mass = sum(link.mass for link in robot.moving_links)
    torques = _typical_torques(robot)
    groups = {}
    groups["Masses, within 30% of the model's. Inertias follow."] = {
        f"link.{link.name}.mass": _entry(0.7 * link.mass, 1.3 * link.mass)
        for link in robot.moving_links
        if link.mass >= _MIN_MASS_SHARE * total_mass
    }
    groups["Dry friction, up to a tenth of what the joint carries."] = {
        f"joint.{joint.name}.friction": _entry(0, max(0.1 * torque, 2 * joint.friction))
        for joint, torque in compress(zip(joints, torques, strict=True), is_real)
    }
    if not robot.floating:  # These would slow a robot that has many joints and contacts.
        drag = {}
        loads = zip(joints, torques, joint_inertias(robot), strict=True)
        for joint, torque, inertia in compress(loads, is_real):
            drag[f"joint.{joint.name}.damping"] = _entry(0, max(0.03 * torque, 2 * joint.damping))
            drag[f"joint.{joint.name}.armature"] = _entry(
                joint.armature / 2, max(inertia, 2 * joint.armature)
            )
        groups["Viscous friction, and the rotor's inertia. A high gear ratio needs more."] = drag
    if control != "torque":
        kp, kd = _stable_gains(robot)
        gains = {"kp": kp, "kd": kd} if control == "position" else {"kd": kd}
        note = "These gains are guesses that simulate stably. Put the robot's own in their place."
        groups[note] = {
            f"actuator.{joint.name}.{name}": _entry(0.7 * gain, 1.3 * gain, nominal=gain)
            for name in gains
            for joint, gain in zip(joints, gains[name], strict=True)
            if joint.control != control and joint.name not in robot.passive_joints
        }
        groups["The servos' gains, as factors of the file's."] = {
            f"actuator.{joint.name}.{name}": "{limits: [0.7, 1.3], relative: true}"
            for name in gains
            for joint in joints
            if joint.control == control and getattr(joint, name)
        }
    delay = max(joint.delay for joint in joints)
    groups["One draw for all motors, and one for all sensors."] = {
        "actuator.*.gain": _entry(0.8, 1.2, shared=True),
        "actuator.*.delay": _entry(0, max(0.04, 2 * delay), delay or None, shared=True),
        "sensor.*.noise": _entry(0, 0.02, shared=True),
    }
    if robot.floating or robot.has_ground:
        contact = {}
        if frictions := [link.friction for link in robot.moving_links if link.collisions]:
            nominal = max(*frictions, 0.3)
            contact["link.*.friction"] = _entry(0.3, max(1.3, nominal), nominal, shared=True)
        if robot.floating:
            contact["world.push"] = _entry(0, 5 * total_mass)
        groups["The grip on the ground, and pushes of up to half the weight."] = contact
    return {comment: entries for comment, entries in groups.items() if entries}


def _typical_torques(robot: Robot) -> list[float]:
    """Return what it takes each joint to hold its load out level, within its effort limit."""
    link_frames = link_transforms(robot, rest_pose(robot))
    torques = []
    inertias = joint_inertias(robot, [joint.armature for joint in robot.movable_joints])
    for joint, inertia in zip(robot.movable_joints, inertias, strict=True):
        pivot = link_frames[joint.child]
        moment = 0.0
        for link in robot.carried_by(joint):
            offset = (link_frames[link.name] @ link.center_of_mass.matrix() - pivot)[:3, 3]
            lever = np.linalg.norm(np.cross(pivot[:3, :3] @ joint.axis, offset))
            moment += link.mass * (float(lever) if joint.kind == "revolute" else 1)
        torques.append(min(max(9.81 * moment, 10 * inertia), joint.effort))
    return torques


def _stable_gains(robot: Robot) -> tuple[Array, Array]:
    """Return kp and kd, as stiff as `_SERVO_BANDWIDTH` asks and the physics step allows."""
    step = default_step(robot)
    matrix = mass_matrix(robot, rest_pose(robot))
    load = np.diag(mass_matrix(replace(robot, floating=False), rest_pose(robot)))
    kd = np.minimum(1.4 * _SERVO_BANDWIDTH * load, _MAX_KD_STEP * joint_inertias(robot) / step)
    # Coupled joints can oscillate together, with less inertia than either has alone.
    fastest_mode = np.abs(np.linalg.eigvals(np.linalg.pinv(matrix) * kd)).max()
    kd *= min(_MAX_KD_STEP / (step * fastest_mode), 1)
    return np.minimum(_SERVO_BANDWIDTH**2 * load, kd / (5 * step)), kd


def _heading(robot: Robot, source: str, control: Control, assumptions: list[str]) -> str:
    lines = ["# A first config. Edit it, then try it with: adr check CONFIG"]
    for assumption in assumptions:
        lines += textwrap.wrap(assumption, 100, initial_indent="# - ", subsequent_indent="#   ")
    lines += [
        "",
        "# task: my_task:MyTask    # adr run needs one; adr calibrate and adr serve do not",
        "robot:",
        f"  {source}",
        f"  base: {'floating' if robot.floating else 'fixed':<16}# fixed or floating",
        f"  control: {control:<13}# torque, position or velocity",
        "  control_period: 0.02  # seconds",
        *[f"  passive: [{', '.join(map(_quote, robot.passive_joints))}]"]
        * bool(robot.other_actuators),
        "",
        "# Limits are what a value can be at all, in SI units. Ranges start at nominal and adapt.",
        "parameters:",
    ]
    return "\n".join(lines) + "\n"


def _parameter_lines(groups: dict[str, dict[str, str]], no_effect: Collection[str]) -> str:
    lines = []
    for comment, entries in groups.items():
        lines.append(f"  # {comment}\n")
        width = max(len(_quote(name)) for name in entries) + 1
        for name, entry in entries.items():
            line = f"{_quote(name) + ':':<{width}} {entry}"
            if name in no_effect:
                line = f"# {line}  # showed no effect"
            lines.append(f"  {line}\n")
    return "".join(lines)


def _entry(low: float, high: float, nominal: float | None = None, shared: bool = False) -> str:
    limits = f"limits: [{_format_number(low)}, {_format_number(high)}]"
    nominal_key = "" if nominal is None else f", nominal: {_format_number(nominal)}"
    shared_key = ", shared: true" if shared else ""
    return f"{{{limits}{nominal_key}{shared_key}}}"


def _format_number(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _quote(text: str) -> str:
    """Quote text where YAML would otherwise misread it."""
    return text if re.fullmatch(r"[\w./][\w./*-]*", text) else json.dumps(text, ensure_ascii=False)
