"""Resolves the `policy` section: a user's ONNX file, and how it meets the robot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from adr.config.schema import ObservationSection, PolicySection
from adr.core.arrays import Array, Indices
from adr.core.errors import InputError, error_prefix, join_names, suggest
from adr.policy.onnx_network import OnnxNetwork, read_onnx
from adr.sim.model.rig import Rig
from adr.tasks.policy_interface import (
    ACTION,
    BASE_TERMS,
    GOAL,
    JOINT_TERMS,
    PolicyInterface,
    Term,
)
from adr.tasks.task import Senses, Task, setup_of


@dataclass(frozen=True)
class OwnPolicy:
    """Where the file is, and what it must fit. It is read when needed, since training writes it."""

    path: Path
    section: PolicySection
    terms: Sequence[Term]
    actions: int

    def stamp(self) -> int | None:
        """Return a stamp that changes with the file, or None while there is none."""
        return self.path.stat().st_mtime_ns if self.path.is_file() else None

    def load(self) -> OnnxNetwork:
        section = self.section
        history = section.history * max(term.history for term in self.terms)
        limit = section.action_clip or (1.0 if section.action_scale is None else math.inf)
        with error_prefix(str(self.path)):
            if not self.path.is_file():
                raise InputError("no such file. Export your policy there, or change policy.onnx.")
            network = OnnxNetwork(
                read_onnx(self.path), self._columns(), self.actions, history, limit
            )
            self._check(network)
        return network

    def _columns(self) -> Indices:
        """A runner's frames are the observation and then the action, with the newest first."""
        observed = sum(term.size for term in self.terms if term.name != ACTION)
        frame, start, columns = observed + self.actions, 0, []
        for term in self.terms:
            first = observed if term.name == ACTION else start
            start += 0 if term.name == ACTION else term.size
            ages = np.arange(term.history)[::-1, None]
            columns.append((frame * ages + first + np.arange(term.size)).ravel())
        ages = np.arange(self.section.history)[::-1, None]
        return np.asarray((frame * ages + np.concatenate(columns)).ravel())

    def _check(self, network: OnnxNetwork) -> None:
        size = len(network.columns)
        if network.input_size not in (None, size):
            parts = " + ".join(f"{term.name} {term.size * term.history}" for term in self.terms)
            frames = f", in each of {self.section.history} frames" * (self.section.history > 1)
            raise InputError(
                f"it takes {network.input_size} observations, and the config gives {size}: "
                f"{parts}{frames}. Correct policy.observations."
            )
        try:
            actions = network.mean(np.zeros((1, network.columns.max() + 1))).shape[1]
        except Exception as error:  # Any operator may fail.
            raise InputError(f"it cannot be run on {size} observations: {error!s:.200}") from None
        if actions != self.actions:
            joints = self.section.joints
            source = (
                f"policy.joints has {len(joints)}" if joints else f"the task takes {self.actions}"
            )
            raise InputError(f"its first output has {actions} actions, and {source}.")
        # mjlab's exporter records the order.
        recorded = [
            name.rpartition("/")[2] for name in network.metadata.get("joint_names", "").split(",")
        ]
        given = [name.rpartition("/")[2] for name in self.section.joints]
        if sorted(recorded) == sorted(given) and recorded != given:
            raise InputError(
                f"policy.joints is in another order than the file's own: {', '.join(recorded)}."
            )


def replaced_methods(section: PolicySection | None) -> list[str]:
    """Return the methods that a task need not have, since the section describes them."""
    if section is None:
        return []
    return ["observe"] * bool(section.observations) + ["command"] * (
        section.action_scale is not None
    )


