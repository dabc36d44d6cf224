"""Domain randomization ranges that adapt to the policy and recenter on the real robot.

The names below are the Python API. Every submodule except `adr.v1` is private.
"""

import importlib.util
from typing import TYPE_CHECKING

from adr.adapters.gym_registration import register_environments

if TYPE_CHECKING:
    from adr.adapters.batch import RandomizeBatch as RandomizeBatch
    from adr.adapters.gym_wrapper import Randomize as Randomize
    from adr.adapters.mjlab.terms import randomize_mjlab as randomize_mjlab
    from adr.adapters.mjx import randomize_mjx as randomize_mjx
    from adr.adapters.mujoco.writer import mujoco_writer as mujoco_writer
    from adr.client.connection import connect as connect
    from adr.client.launcher import serve as serve
    from adr.client.outbox import Outbox as Outbox
    from adr.config import load_config as load_config
    from adr.controller import Controller as Controller
    from adr.core.episodes import Assignment as Assignment
    from adr.core.episodes import EpisodeResult as EpisodeResult
    from adr.core.errors import AccessError as AccessError
    from adr.core.errors import AdrError as AdrError
    from adr.core.errors import InputError as InputError
    from adr.core.errors import UnavailableError as UnavailableError
    from adr.core.parameters import Range as Range
    from adr.core.parameters import Ranges as Ranges
    from adr.policy.robot_policy import RobotPolicy as RobotPolicy
    from adr.policy.robot_policy import load_policy as load_policy
    from adr.ranges.strategies.protocol import Verdict as Verdict
    from adr.sim.model.camera import Camera as Camera
    from adr.tasks.task import Setup as Setup
    from adr.tasks.task import Solid as Solid
    from adr.tasks.task import Start as Start

# Loaded on first use, so that `adr --help` is quick and a robot never imports a simulator.
_EXPORTS = {
    "adr.adapters.gym_wrapper": ["Randomize"],
    "adr.adapters.batch": ["RandomizeBatch"],
    "adr.adapters.mujoco.writer": ["mujoco_writer"],
    "adr.client.connection": ["connect"],
    "adr.client.launcher": ["serve"],
    "adr.client.outbox": ["Outbox"],
    "adr.config": ["load_config"],
    "adr.controller": ["Controller"],
    "adr.core.episodes": ["Assignment", "EpisodeResult"],
    "adr.core.errors": ["AccessError", "AdrError", "InputError", "UnavailableError"],
    "adr.core.parameters": ["Range", "Ranges"],
    "adr.policy.robot_policy": ["RobotPolicy", "load_policy"],
    "adr.ranges.strategies.protocol": ["Verdict"],
    "adr.sim.model.camera": ["Camera"],
    "adr.tasks.task": ["Setup", "Solid", "Start"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)
# These need their simulators, and so are left out of `from adr import *`.
_MODULE_OF |= {"randomize_mjlab": "adr.adapters.mjlab.terms", "randomize_mjx": "adr.adapters.mjx"}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'adr' has no attribute {name!r}")
    package = _MODULE_OF[name].split(".")[1]
    modules = (f"adr.{package}", _MODULE_OF[name])  # The slim distribution may lack either.
    if not all(map(importlib.util.find_spec, modules)):
        raise AttributeError(f"adr.{name} needs the full package: pip install adaptive-dr")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__


register_environments()
