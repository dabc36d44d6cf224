"""Writes a first, commented config for a robot, with guesses from the robot's own geometry."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from adr.config import parse_config
from adr.config.save import path_in_config
from adr.core.errors import InputError, join_names
from adr.core.files import write_output
from adr.preflight.check import find_instabilities
from adr.preflight.effects import find_effects
from adr.preflight.starter_limits import propose_parameters
from adr.sim.model.formats import read_model
from adr.sim.model.kinematics import (
    lowest_points,
    rest_pose,
)
from adr.sim.model.robot import Control, Robot

_SOFTENING_ROUNDS = 3
_MAX_JOINTS_IN_PYBULLET = 2  # Beyond this, the armature that every joint gets makes it slow.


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
    propose = partial(propose_parameters, robot, control, _looks_mobile(file.robot))
    groups = propose(chattering=[])
    effects = find_effects(parse_config(heading + _parameter_lines(groups, ()), output))
    gains = (".kp", ".kd")  # These stay, since their joint's control needs them.
    no_effect = [name for name in effects if not effects[name].changes and not name.endswith(gains)]
    chattering: list[str] = []
    for _ in range(_SOFTENING_ROUNDS * (control == "position")):
        config = parse_config(heading + _parameter_lines(groups, no_effect), output)
        if not (unstable := find_instabilities(config)):
            break
        chattering += (each.joint for each in unstable)
        groups = propose(chattering=chattering)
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
    if not (robot.floating and robot.movable_joints):
        return "torque"
    only_wheels = all(
        joint.limits is None and len(robot.carried_by(joint)) == 1 for joint in robot.movable_joints
    )
    return "velocity" if only_wheels else "position"


def _heading(robot: Robot, source: str, control: Control, assumptions: list[str]) -> str:
    lines = ["# A first config. Edit it, then try it with: adr check CONFIG"]
    for assumption in assumptions:
        lines += textwrap.wrap(assumption, 100, initial_indent="# - ", subsequent_indent="#   ")
    lines += [
        "",
        "# task: my_task:MyTask    # adr run needs one; adr calibrate and adr serve do not",
        "robot:",
        f"  {source}",
        *[f"  engine: {'mujoco':<14}# pybullet is slow with armature on many joints"]
        * (not robot.mjcf and len(robot.movable_joints) > _MAX_JOINTS_IN_PYBULLET),
        f"  base: {'floating' if robot.floating else 'fixed':<16}# fixed or floating",
        *[
            f"  control: {control:<13}# torque, position or velocity",
            "  # control_period: 0.02  # seconds between your policy's commands",
        ]
        * bool(robot.movable_joints),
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


def _quote(text: str) -> str:
    """Quote text where YAML would otherwise misread it."""
    return text if re.fullmatch(r"[\w./][\w./*-]*", text) else json.dumps(text, ensure_ascii=False)
