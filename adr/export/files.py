"""Writes a run's export: the policy, the ranges as a plain document, and the twin."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from adr.config import Config, dump_config
from adr.core.errors import InputError
from adr.core.files import read_file, write_output
from adr.core.status import Status
from adr.estimation.ledger import Ledger
from adr.export import Part
from adr.export.snippets import SNIPPETS, snippet_files
from adr.export.twin import twin_files
from adr.policy.network import PolicyNetwork
from adr.policy.robot_policy import pack_policy
from adr.rl.packaging import package_latest
from adr.store import RunDirectory


def export_run(
    run: RunDirectory,
    output: Path,
    parts: Collection[Part],
    joints: Sequence[str] | None,
    robot: str | None,
    warn: Callable[[str], None],
) -> list[str]:
    """Write these parts to the folder `output`, and return the files' names.

    All files are made before any is written, so that a refusal leaves no half of an export.
    """
    status = run.read_status()
    config = run.config_with_actuator()
    files = {}
    if Part.npz in parts or Part.onnx in parts:
        try:
            policy = package_latest(config, run.trained_checkpoint)
        except InputError as error:
            raise InputError(f"{error} Or export --only ranges.") from None
        manifest = policy.manifest.for_joints(joints)
        if policy.tracing_error:
            warn(
                "The task's observe() and command() are not part of the policy, so run them on "
                f"the robot yourself: {policy.tracing_error}."
            )
        if Part.npz in parts:
            files["policy.npz"] = pack_policy(manifest, policy.network)
        # A user's own policy is an ONNX file already.
        if Part.onnx in parts and isinstance(policy.network, PolicyNetwork):
            from adr.export.onnx import onnx_model  # The package onnx is optional.

            files["policy.onnx"] = onnx_model(manifest, policy.network)
    if Part.ranges in parts:
        document = _ranges_document(config, status)
        files["ranges.yaml"] = dump_config(document).encode()
        files["ranges.json"] = f"{json.dumps(document, indent=2)}\n".encode()
        files |= snippet_files(config, status)
    if Part.twin in parts:
        estimate = Ledger(config.space, run.measurements(robot)).estimate
        if not estimate.constrained.any():
            warn("No measurement determines a parameter, so the twin is nominal.")
        files |= twin_files(config, estimate)
    _write({output / name: content for name, content in files.items()}, output)
    return list(files)


def export_config(config: Config, output: Path) -> list[str]:
    """Write the twin of a config at its nominal values, and return the files' names."""
    files = twin_files(config, Ledger(config.space, []).estimate)
    inputs = [Path(config.source), config.require_simulation("a twin").path]
    for path in (path for path in inputs if path and path.exists()):
        if any((output / name).resolve() == path.resolve() for name in files):
            raise InputError(f"{path}: the twin would replace it. Export to another folder.")
    _write({output / name: content for name, content in files.items()}, output)
    return list(files)


def _ranges_document(config: Config, status: Status) -> dict[str, Any]:
    defined = {parameter.name: parameter for parameter in config.space.parameters}
    return {
        "experiment": status.experiment,
        "version": status.version,
        "success": _rate(status.success_rate, status.success_low, status.success_high),
        "limits_success": _rate(
            status.limits_success_rate, status.limits_success_low, status.limits_success_high
        ),
        "parameters": {
            name: {
                "low": parameter.low,
                "high": parameter.high,
                "center": parameter.center,
                "scale": parameter.scale,
                "limits": list(parameter.limits),
                "applies_to": list(defined[name].targets or [name]),
                "factor_of": dict(defined[name].model_values) or None,
                "estimate": parameter.estimate and asdict(parameter.estimate),
            }
            for name, parameter in status.parameters.items()
        },
        "fixed": dict(config.simulation.model.fixed) if config.simulation else {},
        "combinations": [asdict(combination) for combination in status.combinations],
    }


def _rate(rate: float | None, low: float | None, high: float | None) -> dict[str, Any] | None:
    # A status in format 1 has no interval, and its rate is not that of uniform draws.
    return None if low is None else {"rate": rate, "low": low, "high": high}


def _write(files: dict[Path, bytes], output: Path) -> None:
    # The twin has the run's copies of the user's modules, and the originals may have been edited.
    for path, content in files.items():
        if (
            path.suffix == ".py"
            and path.name not in SNIPPETS
            and path.is_file()
            and read_file(path) != content
        ):
            raise InputError(
                f"{path}: the twin would replace it with the run's copy, which differs. "
                "Export to another folder."
            )
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{output}: cannot hold an export: {error.strerror}.") from None
        write_output(path, content)
