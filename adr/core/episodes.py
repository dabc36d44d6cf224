"""Episodes: what the controller assigns, how they unfold, and what a trainer reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adr.core.arrays import Array, Indices, Mask
from adr.core.errors import InputError

MAX_ASSIGNMENTS = 1_000_000  # open at once
MISSING_SUCCESS = "success is missing. Give it, or set adaptation.success_return in the config"

# Concrete types, because checking every result against `numbers.Real` is slow.
_INTEGERS = (int, np.integer)
_NUMBERS = (float, np.floating, *_INTEGERS)
_BOOLEANS = (np.bool_, *_NUMBERS)


@dataclass(frozen=True)
class Assignment:
    """One episode to run."""

    id: int
    values: Mapping[str, float]  # for every parameter, by name
    seed: int  # below 2**32, for the episode's other random choices, such as its start state
    version: int  # of the ranges when the values were drawn
    evaluation: bool = False  # It should run without exploration noise, if the trainer can do so.


@dataclass(frozen=True)
class AssignmentArrays:
    """Many assignments, with a row for each."""

    names: tuple[str, ...]
    ids: Indices
    values: Array  # (episodes, names)
    seeds: Indices
    versions: Indices
    evaluation: Mask

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> "AssignmentArrays":
        return AssignmentArrays(self.names, *(column[rows] for column in self._columns()))

    @classmethod
    def empty(cls) -> "AssignmentArrays":
        none = np.zeros(0, np.intp)
        return cls((), none, np.zeros((0, 0)), none, none, np.zeros(0, bool))

    @classmethod
    def concatenate(cls, batches: Sequence["AssignmentArrays"]) -> "AssignmentArrays":
        columns = zip(*(batch._columns() for batch in batches), strict=True)
        return cls(batches[0].names, *map(np.concatenate, columns))

    def _columns(self) -> tuple[Any, ...]:
        return self.ids, self.values, self.seeds, self.versions, self.evaluation

    def rows(self) -> list[Assignment]:
        values = (dict(zip(self.names, row, strict=True)) for row in self.values.tolist())
        columns = (self.seeds.tolist(), self.versions.tolist(), self.evaluation.tolist())
        return list(map(Assignment, self.ids.tolist(), values, *columns))


@dataclass(frozen=True)
class EpisodeResult:
    """The outcome of one assignment's episode."""

    id: int
    success: bool | None = None  # It may be left out where the config has `success_return`.
    episode_return: float | None = None
    steps: int | None = None
    explored: bool = False  # It ran with exploration noise, so it counts for no success rate.
    episode: int | None = None  # Its number, where one draw lasts for several episodes


@dataclass(frozen=True)
class Transition:
    """One control step of many robots. Every array has a row for each."""

    observation: Array
    state: Array  # the observation of perfect sensors, and the motion of the free bodies
    reward: Array
    done: Mask
    terminated: Mask  # done because the task failed, and not truncated by the time limit
    success: Mask


def results_of(
    ids: ArrayLike,
    success: ArrayLike | None,
    episode_return: ArrayLike | None,
    steps: ArrayLike | None,
    explored: ArrayLike | None,
    episode: ArrayLike | None = None,
) -> list[EpisodeResult]:
    """Turn arrays, with a value for each id, into results."""
    given = {"ids": ids, "success": success, "episode_return": episode_return, "steps": steps}
    given |= {"explored": explored, "episode": episode}
    arrays = {name: np.asarray(array) for name, array in given.items() if array is not None}
    shapes = {name: array.shape for name, array in arrays.items()}
    if set(shapes.values()) != {(np.size(ids),)}:
        raise InputError(f"a report takes flat arrays of one length, not {shapes}.")
    arrays.setdefault("explored", np.zeros(np.size(ids), bool))
    columns = [arrays[name].tolist() if name in arrays else repeat(None) for name in given]
    return list(map(EpisodeResult, *columns))


def success_share(results: Sequence[EpisodeResult]) -> float:
    """Return the share that succeeded, which is 0 of none."""
    return sum(bool(result.success) for result in results) / max(len(results), 1)


def check_count(count: int) -> None:
    """Refuse a number of assignments that cannot be handed out."""
    if not isinstance(count, _INTEGERS) or not 0 <= count <= MAX_ASSIGNMENTS:
        raise InputError(f"assign takes a count from 0 to {MAX_ASSIGNMENTS}, not {count!r}.")


def why_invalid(result: EpisodeResult) -> str | None:
    """Say what makes a result unusable, if anything does."""
    if not isinstance(result, EpisodeResult):
        return f"{result!r:.40} is not an EpisodeResult"
    if not _is_count(result.id):
        return f"result {result.id!r}: no assignment has this id"
    value = result.episode_return
    if not _is_flag(result.success) and (result.success is not None or value is None):
        return f"result {result.id}: success is {result.success!r}, not true or false"
    if not _is_flag(result.explored):
        return f"result {result.id}: explored is {result.explored!r}, not true or false"
    if value is not None and not (isinstance(value, _NUMBERS) and abs(float(value)) < 1e30):
        return f"result {result.id}: episode_return is {value}, not a finite number"
    if result.steps is not None and not _is_count(result.steps):
        return f"result {result.id}: steps is {result.steps!r}, not a count"
    if result.episode is not None and not _is_count(result.episode):
        return f"result {result.id}: episode is {result.episode!r}, not a count"
    return None


class RefusedResults(InputError):
    """The error for a batch with invalid results. Its valid results were counted."""

    def __init__(self, problems: list[str], counted: int) -> None:
        super().__init__(problems, counted)
        self.problems = problems
        self.counted = counted

    def __str__(self) -> str:
        more = "; and more" if len(self.problems) > 5 else ""
        shown = "; ".join(self.problems[:5])
        return f"{shown}{more}. Of the other results, {self.counted} counted."


def _is_flag(value: object) -> bool:
    return isinstance(value, _BOOLEANS) and value in (0, 1)


def _is_count(value: object) -> bool:
    return isinstance(value, _INTEGERS) and 0 <= int(value) < 2**53
