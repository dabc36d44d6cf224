"""`adr export`: the policy, the ranges and the calibrated twin, as files for others."""

import enum
import importlib.util
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adr.cli.options import Json, RunDirectoryArgument, print_json
from adr.core.errors import InputError
from adr.core.files import read_file, write_output

if TYPE_CHECKING:
    from adr.store import RunDirectory

_INSTALL = 'pip install "adaptive-dr[onnx]"'


class Part(enum.StrEnum):
    npz = "npz"
    onnx = "onnx"
    ranges = "ranges"
    twin = "twin"


def export(
    path: RunDirectoryArgument,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="[default: DIR/export]"),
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
    from adr.store import RunDirectory

    parts, output = only or list(Part), output or path / "export"
    if Part.onnx in parts and importlib.util.find_spec("onnx") is None:
        if only:
            raise InputError(f"ONNX needs a package: {_INSTALL}")
        print(f"policy.onnx is left out. It needs a package: {_INSTALL}", file=sys.stderr)
        parts.remove(Part.onnx)
    if joints is not None and not {Part.npz, Part.onnx} & {*parts}:
        raise InputError("--joints is for the policy, which --only leaves out.")
    if robot is not None and Part.twin not in parts:
        raise InputError("--robot is for the twin, which --only leaves out.")
    order = None if joints is None else joints.replace(",", " ").split()
    files = _files(RunDirectory(path), parts, order, robot)
    _spare_sources(output, files)
    for name, content in files.items():
        try:
            (output / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{output}: cannot hold an export: {error.strerror}.") from None
        write_output(output / name, content)
    if as_json:
        print_json({"output": str(output), "files": list(files)})
    else:
        print(f"Wrote to {output}: {', '.join(dict.fromkeys(n.split('/')[0] for n in files))}.")


def _spare_sources(output: Path, files: Mapping[str, bytes]) -> None:
    """The twin has the run's copies of the user's modules, and the originals may have moved on."""
    for name, content in files.items():
        if (
            (file := output / name).suffix == ".py"
            and file.is_file()
            and read_file(file) != content
        ):
            raise InputError(
                f"{file}: the twin would replace it with the run's copy, which differs. "
                "Export to another folder."
            )


def _files(
    directory: "RunDirectory", parts: Sequence[Part], joints: list[str] | None, robot: str | None
) -> dict[str, bytes]:
    """All is made before anything is written, so that a refusal leaves no half of an export."""
    from adr.config import dump_config
    from adr.estimation.ledger import Ledger
    from adr.export.ranges import ranges_document
    from adr.export.twin import twin_files
    from adr.policy.robot_policy import pack_policy
    from adr.rl.packaging import package_policy

    status, config, files = directory.read_status(), directory.config_with_actuator(), {}
    if Part.npz in parts or Part.onnx in parts:
        try:
            policy = package_policy(directory.trained_checkpoint(), config)
        except InputError as error:
            raise InputError(f"{error} Or export --only ranges.") from None
        manifest = policy.manifest.for_joints(joints)
        if policy.why_bare:
            print(
                f"The task's observe() and command() are not part of the policy, so run them on "
                f"the robot yourself: {policy.why_bare}.",
                file=sys.stderr,
            )
        if Part.npz in parts:
            files["policy.npz"] = pack_policy(manifest, policy.network)
        if Part.onnx in parts:
            from adr.export.onnx import onnx_model

            files["policy.onnx"] = onnx_model(manifest, policy.network)
    if Part.ranges in parts:
        document = ranges_document(config, status)
        files["ranges.yaml"] = dump_config(document).encode()
        files["ranges.json"] = f"{json.dumps(document, indent=2)}\n".encode()
    if Part.twin in parts:
        belief = Ledger(config.space, directory.measurements(robot)).belief
        if not belief.located.any():
            print("No measurement determines a parameter, so the twin is nominal.", file=sys.stderr)
        files |= twin_files(config, belief)
    return files
