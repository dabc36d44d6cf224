"""Writes a first, commented config for a URDF."""

import json
import re
import textwrap
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from adr.config import parse_config
from adr.config.save import path_in_config
from adr.core.errors import InputError
from adr.core.files import write_output
from adr.preflight.effects import find_effects
from adr.preflight.proposals import Proposal, looks_mobile, propose_control, propose_parameters
from adr.sim.model.rig import Control
from adr.sim.model.robot import Robot
from adr.sim.model.urdf.reader import read_urdf


def write_starter_config(
    urdf_path: Path, output: Path, base: str | None, control: Control | None
) -> tuple[list[str], int]:
    """Write the config, and return what was assumed and how many parameters it has.

    A base or a control mode of None is guessed. Parameters without an effect are commented out.
    """
    if output.exists():
        raise InputError(f"{output}: exists already. Remove it, or choose another name with -o.")
    urdf = read_urdf(urdf_path)
    floating = looks_mobile(urdf.robot) if base is None else base == "floating"
    robot = replace(urdf.robot, floating=floating)
    control = control or propose_control(robot)
    assumptions = list(urdf.assumptions)
    if base is None:
        mounting = "floats above a floor" if floating else "is fixed to the world"
        assumptions.append(f'The base, "{robot.links[0].name}", {mounting}. --base sets that.')

    heading = _heading(robot, path_in_config(urdf_path, output), control, assumptions)
    groups = propose_parameters(robot, control)
    effects = find_effects(parse_config(heading + _parameter_lines(groups, ()), output))
    no_effect = [
        name
        for name, effect in effects.items()
        # A gain stays, since its joint's control needs one.
        if not effect.changes and not name.endswith((".kp", ".kd"))
    ]
    write_output(output, (heading + _parameter_lines(groups, no_effect)).encode())
    return assumptions, len(effects) - len(no_effect)


def _heading(robot: Robot, urdf: str, control: Control, assumptions: list[str]) -> str:
    lines = ["# A first config. Edit it, then try it with: adr check CONFIG"]
    for assumption in assumptions:
        lines += textwrap.wrap(assumption, 100, initial_indent="# - ", subsequent_indent="#   ")
    lines += [
        "",
        "# task: my_task:MyTask    # adr run needs one; adr calibrate and adr serve do not",
        "robot:",
        f"  urdf: {_quote(urdf)}",
        f"  base: {'floating' if robot.floating else 'fixed':<16}# fixed or floating",
        f"  control: {control:<13}# torque, position or velocity",
        "  control_period: 0.02  # seconds",
        "",
        "# Limits are what a value can be at all, in SI units. Ranges start at nominal and adapt.",
        "parameters:",
    ]
    return "\n".join(lines) + "\n"


def _parameter_lines(groups: dict[str, list[Proposal]], no_effect: Collection[str]) -> str:
    lines = []
    for comment, proposals in groups.items():
        lines.append(f"  # {comment}\n")
        width = max(len(_quote(proposal.name)) for proposal in proposals) + 1
        for proposal in proposals:
            entry = f"{_quote(proposal.name) + ':':<{width}} {_format_entry(proposal)}"
            if proposal.name in no_effect:
                entry = f"# {entry}  # showed no effect"
            lines.append(f"  {entry}\n")
    return "".join(lines)


def _format_entry(proposal: Proposal) -> str:
    low, high = map(_format_number, proposal.limits)
    nominal = "" if proposal.nominal is None else f", nominal: {_format_number(proposal.nominal)}"
    shared = ", shared: true" if proposal.shared else ""
    return f"{{limits: [{low}, {high}]{nominal}{shared}}}"


def _format_number(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _quote(text: str) -> str:
    """Quote text where YAML would otherwise misread it."""
    return text if re.fullmatch(r"[\w./][\w./*-]*", text) else json.dumps(text, ensure_ascii=False)