def resolve_policy(
    section: PolicySection, task: Task, rig: Rig, folder: Path
) -> tuple[OwnPolicy, Task]:
    """Return the policy, and the task as it observes and commands for it."""
    names = rig.robot.joint_names
    with error_prefix("joints"):
        joints = _indices(section.joints, names)
    with error_prefix("pose"):
        pose = _by_joint(section.pose, names, default=0)
    action_to_command = None
    if section.action_scale is not None:
        if passive := [name for name in section.joints if name in rig.passive]:
            raise InputError(f"joints: {join_names(passive)} has no motor for an action to drive.")
        with error_prefix("action_scale"):
            scale = _by_joint(section.action_scale, section.joints, default=None)
        action_to_command = scale[:, None] * np.eye(len(names))[joints]
    actions = len(joints) or setup_of(task).actions or len(names)
    goal = np.ravel(task.start(np.random.default_rng(0)).goal)
    with error_prefix("observations"):
        sizes = dict.fromkeys(BASE_TERMS, 3) | {GOAL: len(goal), ACTION: actions}
        terms = [_term(each, joints, sizes, rig) for each in section.observations]
        if terms and all(term.name == ACTION for term in terms):
            raise InputError("a policy must observe more than its own action.")
        if section.history > 1 and any(term.history > 1 for term in terms):
            raise InputError("give a history to the policy or to its terms, and not to both.")
    interface = PolicyInterface(terms, joints, pose, action_to_command, rig.control == "position")
    task = interface.applied_to(task)
    terms = terms or [Term("the task's", observation_size(task, rig), [], np.ones(1), None, 1)]
    path = (folder / Path(section.onnx).expanduser()).resolve()
    return OwnPolicy(path, section, terms, actions), task


def _term(given: ObservationSection, joints: list[int], sizes: Mapping[str, int], rig: Rig) -> Term:
    name, known = given.term, [*JOINT_TERMS, *sizes]
    if name not in known:
        raise InputError(f'no term "{name}". {suggest(name, known, "Terms")}')
    if name in BASE_TERMS and not rig.robot.floating:
        raise InputError(f"{name} needs a floating base.")
    if name == ACTION and (given.clip or given.scale != 1):
        raise InputError("action is the policy's last output, and takes neither scale nor clip.")
    if name in JOINT_TERMS:
        joints = _indices(given.joints, rig.robot.joint_names) or joints
        if not joints:
            raise InputError(f"{name} needs joints: its own, or policy.joints.")
    elif given.joints:
        raise InputError(f"{name} is not of joints.")
    size = len(joints) if name in JOINT_TERMS else sizes[name]
    if np.size(given.scale) not in (1, size):
        raise InputError(f"{name} has {size} numbers, and its scale {np.size(given.scale)}.")
    return Term(name, size, joints, np.array(given.scale, float), given.clip, given.history)


def _indices(joints: Sequence[str], names: Sequence[str]) -> list[int]:
    for joint in joints:
        if joint not in names:
            raise InputError(f'the robot has no joint "{joint}". {suggest(joint, names, "Joints")}')
        if joints.count(joint) > 1:
            raise InputError(f'"{joint}" appears twice.')
    return [names.index(joint) for joint in joints]


def _by_joint(
    given: float | Mapping[str, float], joints: Sequence[str], default: float | None
) -> Array:
    """Spread one number, or numbers by name or pattern. An exact name wins."""
    given = given if isinstance(given, Mapping) else {"*": given}
    values = dict.fromkeys(joints, default)
    for pattern in sorted(given, key=lambda pattern: "*" not in pattern):
        if not (matches := [j for j in joints if j == pattern or fnmatchcase(j, pattern)]):
            raise InputError(f'no joint "{pattern}". {suggest(pattern, joints, "Joints")}')
        values |= dict.fromkeys(matches, given[pattern])
    if missing := [joint for joint, value in values.items() if value is None]:
        raise InputError(f"there is none for {join_names(missing)}.")
    return np.array(list(values.values()), float)


def observation_size(task: Task, rig: Rig) -> int:
    goal = np.ravel(task.start(np.random.default_rng(0)).goal)
    joints = np.zeros((1, rig.joint_count))
    sensors = {name: np.zeros((1, len(axes))) for name, axes in rig.sensors.items()}
    with np.errstate(all="ignore"):
        return int(np.size(task.observe(Senses(joints, joints, sensors, np.zeros(1), goal[None]))))
