"""A measurement as a run keeps it."""

from dataclasses import dataclass
from typing import Any, Literal

from adr.core.errors import listed
from adr.core.estimate import Evidence
from adr.core.measurements import MeasurementSummary, Outcomes, Receipt, Review, State, Value


@dataclass(frozen=True)
class StoredMeasurement:
    id: str
    robot: str
    time: float
    digest: str
    kind: Literal["value", "logs", "outcomes"]
    data: dict[str, Any]
    """Its fields. For logs, which are files, their names and digests and the column mapping."""
    state: State
    reason: str = ""
    """Both follow from all of the robot's measurements, once this one is no longer pending."""
    evidence: Evidence | None = None
    fault: str = ""
    """What is wrong with it on its own."""
    verdict: Review | None = None
    """A user's, which overrules the gate."""
    step: int | None = None
    """How far training had got when it was first applied or held."""

    @property
    def logs(self) -> set[str]:
        return {file["digest"] for file in self.data.get("files", ())}

    @property
    def summary(self) -> str:
        if self.kind == "logs":
            return listed([file["name"] for file in self.data["files"]])
        if self.kind == "value":
            return str(Value(**self.data))
        return str(Outcomes(self.data["successes"], self.data["episodes"]))

    def receipt(self, duplicate: bool = False) -> Receipt:
        return Receipt(self.id, self.state, self.reason, duplicate)

    def listing(self) -> MeasurementSummary:
        heading = (self.id, self.robot, self.time, self.kind)
        return MeasurementSummary(*heading, self.summary, self.state, self.reason)

    def __str__(self) -> str:
        return f"measurement {self.id} of robot {self.robot} ({self.summary})"
