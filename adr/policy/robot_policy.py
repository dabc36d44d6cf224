"""A policy as a robot runs it: readings go in, and commands come out. Needs NumPy alone."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Images, unpack_arrays
from adr.core.errors import InputError
from adr.core.files import read_file, write_output
from adr.core.measurements import PathLike
from adr.policy.formulas import Formulas
from adr.policy.network import Layers, PolicyNetwork
from adr.policy.runner import PolicyRunner

FORMAT_VERSION = 1
BY_JOINT = ("position", "velocity")
BARE = "action"
"""The `control` of a policy without its task's formulas: it takes observations, gives actions."""


@dataclass(frozen=True)
class Manifest:
    """All that it takes to use the network. `docs/reference/files.md` describes each field."""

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
        """Return the same for a robot that lists its joints in this order."""
        joints = [joints] if isinstance(joints, str) else joints
        if joints is None or list(joints) == self.joints:
            return self
        if sorted(joints) != sorted(self.joints):
            raise InputError(
                f"the policy of {self.experiment} is for the joints {', '.join(self.joints)}, and "
                f"this robot has {', '.join(joints) or 'none'}. Use that robot's own run, or name "
                "its joints as the URDF does."
            )
        if self.control == BARE:
            raise InputError(
                "this policy takes observations, which cannot be put in another order. "
                f"List the joints as {', '.join(self.joints)}."
            )
        sources = [self.joints.index(name) for name in joints]
        places = [list(joints).index(name) for name in self.joints]
        command = self.command.reading(BY_JOINT, places)
        return replace(
            self,
            joints=list(joints),
            units=[self.units[each] for each in sources],
            kp=[self.kp[each] for each in sources],
            kd=[self.kd[each] for each in sources],
            observe=self.observe.reading(BY_JOINT, places),
            command=replace(command, results=[command.results[each] for each in sources]),
        )


class RobotPolicy:
    """It remembers the episode so far, so each robot needs its own."""

    def __init__(self, manifest: Manifest, network: PolicyNetwork) -> None:
        self._manifest, self._network = manifest, network
        self.joints, self.units = tuple(manifest.joints), tuple(manifest.units)
        self.control, self.control_period = manifest.control, manifest.control_period
        self.kp, self.kd = tuple(manifest.kp), tuple(manifest.kd)
        self.inputs: Mapping[str, int] = dict(manifest.inputs)
        """The readings that `act` needs, each with how many numbers it has."""
        self.image_shape = tuple(manifest.image) if manifest.image else None
        """Of the reading `image`, if it needs one: height, width and RGB."""
        self.steps = manifest.steps
        """Of training."""
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far. Call it before each one."""
        self._runner = PolicyRunner(len(self._network.log_std), self._manifest.history)
        self._ticks = 0
        self.action: Array = np.zeros(len(self._network.log_std))
        """The network's latest output, from −1 to 1."""

    def act(self, **readings: ArrayLike) -> Array:
        """Return a command for each joint, in SI units. Call it once every control period."""
        inputs = {name: _reading(name, size, readings) for name, size in self.inputs.items()}
        images = _frame(self.image_shape, readings)[None] if self.image_shape else None
        inputs["time"] = np.array([self._ticks * self.control_period])
        observation = _finite(self._manifest.observe(inputs), "an observation")[None]
        self._runner.observe(observation)
        self.action = self._runner.act(self._network, images)[0].astype(float)
        self._ticks += 1
        return _finite(self._manifest.command(inputs | {"action": self.action}), "a command")

    def save(self, path: PathLike) -> None:
        """Write the file that `adr.load_policy` reads."""
        write_output(Path(path).expanduser(), pack_policy(self._manifest, self._network))


def load_policy(path: PathLike, *, joints: Sequence[str] | None = None) -> RobotPolicy:
    """Read the `policy.npz` of `adr export`.

    With `joints`, readings and commands are in that order, and a policy for others is refused.
    """
    return unpack_policy(read_file(Path(path).expanduser()), str(path), joints)


def pack_policy(manifest: Manifest, network: PolicyNetwork) -> bytes:
    arrays = {
        "manifest": np.array(json.dumps({"format": FORMAT_VERSION, **asdict(manifest)})),
        "feature_mean": network.feature_mean,
        "feature_std": network.feature_std,
        "log_std": network.log_std,
    }
    for index, (weight, bias) in enumerate(network.layers):
        arrays |= {f"weight_{index}": weight, f"bias_{index}": bias}
    for index, (kernel, bias) in enumerate(network.filters):
        arrays |= {f"kernel_{index}": kernel, f"kernel_bias_{index}": bias}
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    return content.getvalue()


def unpack_policy(content: bytes, source: str, joints: Sequence[str] | None) -> RobotPolicy:
    try:
        arrays = unpack_arrays(content)
        fields = json.loads(arrays["manifest"].item())
        if (version := fields.pop("format")) <= FORMAT_VERSION:
            formulas = {name: Formulas(**fields[name]) for name in ("observe", "command")}
            manifest, network = Manifest(**fields | formulas), _network(arrays)
            _rehearse(manifest, network)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{source}: damaged, or no policy. adr export writes one.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source}: a policy in format {version} of a newer adr; this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade adr."
        )
    return RobotPolicy(manifest.for_joints(joints), network)


def _network(arrays: Mapping[str, Array]) -> PolicyNetwork:
    def layers(weight: str, bias: str) -> Layers:
        depth = sum(name.rpartition("_")[0] == weight for name in arrays)
        return tuple((arrays[f"{weight}_{n}"], arrays[f"{bias}_{n}"]) for n in range(depth))

    return PolicyNetwork(
        arrays["feature_mean"],
        arrays["feature_std"],
        layers("weight", "bias"),
        arrays["log_std"],
        layers("kernel", "kernel_bias"),
    )


def _rehearse(manifest: Manifest, network: PolicyNetwork) -> None:
    """Parts that do not fit together fail here, and not while the robot moves."""
    inputs = {name: np.zeros(size) for name, size in (manifest.inputs | {"time": 1}).items()}
    runner = PolicyRunner(len(network.log_std), manifest.history)
    runner.observe(np.zeros_like(manifest.observe(inputs))[None])
    images = np.zeros((1, *manifest.image), np.uint8) if manifest.image else None
    manifest.command(inputs | {"action": runner.act(network, images)[0]})


def _frame(shape: tuple[int, ...], readings: Mapping[str, ArrayLike]) -> Images:
    frame = np.asarray(readings.get("image", ()))
    if frame.shape != shape or frame.dtype != np.uint8:
        given = f"{frame.dtype} of the shape {frame.shape}" if "image" in readings else "none"
        raise InputError(
            f"the policy needs the reading image, as uint8 of the shape {shape}: height, width and "
            f"RGB. It got {given}."
        )
    return frame


def _reading(name: str, size: int, readings: Mapping[str, ArrayLike]) -> Array:
    if name not in readings:
        raise InputError(f"the policy needs the reading {name}, of size {size}.")
    numbers = np.ravel(readings[name])
    if len(numbers) != size or numbers.dtype.kind not in "fiu" or not np.isfinite(numbers).all():
        raise InputError(f"{name} needs finite numbers, {size} of them, not {numbers!s:.200}.")
    return numbers.astype(float)


def _finite(numbers: Array, noun: str) -> Array:
    if not np.isfinite(numbers).all():
        raise InputError(f"these readings give {noun} that is not finite.")
    return numbers
