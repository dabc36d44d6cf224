"""What robots send, what it says about the parameters, and the estimate that follows."""

import hashlib
import json
import os
import time as clock
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from adr.arrays import Array, Mask
from adr.errors import InputError
from adr.files import read_file
from adr.parameters import Space

Z_95 = 1.959964
DEFAULT_ROBOT = "default"
MOST_LOG_BYTES = 128 * 2**20
"""The size limit for the logs of one measurement together."""
_LONGEST_ID = 200

State = Literal["pending", "applied", "held"]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Value:
    """A parameter measured directly, such as a weighed link."""

    name: str
    value: float
    stderr: float

    def digest(self) -> str:
        return _digest([self.name, self.value, self.stderr])

    def __str__(self) -> str:
        return f"{self.name} = {self.value:g} ± {self.stderr:g}"


@dataclass(frozen=True)
class LogFile:
    """A log as it was saved. `name` appears in messages and is never used as a path."""

    name: str
    content: bytes

    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Logs:
    """Logs of one robot's motion, to be fitted together."""

    files: tuple[LogFile, ...]
    columns: Mapping[str, str]
    """Headers mapped to channels, on top of the config's mapping."""

    @classmethod
    def read(
        cls, paths: PathLike | Iterable[PathLike], columns: Mapping[str, str] | None = None
    ) -> "Logs":
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = [Path(path) for path in several]
        check_log_size(sum(file.stat().st_size for file in files if file.is_file()))
        return cls(
            tuple(LogFile(_printable(file.name), read_file(file)) for file in files), columns or {}
        )

    def digest(self) -> str:
        return _digest([sorted({file.digest() for file in self.files}), dict(self.columns)])

    def __str__(self) -> str:
        return ", ".join(file.name for file in self.files)


@dataclass(frozen=True)
class Measurement:
    id: str
    """Made by the client. A second measurement with this id is the same one, sent again."""
    robot: str
    time: float
    """When it was taken, in seconds since the epoch."""
    data: Value | Logs


@dataclass(frozen=True)
class Receipt:
    """What became of a measurement: `pending` until fitted, then `applied` or `held`."""

    id: str
    state: State
    reason: str = ""
    """Why it is held."""
    duplicate: bool = False
    """Whether this submission repeated an earlier one, and so changed nothing."""


@dataclass(frozen=True)
class Evidence:
    """What one measurement says about some parameters: a Gaussian likelihood, in SI units.

    It holds the precision (the inverse covariance), which is simply zero along combinations of
    parameters that the measurement cannot determine.
    """

    names: list[str]
    mean: list[float]
    precision: list[list[float]]


@dataclass(frozen=True)
class Estimate:
    """What the hardware's value of one parameter is believed to be."""

    value: float
    low: float
    high: float
    """`low` to `high` is a 95% interval for the mean over robots."""
    spread: float
    """The standard deviation between robots; 0 until two of them differ."""
    identified: bool
    """Whether the data determines the value. If not, the estimate moves no range."""


@dataclass(frozen=True)
class Belief:
    """The estimate of all parameters together, in SI units and the order of their space."""

    mean: Array
    covariance: Array
    """Of the mean."""
    spread: Array
    measured: Mask
    identified: Mask

    @property
    def robot_covariance(self) -> Array:
        """Of any one robot's values: the doubt about the mean, and the spread around it."""
        return self.covariance + np.diag(self.spread**2)

    def estimates(self, space: Space) -> dict[str, Estimate | None]:
        reach = Z_95 * np.sqrt(np.diag(self.covariance))
        low = np.maximum(self.mean - reach, space.lower)
        high = np.minimum(self.mean + reach, space.upper)
        columns = (self.mean, low, high, self.spread, self.identified)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return {
            name: Estimate(*row) if measured else None
            for name, measured, row in zip(space.names, self.measured, rows, strict=True)
        }


def measure(data: Value | Logs, robot: str, id: str | None, time: float | None) -> Measurement:
    """Make a measurement, filling in what the caller left out.

    The same logs are always the same measurement, so their id comes from their content. Equal
    values may well be separate readings, so each gets an id of its own.
    """
    if id is None:
        id = content_id(data, robot) if isinstance(data, Logs) else uuid.uuid4().hex
    for field, text in (("id", id), ("robot", robot)):
        if not (isinstance(text, str) and 0 < len(text) <= _LONGEST_ID and text.isprintable()):
            raise InputError(
                f"a measurement's {field} must have 1 to {_LONGEST_ID} printable characters."
            )
    return Measurement(id, robot, clock.time() if time is None else time, data)


def content_id(data: Value | Logs, robot: str) -> str:
    return _digest([robot, data.digest()])[:16]


def check_log_size(size: int) -> None:
    if size > MOST_LOG_BYTES:
        raise InputError(
            f"the logs of one measurement may take {MOST_LOG_BYTES // 2**20} MiB together, and "
            "these take more. Send them separately, or cut them to the parts with motion."
        )


def _printable(name: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in name)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
