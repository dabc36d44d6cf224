"""A snapshot of an experiment. As a dict, it is the document of `adr status --json`."""

from dataclasses import dataclass, replace
from typing import Any

from adr.measurements import Estimate
from adr.parameters import Scale


@dataclass(frozen=True)
class ParameterStatus:
    low: float
    high: float
    center: float
    limits: tuple[float, float]
    scale: Scale
    estimate: Estimate | None


@dataclass(frozen=True)
class Status:
    experiment: str
    version: int
    cause: str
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
    parameters: dict[str, ParameterStatus]

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Status":
        """Invert `dataclasses.asdict`."""
        parameters = {
            name: ParameterStatus(
                **entry
                | {
                    "limits": tuple(entry["limits"]),
                    "estimate": entry["estimate"] and Estimate(**entry["estimate"]),
                }
            )
            for name, entry in document["parameters"].items()
        }
        return replace(cls(**document), parameters=parameters)
