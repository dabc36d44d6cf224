"""The YAML config: read, checked in full against the robot, and resolved."""

from adr.config.load import load_config, parse_config, read_network
from adr.config.parameters import with_fixed_values
from adr.config.resolved import Config, Simulation
from adr.config.save import (
    NETWORK,
    companions,
    config_document,
    document_at,
    dump_config,
    write_fitted_config,
)
from adr.config.schema import Adaptation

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
    "read_network",
    "with_fixed_values",
    "write_fitted_config",
]
