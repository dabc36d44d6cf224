"""The YAML config: read, checked in full against the robot, and resolved."""

from adr.config.load import Config as Config
from adr.config.load import Simulation as Simulation
from adr.config.load import load_config as load_config
from adr.config.load import parse_config as parse_config
from adr.config.load import read_network as read_network
from adr.config.parameters import with_fixed_values as with_fixed_values
from adr.config.save import NETWORK_FILE as NETWORK_FILE
from adr.config.save import companion_files as companion_files
from adr.config.save import config_document as config_document
from adr.config.save import document_at as document_at
from adr.config.save import dump_config as dump_config
from adr.config.save import write_fitted_config as write_fitted_config
from adr.config.schema import Adaptation as Adaptation
