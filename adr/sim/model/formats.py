"""Reads a model file of either format."""

import re
from pathlib import Path

from adr.core.errors import InputError, error_prefix
from adr.core.files import decode_text, read_file
from adr.sim.model.model_file import MAX_MEBIBYTES, ModelFile, ModelFormat
from adr.sim.model.urdf.reader import read_urdf

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_FORMATS: dict[str, ModelFormat] = {"robot": "urdf", "mujoco": "mjcf"}  # By the root's tag


def read_model(path: Path, expected: ModelFormat | None = None) -> ModelFile:
    """Read a file as what its root element says it is, which must be the `expected` format."""
    content = read_file(path, MAX_MEBIBYTES)
    root = re.search(r"<(\w+)", _COMMENT.sub("", decode_text(content)))
    found = _FORMATS.get(root[1] if root else "", expected)
    with error_prefix(str(path)):
        if expected not in (None, found):
            raise InputError(f"this is {str(found).upper()}. Name it under robot.{found}.")
        if found == "mjcf":
            from adr.sim.model.mjcf.reader import read_mjcf  # Late, since it loads MuJoCo.

            return read_mjcf(content, path.parent)
        return read_urdf(content, path.parent)
