"""`adr export`: the policy, the ranges and the calibrated twin, as files for others."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Json, RunDirectoryArgument, print_json
from adr.core.errors import InputError
from adr.export import Part

_INSTALL = 'pip install "adaptive-dr[onnx]"'


def export(
    path: RunDirectoryArgument,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="[default: DIR/export]")
    ] = None,
    only: Annotated[
        list[Part] | None, typer.Option(help="Write only this part. Repeatable.")
    ] = None,
    joints: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="The robot's joints, in the order of its driver."),
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="ID", help="Make the twin of this robot, not the fleet's.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a run's policy, its ranges and its calibrated twin."""
    from adr.export.files import export_run
    from adr.store import RunDirectory

    parts = only or list(Part)
    output = output or path / "export"
    if Part.onnx in parts and importlib.util.find_spec("onnx") is None:
        if only:
            raise InputError(f"ONNX needs a package: {_INSTALL}")
        _warn(f"policy.onnx is left out. It needs a package: {_INSTALL}")
        parts.remove(Part.onnx)
    if joints is not None and Part.npz not in parts and Part.onnx not in parts:
        raise InputError("--joints is for the policy, which --only leaves out.")
    if robot is not None and Part.twin not in parts:
        raise InputError("--robot is for the twin, which --only leaves out.")
    joint_order = None if joints is None else joints.replace(",", " ").split()
    files = export_run(RunDirectory(path), output, parts, joint_order, robot, _warn)
    if as_json:
        print_json({"output": str(output), "files": files})
    else:
        top_level = dict.fromkeys(name.split("/")[0] for name in files)
        print(f"Wrote to {output}: {', '.join(top_level)}.")


def _warn(message: str) -> None:
    print(message, file=sys.stderr)
