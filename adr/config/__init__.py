"""The YAML config: read, checked in full against the robot, and resolved."""

from adr.config.load import load_config, parse_config, read_network
from adr.config.parameters import with_fixed_values
from adr.config.resolved import Adaptation, Config, Simulation
from adr.config.save import (
    NETWORK,
    companions,
    config_document,
    document_at,
    dump_config,
    path_from,
    write_fitted_config,
)

__all__ = [
    "NETWORK",
    "Adaptation",
    "Config",
    "Simulation",
    "companions",
    "config_document",
    "document_at",
    "dump_config",
    "load_config",
    "parse_config",
    "path_from",
    "read_network",
    "with_fixed_values",
    "write_fitted_config",
]
