"""What a user's own policy observes and commands, in place of the task's own two methods."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.tasks.task import Senses, Task, setup_of


def _gravity(senses: Senses) -> Array:
    roll, pitch = senses.sensors["attitude"][:, :1], senses.sensors["attitude"][:, 1:2]
    down = [np.sin(pitch), -np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch)]
    return np.concatenate(down, axis=1)


JOINT_TERMS = ("position", "sin_position", "cos_position", "velocity")
BASE_TERMS: dict[str, Callable[[Senses], Array]] = {
    "gyro": lambda senses: senses.sensors["gyro"],
    "accelerometer": lambda senses: senses.sensors["accelerometer"],
    "attitude": lambda senses: senses.sensors["attitude"],
    "gravity": _gravity,
    "base_velocity": lambda senses: senses.base_velocity,
}
GOAL, ACTION = "goal", "action"


@dataclass(frozen=True)
class Term:
    """One part of an observation. It is clipped, and then scaled."""

    name: str
    size: int
    joints: list[int]
    scale: Array
    clip: float | None
    history: int


@dataclass(frozen=True)
class PolicyInterface:
    """The observation's terms, and what the actions mean. Joints are the robot's indices."""

    terms: list[Term]
    joints: list[int]
    pose: Array  # For each of the robot's joints
    action_to_command: Array | None  # (actions, the robot's joints)
    holds_position: bool

    def applied_to(self, task: Task) -> Task:
        """Return a copy of the task, with what is described here in place of its own."""
        task = copy.copy(task)
        if self.terms:
            vars(task).update(observe=self.observe)
        if self.action_to_command is not None:
            setup = replace(setup_of(task), actions=len(self.joints))
            vars(task).update(command=self.command, setup=setup)
        return task

    def observe(self, senses: Senses) -> Array:
        """The last action is left out: a `PolicyRunner` keeps that."""
        parts = []
        for term in (term for term in self.terms if term.name != ACTION):
            reading = self._read(term, senses)
            if term.clip is not None:
                reading = np.clip(reading, -term.clip, term.clip)
            parts.append(reading * term.scale)
        return np.concatenate(parts, axis=1)

    def command(self, action: Array, senses: Senses) -> Array:
        assert self.action_to_command is not None
        command: Array = action @ self.action_to_command + self.pose * self.holds_position
        return command

    def _read(self, term: Term, senses: Senses) -> Array:
        if term.name == GOAL:
            return senses.goal
        if term.name in BASE_TERMS:
            return BASE_TERMS[term.name](senses)
        if term.name == "velocity":
            return senses.velocity[:, term.joints]
        position: Array = senses.position[:, term.joints] - self.pose[term.joints]
        if term.name == "position":
            return position
        return np.sin(position) if term.name == "sin_position" else np.cos(position)
