"""A snapshot of an experiment. As a dict, it is the document of `adr status --json`."""

from dataclasses import dataclass
from functools import cache
from types import GenericAlias, UnionType
from typing import Any, Literal, cast, get_type_hints

from adr.core.estimate import Combination, Estimate
from adr.core.parameters import Parameter, Scale, Space

SIDES = ("low", "high")
Reason = Literal[
    "pinned", "frozen", "measurement", "center", "limit", "joint", "settled", "evidence"
]
_NUMBERS = (bool, int, float, float | None)


@dataclass(frozen=True)
class Performance:
    """The results of recent episodes with a parameter in [`low`, `high`], with 95% intervals."""

    low: float
    high: float
    episodes: int
    success_rate: float | None
    success_low: float | None
    success_high: float | None
    mean_return: float | None
    return_low: float | None
    return_high: float | None


@dataclass(frozen=True)
class Side:
    """The state of one edge of a range."""

    reason: Reason  # why the edge is not moving
    conflict: bool  # the measured robot lies on this side, where the policy fails
    performance: Performance


@dataclass(frozen=True)
class ParameterStatus:
    """One parameter's range and estimate, and the policy's performance along the range."""

    low: float
    high: float
    center: float
    limits: tuple[float, float]
    scale: Scale
    estimate: Estimate | None
    no_effect: bool  # neither success nor return seems to depend on it, over its whole limits
    sides: dict[str, Side]
    bins: list[Performance]


@dataclass(frozen=True)
class Change:
    """A lasting change in a robot, with the time and the id of the first measurement to show it."""

    time: float
    measurement: str
    summary: str


@dataclass(frozen=True)
class RobotStatus:
    """One real robot's measurements, reported episodes and estimates."""

    measurements: int
    episodes: int
    successes: int
    estimates: dict[str, Estimate]
    changes: list[Change]


@dataclass(frozen=True)
class Chance:
    """The probability of a success within `attempts` on one robot, with a 90% interval."""

    attempts: int
    success_rate: float
    low: float
    high: float


@dataclass(frozen=True)
class Forecast:
    """The predicted success rate on hardware in one attempt, with a 90% interval."""

    success_rate: float
    low: float
    high: float
    within: list[Chance]
    step: int  # of training, for the policy that it is about
    simulated: dict[str, float]  # by engine, on robots that the real one may be like
    real_episodes: float  # how many episodes of this policy the reported outcomes are worth
    measured: list[str]  # the parameters that those robots draw from the estimate
    unmeasured: list[str]  # those that they draw from anywhere in the limits
    refusals: dict[str, str]  # why an engine is missing from `simulated`


@dataclass(frozen=True)
class Status:
    """The ranges, the estimates and the progress of training, at one moment."""

    experiment: str
    version: int
    cause: str
    frozen: bool
    episodes: int
    steps: int  # environment steps of the reported episodes
    measurements: int  # the pending and the held ones included
    pending_measurements: int
    held_measurements: int
    success_rate: float | None  # of recent uniform draws from the ranges
    center_success_rate: float | None  # of recent episodes with every parameter at its center
    mean_return: float | None  # of the episodes of `success_rate`
    episodes_per_second: float
    steps_per_second: float
    max_margin: float  # the config's, plus what the outcomes of real episodes have added
    parameters: dict[str, ParameterStatus]
    combinations: list[Combination]
    robots: dict[str, RobotStatus]
    forecast: Forecast | None = None  # None while there is neither a policy nor a real outcome
    success_low: float | None = None  # the 95% interval of `success_rate`
    success_high: float | None = None
    limits_success_rate: float | None = None  # of uniform draws from the whole limits, if any run
    limits_success_low: float | None = None
    limits_success_high: float | None = None

    @property
    def conflicts(self) -> list[tuple[str, str]]:
        """The (parameter, side) pairs at which the policy fails on the measured robot."""
        return [
            (name, side)
            for name, parameter in self.parameters.items()
            for side in SIDES
            if parameter.sides[side].conflict
        ]

    def space(self) -> Space:
        """Return the parameters, with their centers as nominal."""
        return Space(
            Parameter(name, parameter.limits, parameter.center, parameter.scale)
            for name, parameter in self.parameters.items()
        )

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Status":
        """Invert `dataclasses.asdict`."""
        return cast(Status, _build(cls, document))


def _build(hint: Any, value: Any) -> Any:
    """Turn nested dicts and lists into the dataclasses and containers that a type hint names."""
    if isinstance(hint, UnionType):
        hint = hint.__args__[0]  # The other one is None.
    if isinstance(value, list):
        return hint(_build(hint.__args__[0], item) for item in value)
    if not isinstance(value, dict):
        return value
    if isinstance(hint, GenericAlias):  # A dict, and not a dataclass.
        return {key: _build(hint.__args__[1], item) for key, item in value.items()}
    nested = {name: _build(kind, value[name]) for name, kind in _nested(hint) if name in value}
    return hint(**value | nested)


@cache  # Every stored sample is read, and hints are slow to get.
def _nested(kind: type) -> list[tuple[str, Any]]:
    """Return the names and hints of a dataclass's fields that are more than a number."""
    return [(name, hint) for name, hint in get_type_hints(kind).items() if hint not in _NUMBERS]
