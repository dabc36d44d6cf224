"""Writes a resolved config back as YAML that `load_config` reads to the same effect."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from adr.config.config import Config
from adr.errors import InputError
from adr.files import write_atomically
from adr.parameters import Parameter


def config_document(config: Config, urdf: str | None) -> dict[str, Any]:
    """Return the config with every default spelled out. `urdf` is the path to write for it."""
    document: dict[str, Any] = {"name": config.name, "seed": config.seed}
    parameters = {parameter.name: _section(parameter) for parameter in config.space.parameters}
    if config.task_name is not None:
        document["task"] = config.task_name
    if config.simulation is not None:
        robot = {"control": "torque", "control_period": config.simulation.control_period}
        document["robot"] = {"urdf": urdf, **robot} if urdf else robot
        for name, value in config.simulation.model.fixed.items():
            parameters[name] = {"nominal": value}
    document["parameters"] = parameters
    document["adaptation"] = config.adaptation.model_dump()
    if config.columns:
        document["columns"] = dict(config.columns)
    return document


def dump_config(document: dict[str, Any]) -> str:
    return yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def write_fitted_config(config: Config, fitted: Mapping[str, float], path: Path) -> None:
    """Write the config with these values as nominal. Their ranges start anew, around them."""
    urdf = config.require_simulation("a fit").urdf_path
    document = config_document(config, _path_from(path.resolve().parent, urdf) if urdf else None)
    for name, value in fitted.items():
        section = document["parameters"][name]
        low, high = section["limits"]
        section["nominal"] = min(max(float(f"{value:.6g}"), low), high)
        section.pop("range", None)
    try:
        write_atomically(path, dump_config(document).encode())
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def _path_from(folder: Path, file: Path) -> str:
    """Relative if the file is in the folder, so that the two can move together."""
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _section(parameter: Parameter) -> dict[str, Any]:
    section: dict[str, Any] = {"limits": list(parameter.limits), "nominal": parameter.nominal}
    if parameter.start is not None:
        section["range"] = list(parameter.start)
    if parameter.scale != "linear":
        section["scale"] = parameter.scale
    if parameter.targets not in ((), (parameter.name,)):
        section["shared"] = True
    return section
