"""A robot's model file, URDF or MJCF, with all that it takes to copy it elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from adr.core.errors import InputError
from adr.core.files import read_file
from adr.sim.model.robot import Robot

ModelFormat = Literal["urdf", "mjcf"]
SUFFIXES: dict[ModelFormat, str] = {"urdf": ".urdf", "mjcf": ".xml"}
MAX_MEBIBYTES = 4
_MAX_LINKS = 256


@dataclass(frozen=True)
class ModelFile:
    """A model that has been read. Its other files go by the paths at which a copy finds them."""

    format: ModelFormat
    robot: Robot
    assumptions: tuple[str, ...]
    content: bytes  # An MJCF's has its includes within it.
    meshes: Mapping[str, bytes]  # Those that the physics needs, which travel to other machines
    visual_files: Mapping[str, Path]  # These can be large, and are read only to be copied.

    def asset_files(self) -> dict[str, bytes]:
        visuals = {name: read_file(path) for name, path in self.visual_files.items()}
        return visuals | dict(self.meshes)


def check_link_count(count: int) -> None:
    if count > _MAX_LINKS:
        raise InputError(
            f"a robot may have {_MAX_LINKS} links, and this has {count:,}. "
            "Merge the parts that are fixed to each other."
        )
