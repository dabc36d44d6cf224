"""The measurements that real robots send (values, logs and outcomes), and their receipts."""

import hashlib
import io
import json
import math
import os
import time as clock
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, TypeVar

from adr.core.errors import InputError, TooLargeError
from adr.core.files import read_file

DEFAULT_ROBOT = "default"
MAX_VALUES_PER_CALL = 5000
MAX_LOG_BYTES = 128 * 2**20  # for the logs of one measurement together
SERVO_TERMS = {"target_velocity": 0.0, "feedforward": 0.0, "kp": math.nan, "kd": math.nan}
"""What a servo's command may have beside its target, and what stands for each in a log without."""
_LEROBOT_METADATA = "meta/info.json"
_MAX_NAME = 200  # characters
_MAX_TIME = 1e11  # seconds since the epoch

State = Literal["pending", "applied", "held", "retracted", "superseded", "refused"]
Review = Literal["accept", "retract"]
PathLike = str | os.PathLike[str]
Item = TypeVar("Item")
Checked = TypeVar("Checked")
IncomingFiles = Iterable[tuple[str, Iterable[bytes]]]  # names and chunks, to be read once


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
    """A count of the policy's episodes on the real robot, and of their successes."""

    successes: int
    episodes: int
    policy_steps: int = 0  # how far that policy had been trained; 0 for the latest one

    def __post_init__(self) -> None:
        if not (isinstance(self.policy_steps, Integral) and 0 <= self.policy_steps < 2**63):
            raise InputError(f"policy_steps is a count, not {self.policy_steps!r}.")
        whole = isinstance(self.successes, Integral) and isinstance(self.episodes, Integral)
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
    source: bytes | Path  # a path is a run's copy, named by its SHA-256 and read when needed

    @cached_property
    def content(self) -> bytes:
        return read_file(self.source) if isinstance(self.source, Path) else self.source

    def size(self) -> int:
        return self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)

    def digest(self) -> str:
        if isinstance(self.source, Path):
            return self.source.name
        return hashlib.sha256(self.source).hexdigest()

    def chunks(self, size: int = 2**20) -> Iterator[bytes]:
        source = self.source
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            while chunk := file.read(size):
                yield chunk


@dataclass(frozen=True)
class LogFiles:
    """Logs of one robot, to be fitted together."""

    files: tuple[LogFile, ...]
    columns: Mapping[str, str]  # headers mapped to channels, on top of the config's mapping

    @classmethod
    def read(
        cls, paths: PathLike | Iterable[PathLike], columns: Mapping[str, str] | None = None
    ) -> "LogFiles":
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = [file for path in paths for file in _expand(Path(path))]
        files = list(dict.fromkeys(files))
        check_log_size(sum(file.stat().st_size for file in files if file.is_file()))
        names = map(printable, _distinct_names(files))
        return cls(tuple(map(LogFile, names, map(read_file, files))), columns or {})

    def digest(self) -> str:
        return _digest([sorted({file.digest() for file in self.files}), dict(self.columns)])

    def __str__(self) -> str:
        return ", ".join(file.name for file in self.files)


Payload = Value | LogFiles | Outcomes


@dataclass(frozen=True)
class Origin:
    """The identity of a measurement: its id, its robot, and when it was taken."""

    id: str  # made by the client; a second measurement with this id is the same one, sent again
    robot: str
    time: float  # seconds since the epoch


@dataclass(frozen=True)
class Measurement(Origin):
    """A value, logs or outcomes, with their origin."""

    data: Payload


@dataclass(frozen=True)
class Receipt:
    """The state of a measurement: `pending` until fitted, then `applied` or `held`."""

    id: str
    state: State
    reason: str = ""  # why it is held or superseded
    duplicate: bool = False  # this submission repeated an earlier one, and so changed nothing
    notes: list[str] = field(default_factory=list)  # what was left out of its logs, or repaired


@dataclass(frozen=True)
class MeasurementSummary:
    """One line of the list of an experiment's measurements."""

    id: str
    robot: str
    time: float
    kind: str  # value, logs or outcomes
    summary: str
    state: State
    reason: str


def make_origin(id: str, robot: str, time: float | None) -> Origin:
    """Validate what a client gave. The time defaults to now."""
    check_name("id", id)
    check_name("robot", robot)
    if time is not None and not abs(time) < _MAX_TIME:
        raise InputError(f"a measurement's time must be in seconds since the epoch, not {time}.")
    return Origin(id, robot, clock.time() if time is None else time)


def check_name(key: str, text: str) -> None:
    if not (isinstance(text, str) and 0 < len(text) <= _MAX_NAME and text.isprintable()):
        raise InputError(f"a measurement's {key} must have 1 to {_MAX_NAME} printable characters.")


def content_id(data: Payload, robot: str) -> str:
    return _digest([robot, data.digest()])[:16]


def check_log_size(size: int) -> None:
    if size > MAX_LOG_BYTES:
        raise TooLargeError(
            f"the logs of one measurement may take {MAX_LOG_BYTES // 2**20} MiB together, "
            "also when unpacked, and these take more. Send them separately, or cut them to the "
            "parts with motion."
        )


def _distinct_names(files: list[Path]) -> list[str]:
    """Return the files' names, with their folders if two files have the same name."""
    paths = [file.absolute() for file in files]
    if len({path.name for path in paths}) == len(set(paths)):
        return [path.name for path in paths]
    common = os.path.commonpath(paths)
    return [path.relative_to(common).as_posix() for path in paths]


def _expand(path: Path) -> list[Path]:
    """Return the files of a ROS 2 bag or a LeRobot data set, or else the path itself."""
    if (path / "metadata.yaml").is_file():
        return sorted([*path.glob("*.db3"), *path.glob("*.mcap"), *path.glob("*.zstd")]) or [path]
    if (path / _LEROBOT_METADATA).is_file():
        return [*sorted(path.glob("data/**/*.parquet")), path / _LEROBOT_METADATA]
    # A data set keeps its tables in data/chunk-000, and the names of the joints apart from them.
    folders = path.absolute().parents[:3] if path.suffix == ".parquet" else ()
    metadata = (folder / _LEROBOT_METADATA for folder in folders)
    return [path, *[file for file in metadata if file.is_file()][:1]]


def printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def submit_each(
    items: Iterable[Item],
    check: Callable[[Item], Checked],
    submit: Callable[[list[Checked]], Iterable[Receipt]],
) -> list[Receipt]:
    """Submit together those that pass `check`, and return a receipt for every item, in order."""
    checked, refusals = [], {}
    for index, item in enumerate(items):
        try:
            checked.append(check(item))
        except InputError as error:
            refusals[index] = Receipt(_id_of(item), "refused", str(error))
    receipts = iter(submit(checked) if checked else ())
    return [refusals.get(index) or next(receipts) for index in range(len(checked) + len(refusals))]


def _id_of(item: Any) -> str:
    id = item.get("id") if isinstance(item, Mapping) else getattr(item, "origin", item)
    return printable(str(getattr(id, "id", id) or ""))[:_MAX_NAME]
