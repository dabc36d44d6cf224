"""What robots send, and what becomes of it."""

import hashlib
import io
import json
import os
import time as clock
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Literal

from adr.core.errors import InputError, TooLargeError
from adr.core.files import read_file

DEFAULT_ROBOT = "default"
MAX_LOG_BYTES = 128 * 2**20
"""The size limit for the logs of one measurement together."""
_LONGEST_ID = 200
_LATEST_TIME = 1e11
_CHUNK_BYTES = 2**20

State = Literal["pending", "applied", "held", "retracted", "superseded"]
Review = Literal["accept", "retract"]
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
class Outcomes:
    """How the policy did in episodes on the real robot."""

    successes: int
    episodes: int
    policy_steps: int = 0
    """How far that policy had been trained; 0 for the latest one."""

    def __post_init__(self) -> None:
        if not (isinstance(self.policy_steps, Integral) and 0 <= self.policy_steps < 2**63):
            raise InputError(f"policy_steps is a count, not {self.policy_steps!r}.")
        whole = all(isinstance(each, Integral) for each in (self.successes, self.episodes))
        if not (whole and 0 <= self.successes <= self.episodes and 0 < self.episodes < 2**32):
            raise InputError(
                "outcomes are a count of episodes above 0, and how many of them succeeded, "
                f"not {self.successes!r} of {self.episodes!r}."
            )

    def digest(self) -> str:
        return _digest([int(self.successes), int(self.episodes)])

    def __str__(self) -> str:
        return f"{self.successes} of {self.episodes} real episodes succeeded"


@dataclass(frozen=True)
class LogFile:
    """A log file that has not been parsed. `name` is for messages, and never used as a path."""

    name: str
    source: bytes | Path
    """The bytes, or a run's copy of them, which is named by its SHA-256 and read when needed."""

    @cached_property
    def content(self) -> bytes:
        return read_file(self.source) if isinstance(self.source, Path) else self.source

    def size(self) -> int:
        return self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)

    def digest(self) -> str:
        if isinstance(self.source, Path):
            return self.source.name
        return hashlib.sha256(self.source).hexdigest()

    def chunks(self, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
        source = self.source
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            while chunk := file.read(size):
                yield chunk


IncomingFiles = Iterable[tuple[str, Iterable[bytes]]]
"""Log files as they arrive, to be read once: each file's name and its chunks."""


@dataclass(frozen=True)
class LogFiles:
    """Logs of one robot, to be fitted together."""

    files: tuple[LogFile, ...]
    columns: Mapping[str, str]
    """Headers mapped to channels, on top of the config's mapping."""

    @classmethod
    def read(
        cls, paths: PathLike | Iterable[PathLike], columns: Mapping[str, str] | None = None
    ) -> "LogFiles":
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = [file for path in several for file in _files_of(Path(path))]
        check_log_size(sum(file.stat().st_size for file in files if file.is_file()))
        names = map(printable, _distinct_names(files))
        return cls(tuple(map(LogFile, names, map(read_file, files))), columns or {})

    def digest(self) -> str:
        return _digest([sorted({file.digest() for file in self.files}), dict(self.columns)])

    def __str__(self) -> str:
        return ", ".join(file.name for file in self.files)


MeasurementData = Value | LogFiles | Outcomes


@dataclass(frozen=True)
class Origin:
    id: str
    """Made by the client. A second measurement with this id is the same one, sent again."""
    robot: str
    time: float
    """When it was taken, in seconds since the epoch."""


@dataclass(frozen=True)
class Measurement(Origin):
    data: MeasurementData


@dataclass(frozen=True)
class Receipt:
    """What became of a measurement: `pending` until fitted, then `applied` or `held`."""

    id: str
    state: State
    reason: str = ""
    """Why it is held or superseded."""
    duplicate: bool = False
    """Whether this submission repeated an earlier one, and so changed nothing."""


@dataclass(frozen=True)
class MeasurementSummary:
    """One line of the list of an experiment's measurements."""

    id: str
    robot: str
    time: float
    kind: str
    """`value`, `logs` or `outcomes`."""
    summary: str
    state: State
    reason: str


def make_measurement(
    data: MeasurementData, robot: str, id: str | None, time: float | None
) -> Measurement:
    """Make a measurement, filling in what the caller left out.

    The same logs are always the same measurement, so their id comes from their content. Equal
    values may well be separate readings, so each gets an id of its own.
    """
    if id is None:
        id = content_id(data, robot) if isinstance(data, LogFiles) else uuid.uuid4().hex
    return Measurement(**vars(origin(id, robot, time)), data=data)


def origin(id: str, robot: str, time: float | None) -> Origin:
    check_name("id", id)
    check_name("robot", robot)
    if time is not None and not abs(time) < _LATEST_TIME:
        raise InputError(f"a measurement's time must be in seconds since the epoch, not {time}.")
    return Origin(id, robot, clock.time() if time is None else time)


def check_name(field: str, text: str) -> None:
    if not (isinstance(text, str) and 0 < len(text) <= _LONGEST_ID and text.isprintable()):
        raise InputError(
            f"a measurement's {field} must have 1 to {_LONGEST_ID} printable characters."
        )


def content_id(data: MeasurementData, robot: str) -> str:
    return _digest([robot, data.digest()])[:16]


def check_log_size(size: int) -> None:
    if size > MAX_LOG_BYTES:
        raise TooLargeError(
            f"the logs of one measurement may take {MAX_LOG_BYTES // 2**20} MiB together, and "
            "these take more. Send them separately, or cut them to the parts with motion."
        )


def _distinct_names(files: list[Path]) -> list[str]:
    """Where files of one name lie in several folders, the folders are what tells them apart."""
    paths = [file.absolute() for file in files]
    if len({path.name for path in paths}) == len(set(paths)):
        return [path.name for path in paths]
    common = os.path.commonpath(paths)
    return [path.relative_to(common).as_posix() for path in paths]


def _files_of(path: Path) -> list[Path]:
    """A ROS 2 bag is a folder. Its other files say nothing that the recordings do not."""
    if not (path / "metadata.yaml").is_file():
        return [path]
    return sorted([*path.glob("*.db3"), *path.glob("*.mcap"), *path.glob("*.zstd")]) or [path]


def printable(name: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in name)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
