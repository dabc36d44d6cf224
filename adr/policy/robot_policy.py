"""A policy as a robot runs it: readings go in, and commands come out. Needs NumPy alone."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Images, unpack_arrays
from adr.core.errors import InputError
from adr.core.files import read_file, write_output
from adr.core.measurements import PathLike
from adr.policy.formulas import Formulas
from adr.policy.network import PolicyNetwork, read_layers
from adr.policy.onnx_network import OnnxNetwork
from adr.policy.runner import PolicyRunner

FORMAT_VERSION = 2  # It adds a user's ONNX network. The built-in one is still written in format 1.
JOINT_READINGS = ("position", "velocity")
ACTION_CONTROL = "action"  # A policy without formulas takes observations, and gives actions.


@dataclass(frozen=True)
class Manifest:
    """The description of how to use a network. `docs/reference/files.md` explains each field."""

    experiment: str
    task: str
    steps: int
    joints: list[str]
    units: list[str]
    control: str
    control_period: float
    kp: list[float]
    kd: list[float]
    inputs: dict[str, int]
    history: int
    observe: Formulas
    command: Formulas
    image: list[int] | None = None

    def for_joints(self, joints: Sequence[str] | None) -> "Manifest":
        """Return the manifest for a robot that lists its joints in this order."""
        joints = [joints] if isinstance(joints, str) else joints
        if joints is None or list(joints) == self.joints:
            return self
        if sorted(joints) != sorted(self.joints):
            raise InputError(
                f"the policy of {self.experiment} is for the joints {', '.join(self.joints)}, and "
                f"this robot has {', '.join(joints) or 'none'}. Use that robot's own run, or name "
                "its joints as the URDF does."
            )
        if self.control == ACTION_CONTROL:
            raise InputError(
                "this policy takes observations, which cannot be put in another order. "
                f"List the joints as {', '.join(self.joints)}."
            )
        old_indices = [self.joints.index(name) for name in joints]
        new_indices = [list(joints).index(name) for name in self.joints]
        command = self.command.with_columns(JOINT_READINGS, new_indices)
        return replace(
            self,
            joints=list(joints),
            units=[self.units[index] for index in old_indices],
            kp=[self.kp[index] for index in old_indices],
            kd=[self.kd[index] for index in old_indices],
            observe=self.observe.with_columns(JOINT_READINGS, new_indices),
            command=replace(command, results=[command.results[index] for index in old_indices]),
        )


class RobotPolicy:
    """A trained policy on one robot. It remembers the episode, so each robot needs its own.

    `inputs` has the size of each reading that `act` needs, and `image_shape` the height, width and
    RGB of the reading `image`, if any. `action` is the network's latest output.
    """

    def __init__(self, manifest: Manifest, network: PolicyNetwork | OnnxNetwork) -> None:
        self._manifest = manifest
        self._network = network
        self.joints, self.units = tuple(manifest.joints), tuple(manifest.units)
        self.control, self.control_period = manifest.control, manifest.control_period
        self.kp, self.kd = tuple(manifest.kp), tuple(manifest.kd)
        self.inputs: Mapping[str, int] = dict(manifest.inputs)
        self.image_shape = tuple(manifest.image) if manifest.image else None
        self.steps = manifest.steps  # How long it was trained
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far. Call it before each one."""
        self._runner = PolicyRunner(self._network.action_size, self._manifest.history)
        self._ticks = 0
        self.action: Array = np.zeros(self._network.action_size)

    def act(self, **readings: ArrayLike) -> Array:
        """Return a command for each joint, in SI units. Call it once every control period."""
        inputs = {name: _read_vector(name, size, readings) for name, size in self.inputs.items()}
        images = _read_image(self.image_shape, readings)[None] if self.image_shape else None
        inputs["time"] = np.array([self._ticks * self.control_period])
        observation = _check_finite(self._manifest.observe(inputs), "an observation")[None]
        self._runner.observe(observation)
        self.action = self._runner.act(self._network, images)[0].astype(float)
        self._ticks += 1
        return _check_finite(self._manifest.command(inputs | {"action": self.action}), "a command")

    def save(self, path: PathLike) -> None:
        """Write the file that `adr.load_policy` reads."""
        write_output(Path(path).expanduser(), pack_policy(self._manifest, self._network))


