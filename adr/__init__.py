"""Domain randomization ranges that adapt to the policy and recenter on the real robot.

The names in `__all__` are the Python API. Every submodule except `adr.v1` is private.
"""

import importlib.util
from typing import TYPE_CHECKING

from adr.adapters.gym_registration import register_environments

if TYPE_CHECKING:
    from adr.adapters.gym_wrapper import Randomize
    from adr.client.connection import connect
    from adr.client.outbox import Outbox
    from adr.config import load_config
    from adr.controller import Controller
    from adr.core.episodes import Assignment, EpisodeResult
    from adr.core.errors import AccessError, AdrError, InputError, UnavailableError
    from adr.core.parameters import Range, Ranges
    from adr.policy.robot_policy import RobotPolicy, load_policy
    from adr.ranges.strategies.protocol import Verdict
    from adr.sim.model.camera import Camera
    from adr.tasks.task import Setup, Solid, Start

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
    "AccessError": "core.errors",
    "AdrError": "core.errors",
    "Assignment": "core.episodes",
    "Camera": "sim.model.camera",
    "Controller": "controller",
    "EpisodeResult": "core.episodes",
    "InputError": "core.errors",
    "Outbox": "client.outbox",
    "Range": "core.parameters",
    "Ranges": "core.parameters",
    "Randomize": "adapters.gym_wrapper",
    "RobotPolicy": "policy.robot_policy",
    "Setup": "tasks.task",
    "Solid": "tasks.task",
    "Start": "tasks.task",
    "UnavailableError": "core.errors",
    "Verdict": "ranges.strategies.protocol",
    "connect": "client.connection",
    "load_config": "config",
    "load_policy": "policy.robot_policy",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'adr' has no attribute {name!r}")
    if importlib.util.find_spec(f"adr.{_HOMES[name]}") is None:
        raise AttributeError(f"adr.{name} needs the full package: pip install adaptive-dr")
    return getattr(importlib.import_module(f"adr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


register_environments()
