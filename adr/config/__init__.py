"""The YAML config: read, checked in full against the robot, and resolved."""

from adr.config.config import Adaptation, Config, Simulation
from adr.config.load import load_config, parse_config
from adr.config.parameters import held_at
from adr.config.save import config_document, dump_config, path_from, write_fitted_config

__all__ = [
    "Adaptation",
    "Config",
    "Simulation",
    "config_document",
    "dump_config",
    "held_at",
    "load_config",
    "parse_config",
    "path_from",
    "write_fitted_config",
]
