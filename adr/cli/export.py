"""`adr export`: the policy, the ranges and the calibrated twin, as files for others."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Json, print_json
from adr.core.errors import InputError
from adr.export import Part

_INSTALL = 'pip install "adaptive-dr[onnx]"'


def export(
    path: Annotated[
        Path,
        typer.Argument(metavar="DIR|CONFIG", help="A run directory, or a config for its twin."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="[default: DIR/export, or export]"),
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
    """Write a run's policy, its ranges and its calibrated twin, or a config's twin."""
    from adr.config import load_config
    from adr.core.files import is_writable
    from adr.export.files import export_config
    from adr.tasks.registry import BUILT_INS

    if path.is_dir() or not (
        path.exists() or path.suffix in (".yaml", ".yml") or str(path) in BUILT_INS
    ):
        is_read_only = path.is_dir() and not is_writable(path)
        output = output or (Path() if is_read_only else path) / "export"
        files = _export_run(path, output, only, joints, robot)
    elif set(only or ()) - {Part.twin} or joints or robot:
        raise InputError(f"{path}: a config has only a twin to export. For more, name a run.")
    else:
        output = output or Path("export")
        files = export_config(load_config(path), output)
    if as_json:
        print_json({"output": str(output), "files": files})
    else:
        top_level = sorted({name.split("/")[0] for name in files})
        print(f"Wrote to {output}: {', '.join(top_level)}.")


def _export_run(
    path: Path, output: Path, only: list[Part] | None, joints: str | None, robot: str | None
) -> list[str]:
    from adr.export.files import export_run
    from adr.store import RunDirectory

    parts = only or list(Part)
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
    return export_run(RunDirectory(path), output, parts, joint_order, robot, _warn)


def _warn(message: str) -> None:
    print(message, file=sys.stderr)
