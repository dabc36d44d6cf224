"""Domain randomization ranges that adapt to the policy and recenter on the real robot.

The names in `__all__` are the Python API. Every submodule except `adr.v1` is private.
"""

import importlib.util
from typing import TYPE_CHECKING

from adr.registration import register_environments

if TYPE_CHECKING:
    from adr.client import connect
    from adr.config import load_config
    from adr.controller import Controller
    from adr.episodes import Assignment, EpisodeResult
    from adr.errors import AccessError, AdrError, InputError, UnavailableError
    from adr.outbox import Outbox
    from adr.parameters import Range, Ranges
    from adr.ranges.strategy import Verdict
    from adr.robot_policy import RobotPolicy, load_policy
    from adr.sim.sight import Camera
    from adr.tasks.task import Setup, Solid, Start
    from adr.wrapper import Randomize

__all__ = [
    "AccessError",
    "AdrError",
    "Assignment",
    "Camera",
    "Controller",
    "EpisodeResult",
    "InputError",
    "Outbox",
    "Randomize",
    "Range",
    "Ranges",
    "RobotPolicy",
    "Setup",
    "Solid",
    "Start",
    "UnavailableError",
    "Verdict",
    "connect",
    "load_config",
    "load_policy",
]

# Loaded on first use, so that `adr --help` is quick and a robot never imports a simulator.
_HOMES = {
    "AccessError": "errors",
    "AdrError": "errors",
    "Assignment": "episodes",
    "Camera": "sim.sight",
    "Controller": "controller",
    "EpisodeResult": "episodes",
    "InputError": "errors",
    "Outbox": "outbox",
    "Range": "parameters",
    "Ranges": "parameters",
    "Randomize": "wrapper",
    "RobotPolicy": "robot_policy",
    "Setup": "tasks.task",
    "Solid": "tasks.task",
    "Start": "tasks.task",
    "UnavailableError": "errors",
    "Verdict": "ranges.strategy",
    "connect": "client",
    "load_config": "config",
    "load_policy": "robot_policy",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'adr' has no attribute {name!r}")
    if importlib.util.find_spec(f"adr.{_HOMES[name].partition('.')[0]}") is None:
        raise AttributeError(f"adr.{name} needs the full package: pip install adaptive-dr")
    return getattr(importlib.import_module(f"adr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


register_environments()
