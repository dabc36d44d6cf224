"""Reads a URDF file with its meshes, and lists what had to be assumed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from adr.core.errors import InputError
from adr.core.files import read_file
from adr.sim.model.robot import Robot
from adr.sim.model.urdf.inertias import complete_inertias
from adr.sim.model.urdf.meshes import Meshes
from adr.sim.model.urdf.parse import parse_urdf


@dataclass(frozen=True)
class Urdf:
    """A parsed URDF with the content of its files, so that it can travel to other machines."""

    robot: Robot
    assumptions: tuple[str, ...]
    content: bytes
    meshes: Mapping[str, bytes]
    """The mesh files, by the path at which a copy of the URDF will find each again."""


def read_urdf(path: Path) -> Urdf:
    content = read_file(path)
    meshes = Meshes(path.parent)
    assumptions: list[str] = []
    try:
        robot = complete_inertias(parse_urdf(content, meshes, assumptions), assumptions)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Urdf(robot, (*assumptions, *meshes.assumptions()), content, meshes.files)
