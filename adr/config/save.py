"""Writes a resolved config back as YAML that `load_config` reads to the same effect."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from adr.config.load import Config
from adr.core.files import read_file, write_output
from adr.core.parameters import Parameter
from adr.core.plugins import files_of
from adr.sim.model.rig import default_engine
from adr.tasks.locomotion import Locomotion

NETWORK_FILE = "actuator.npz"
"""The file name of a learned actuator, beside a saved config."""


def config_document(config: Config, model_path: str | None) -> dict[str, Any]:
    """Return the config with its defaults spelled out, and this path for its model file."""
    document: dict[str, Any] = {"name": config.name, "seed": config.seed}
    parameters = {parameter.name: _section(parameter) for parameter in config.space.parameters}
    if config.task_name is not None:
        document["task"] = config.task_name
    if config.simulation is not None:
        rig = config.simulation.model.rig
        robot = {
            config.simulation.file.format: model_path,
            "engine": None if rig.engine == default_engine(rig.robot) else rig.engine,
            "base": "floating" if rig.robot.floating else "fixed",
            "ground": rig.ground,
            "control": rig.control,
            "control_period": rig.control_period if rig.is_period_stated else None,
            "physics_step": rig.physics_step,
            "actuator": config.simulation.actuator_name,
            "passive": list(rig.passive),
            "locked": dict(rig.robot.locked) or None,
            "gravity_compensation": rig.gravity_compensation or None,
            "network": NETWORK_FILE if rig.network else None,
        }
        document["robot"] = {key: value for key, value in robot.items() if value is not None}
        for name, value in config.simulation.model.fixed.items():
            parameters[name] = {"nominal": value}
    if isinstance(config.task, Locomotion):
        document["locomotion"] = asdict(config.task.settings)
    if config.policy is not None:  # The file stays where its trainer writes it.
        section = config.policy.section.model_dump(exclude_defaults=True)
        document["policy"] = section | {"onnx": str(config.policy.path)}
    document["parameters"] = parameters
    document["adaptation"] = config.adaptation.model_dump()
    if config.columns:
        document["columns"] = dict(config.columns)
    if config.tracking_uri:
        document["tracking_uri"] = config.tracking_uri
    return document


def companion_files(config: Config) -> dict[str, bytes]:
    """Return the files that a copy of the config needs beside it, but for the model's."""
    files = {name: read_file(file) for name, file in files_of(config.local_modules).items()}
    if config.simulation and (network := config.simulation.model.rig.network):
        files[NETWORK_FILE] = network.pack()
    return files


def dump_config(document: dict[str, Any]) -> str:
    return yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def document_at(config: Config, path: Path) -> dict[str, Any]:
    """Return the document for a file at `path`, from where it must find the robot's files."""
    model_path = config.simulation.path if config.simulation else None
    document = config_document(config, path_in_config(model_path, path) if model_path else None)
    if config.simulation and config.simulation.network_path:
        document["robot"]["network"] = path_in_config(config.simulation.network_path, path)
    return document


def write_fitted_config(config: Config, fitted: Mapping[str, float], path: Path) -> None:
    """Write the config with these values as nominal. Their ranges start anew, around them."""
    document = document_at(config, path)
    for name, value in fitted.items():
        set_nominal(document, name, value)
    write_output(path, dump_config(document).encode())


def set_nominal(document: dict[str, Any], name: str, value: float) -> None:
    """Set a parameter's nominal value within its limits, and drop its range and prior."""
    section = document["parameters"][name]
    low, high = section["limits"]
    section["nominal"] = min(max(float(f"{value:.6g}"), low), high)
    section.pop("range", None)
    # A prior is centered on the nominal value, and must not come to confirm the fit.
    section.pop("prior", None)


def path_in_config(file: Path, config_path: Path) -> str:
    """Return how a config names a file: relatively if in its folder, so both can move together."""
    folder = config_path.resolve().parent
    file = file.resolve()
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _section(parameter: Parameter) -> dict[str, Any]:
    section: dict[str, Any] = {"limits": list(parameter.limits), "nominal": parameter.nominal}
    if parameter.start is not None:
        section["range"] = list(parameter.start)
    if parameter.prior is not None:
        section["prior"] = parameter.prior
    if parameter.scale != "linear":
        section["scale"] = parameter.scale
    if parameter.targets not in ((), (parameter.name,)):
        section["shared"] = True
    if parameter.relative:
        section["relative"] = True
    return section