def load_policy(path: PathLike, *, joints: Sequence[str] | None = None) -> RobotPolicy:
    """Read the `policy.npz` of `adr export`.

    With `joints`, readings and commands are in that order, and a policy for others is refused.
    """
    return unpack_policy(read_file(Path(path).expanduser()), str(path), joints)


def pack_policy(manifest: Manifest, network: PolicyNetwork | OnnxNetwork) -> bytes:
    arrays: dict[str, Any]
    if isinstance(network, OnnxNetwork):
        version, model = 2, np.frombuffer(network.content, np.uint8)
        arrays = {"onnx": model, "columns": network.columns}
        arrays |= {"action_size": network.action_size, "action_limit": network.action_limit}
    else:
        version = 1
        arrays = {key: getattr(network, key) for key in ("feature_mean", "feature_std", "log_std")}
        for index, (weight, bias) in enumerate(network.layers):
            arrays |= {f"weight_{index}": weight, f"bias_{index}": bias}
        for index, (kernel, bias) in enumerate(network.filters):
            arrays |= {f"kernel_{index}": kernel, f"kernel_bias_{index}": bias}
    arrays["manifest"] = np.array(json.dumps({"format": version, **asdict(manifest)}))
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    return content.getvalue()


def unpack_policy(content: bytes, source: str, joints: Sequence[str] | None) -> RobotPolicy:
    try:
        arrays = unpack_arrays(content)
        fields = json.loads(arrays["manifest"].item())
        if (version := fields.pop("format")) <= FORMAT_VERSION:
            formulas = {name: Formulas(**fields[name]) for name in ("observe", "command")}
            manifest = Manifest(**fields | formulas)
            network = _read_network(arrays, manifest.history)
            _dry_run(manifest, network)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{source}: damaged, or no policy. adr export writes one.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source}: a policy in format {version} of a newer adr; this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade adr."
        )
    return RobotPolicy(manifest.for_joints(joints), network)


def _read_network(arrays: Mapping[str, Any], history: int) -> PolicyNetwork | OnnxNetwork:
    if "onnx" in arrays:
        size, limit = int(arrays["action_size"]), float(arrays["action_limit"])
        return OnnxNetwork(arrays["onnx"].tobytes(), arrays["columns"], size, history, limit)
    layers = read_layers(arrays, "weight_{}", "bias_{}")
    filters = read_layers(arrays, "kernel_{}", "kernel_bias_{}")
    mean, std = arrays["feature_mean"], arrays["feature_std"]
    return PolicyNetwork(mean, std, layers, arrays["log_std"], filters)


def _dry_run(manifest: Manifest, network: PolicyNetwork | OnnxNetwork) -> None:
    """Take one step, so that parts that do not fit fail here, and not while the robot moves."""
    inputs = {name: np.zeros(size) for name, size in (manifest.inputs | {"time": 1}).items()}
    runner = PolicyRunner(network.action_size, manifest.history)
    runner.observe(np.zeros_like(manifest.observe(inputs))[None])
    images = np.zeros((1, *manifest.image), np.uint8) if manifest.image else None
    manifest.command(inputs | {"action": runner.act(network, images)[0]})


def _read_image(shape: tuple[int, ...], readings: Mapping[str, ArrayLike]) -> Images:
    image = np.asarray(readings.get("image", ()))
    if image.shape != shape or image.dtype != np.uint8:
        given = f"{image.dtype} of the shape {image.shape}" if "image" in readings else "none"
        raise InputError(
            f"the policy needs the reading image, as uint8 of the shape {shape}: height, width and "
            f"RGB. It got {given}."
        )
    return image


def _read_vector(name: str, size: int, readings: Mapping[str, ArrayLike]) -> Array:
    if name not in readings:
        raise InputError(f"the policy needs the reading {name}, of size {size}.")
    numbers = np.ravel(readings[name])
    if len(numbers) != size or numbers.dtype.kind not in "fiu" or not np.isfinite(numbers).all():
        raise InputError(f"{name} needs finite numbers, {size} of them, not {numbers!s:.200}.")
    return numbers.astype(float)


def _check_finite(numbers: Array, noun: str) -> Array:
    if not np.isfinite(numbers).all():
        raise InputError(f"these readings give {noun} that is not finite.")
    return numbers
