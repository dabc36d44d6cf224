"""Proposes a commented config for a URDF, with limits sized by the robot's own masses."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.kinematics import frames, joint_inertias, lowest_points, mass_matrix, rest_pose
from adr.sim.model.rig import Control, default_step
from adr.sim.model.robot import Robot

_MIN_MASS_SHARE = 0.005
_BANDWIDTH = 50.0
"""Of the proposed servo loops, in rad/s."""
_MAX_KD_STEP = 0.6
"""Of kd · step / inertia. Past 2 a loop is unstable, and the limits take up the margin."""


class _Line(NamedTuple):
    name: str
    limits: tuple[float, float]
    nominal: float | None = None
    shared: bool = False


def looks_mobile(robot: Robot) -> bool:
    """Whether the base has at least two legs or wheels, and nothing ties it to a world."""
    if robot.floating or robot.links[0].name.lower() == "world":
        return robot.floating
    limbs: Counter[str] = Counter()
    for joint in robot.movable_joints:
        first = next(each for each in robot.chain(joint.child) if each.kind != "fixed")
        limbs[first.name] += 2 if joint.kind == "revolute" and joint.limits is None else 1
    lowest = lowest_points(robot, rest_pose(robot))
    reaches_down = bool(lowest) and min(lowest, key=lambda name: lowest[name]) in _limbs(robot)
    return sum(size >= 2 for size in limbs.values()) >= 2 and (reaches_down or len(limbs) >= 4)


def likely_control(robot: Robot) -> Control:
    if not robot.floating:
        return "torque"
    wheels = all(
        each.limits is None and len(robot.carried_by(each)) == 1 for each in robot.movable_joints
    )
    return "velocity" if wheels else "position"


def starter_text(
    robot: Robot, urdf: str, control: Control, notes: list[str], idle: Collection[str]
) -> str:
    """`notes` say what was assumed, and the `idle` parameters are commented out."""
    lines = ["# A first config. Edit it, then try it with: adr check CONFIG"]
    for note in notes:
        lines += textwrap.wrap(note, 100, initial_indent="# - ", subsequent_indent="#   ")
    lines += [
        "",
        "# task: my_task:MyTask    # adr run needs one; adr calibrate and adr serve do not",
        "robot:",
        f"  urdf: {_quoted(urdf)}",
        f"  base: {'floating' if robot.floating else 'fixed':<16}# fixed or floating",
        f"  control: {control:<13}# torque, position or velocity",
        "  control_period: 0.02  # seconds",
        "",
        "# Limits are what a value can be at all, in SI units. Ranges start at nominal and adapt.",
        "parameters:",
    ]
    for comment, section in _sections(robot, control):
        lines.append(f"  # {comment}")
        width = max(len(_quoted(line.name)) for line in section) + 1
        for line in section:
            entry = f"{_quoted(line.name) + ':':<{width}} {_values(line)}"
            lines.append(f"  # {entry}  # showed no effect" if line.name in idle else f"  {entry}")
    return "\n".join(lines) + "\n"


def _sections(robot: Robot, control: Control) -> Iterator[tuple[str, list[_Line]]]:
    joints, total = robot.movable_joints, sum(link.mass for link in robot.moving_links)
    inertias, torques = joint_inertias(robot), _typical_torques(robot)
    heavy = [link for link in robot.moving_links if link.mass >= _MIN_MASS_SHARE * total]
    yield (
        "Masses, within 30% of the URDF's. Inertias follow.",
        [_Line(f"link.{link.name}.mass", (0.7 * link.mass, 1.3 * link.mass)) for link in heavy],
    )
    yield (
        "Dry friction, up to a tenth of what the joint carries.",
        [
            _Line(f"joint.{joint.name}.friction", (0, max(0.1 * torque, 2 * joint.friction)))
            for joint, torque in zip(joints, torques, strict=True)
        ],
    )
    if not robot.floating:  # They would slow a robot that has many joints and contacts.
        resistance = []
        for joint, torque, inertia in zip(joints, torques, inertias, strict=True):
            resistance += [
                _Line(f"joint.{joint.name}.damping", (0, max(0.03 * torque, 2 * joint.damping))),
                _Line(f"joint.{joint.name}.armature", (0, inertia)),
            ]
        yield "Viscous friction, and the rotor's inertia. A high gear ratio needs more.", resistance
    if control != "torque":
        gains = zip(("kp", "kd"), _gains(robot), strict=True)
        yield (
            "These gains are guesses that simulate stably. Put the robot's own in their place.",
            [
                _Line(f"actuator.{joint.name}.{name}", (0.7 * gain, 1.3 * gain), gain)
                for name, of_joints in list(gains)[control == "velocity" :]
                for joint, gain in zip(joints, of_joints, strict=True)
            ],
        )
    yield (
        "One draw for all motors, and one for all sensors.",
        [
            _Line("actuator.*.gain", (0.8, 1.2), shared=True),
            _Line("actuator.*.delay", (0, 0.04), shared=True),
            _Line("sensor.*.noise", (0, 0.02), shared=True),
        ],
    )
    if robot.floating:
        grips = {link.friction for link in robot.links if link.collisions}
        grip = (
            [_Line("link.*.friction", (0.3, max(1.3, *grips)), max(*grips, 0.3), True)]
            if grips
            else []
        )
        push = _Line("world.push", (0, 5 * total))
        yield "The grip on the ground, and pushes of up to half the weight.", [*grip, push]


def _limbs(robot: Robot) -> set[str]:
    return {link.name for joint in robot.movable_joints for link in robot.carried_by(joint)}


def _typical_torques(robot: Robot) -> Array:
    """Return what it takes each joint to hold its load out level, within its effort."""
    placed, torques = frames(robot, rest_pose(robot)), []
    for joint, inertia in zip(robot.movable_joints, joint_inertias(robot), strict=True):
        moment = 0.0
        for link in robot.carried_by(joint):
            arm = (placed[link.name] @ link.center_of_mass.matrix() - placed[joint.child])[:3, 3]
            lever = np.linalg.norm(np.cross(placed[joint.child][:3, :3] @ joint.axis, arm))
            moment += link.mass * (float(lever) if joint.kind == "revolute" else 1)
        torques.append(min(max(9.81 * moment, 10 * inertia), joint.effort))
    return np.array(torques)


def _gains(robot: Robot) -> tuple[Array, Array]:
    """Return kp and kd, as stiff as `_BANDWIDTH` asks and the physics step allows."""
    step = default_step(robot)
    matrix = mass_matrix(robot, rest_pose(robot))
    load = np.diag(mass_matrix(replace(robot, floating=False), rest_pose(robot)))
    kd = np.minimum(1.4 * _BANDWIDTH * load, _MAX_KD_STEP * joint_inertias(robot) / step)
    # Coupled joints can shake together, with less inertia than either has alone.
    fastest = np.abs(np.linalg.eigvals(np.linalg.pinv(matrix) * kd)).max()
    kd *= min(_MAX_KD_STEP / (step * fastest), 1)
    return np.minimum(_BANDWIDTH**2 * load, kd / (5 * step)), kd


def _values(line: _Line) -> str:
    low, high = map(_number, line.limits)
    nominal = "" if line.nominal is None else f", nominal: {_number(line.nominal)}"
    return f"{{limits: [{low}, {high}]{nominal}{', shared: true' * line.shared}}}"


def _number(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w./][\w./*-]*", text) else json.dumps(text, ensure_ascii=False)
