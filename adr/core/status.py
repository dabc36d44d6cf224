"""A snapshot of an experiment. As a dict, it is the document of `adr status --json`."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from adr.core.estimate import Combination, Estimate
from adr.core.parameters import Parameter, Scale, Space

SIDES = ("low", "high")

Reason = Literal["pinned", "frozen", "measurement", "center", "limit", "settled", "evidence"]


@dataclass(frozen=True)
class Performance:
    """Of recent episodes with a parameter from `low` to `high`. The intervals are at 95%."""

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
    reason: Reason
    """Why the edge is not moving."""
    conflict: bool
    """Whether the measured robot lies on this side, where the policy fails."""
    performance: Performance


@dataclass(frozen=True)
class ParameterStatus:
    low: float
    high: float
    center: float
    limits: tuple[float, float]
    scale: Scale
    estimate: Estimate | None
    no_effect: bool
    """Whether neither success nor return seems to depend on it, over its whole limits."""
    sides: dict[str, Side]
    bins: list[Performance]

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "ParameterStatus":
        return replace(
            cls(**document),
            limits=(document["limits"][0], document["limits"][1]),
            estimate=Estimate(**document["estimate"]) if document["estimate"] else None,
            sides={
                name: Side(side["reason"], side["conflict"], Performance(**side["performance"]))
                for name in SIDES
                for side in [document["sides"][name]]
            },
            bins=[Performance(**each) for each in document["bins"]],
        )


@dataclass(frozen=True)
class Change:
    """A lasting change in a robot, with the time and the id of the first measurement to show it."""

    time: float
    measurement: str
    summary: str


@dataclass(frozen=True)
class RobotStatus:
    measurements: int
    episodes: int
    successes: int
    """Of the real episodes that were reported."""
    estimates: dict[str, Estimate]
    changes: list[Change]

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "RobotStatus":
        return replace(
            cls(**document),
            estimates={name: Estimate(**each) for name, each in document["estimates"].items()},
            changes=[Change(**each) for each in document["changes"]],
        )


@dataclass(frozen=True)
class Chance:
    """Of at least one success in so many attempts on one robot, with a 90% interval."""

    attempts: int
    success_rate: float
    low: float
    high: float


@dataclass(frozen=True)
class Forecast:
    """Of success on hardware in one attempt, with a 90% interval."""

    success_rate: float
    low: float
    high: float
    within: list[Chance]
    step: int
    """It is for the policy of this step of training."""
    simulated: dict[str, float]
    """By engine, the success on robots that the real one may be like."""
    real_episodes: float
    """How many episodes of this policy the reported outcomes are worth."""
    measured: list[str]
    unmeasured: list[str]
    """The parameters that those robots have from the estimate, and from anywhere in the limits."""
    refusals: dict[str, str]
    """Why an engine is missing from `simulated`."""

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Forecast":
        return replace(cls(**document), within=[Chance(**each) for each in document["within"]])


@dataclass(frozen=True)
class Status:
    experiment: str
    version: int
    cause: str
    frozen: bool
    episodes: int
    steps: int
    """Environment steps of the reported episodes."""
    measurements: int
    """All that were accepted, the pending and the held ones included."""
    pending_measurements: int
    held_measurements: int
    success_rate: float | None
    """Over recent episodes of every kind, those at the edges included."""
    center_success_rate: float | None
    """Over recent episodes with every parameter at its center."""
    mean_return: float | None
    episodes_per_second: float
    steps_per_second: float
    max_margin: float
    """The config's, and what the outcomes of real episodes have added."""
    parameters: dict[str, ParameterStatus]
    combinations: list[Combination]
    robots: dict[str, RobotStatus]
    forecast: Forecast | None = None
    """None while there is neither a policy nor a real outcome."""

    @property
    def conflicts(self) -> list[tuple[str, str]]:
        """The parameter and the side of each."""
        return [
            (name, side)
            for name, parameter in self.parameters.items()
            for side in SIDES
            if parameter.sides[side].conflict
        ]

    def space(self) -> Space:
        """Return the parameters, with their centers as nominal."""
        return Space(
            Parameter(name, each.limits, each.center, each.scale)
            for name, each in self.parameters.items()
        )

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Status":
        """Invert `dataclasses.asdict`."""
        parameters = {
            name: ParameterStatus.from_dict(each) for name, each in document["parameters"].items()
        }
        return replace(
            cls(**document),
            parameters=parameters,
            combinations=[Combination(**each) for each in document["combinations"]],
            robots={name: RobotStatus.from_dict(each) for name, each in document["robots"].items()},
            forecast=Forecast.from_dict(found) if (found := document.get("forecast")) else None,
        )
