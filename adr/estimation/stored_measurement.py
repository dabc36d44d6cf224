"""A measurement as a run keeps it."""

from dataclasses import dataclass
from typing import Any, Literal

from adr.core.errors import join_names
from adr.core.estimate import Evidence
from adr.core.measurements import MeasurementSummary, Outcomes, Receipt, Review, State, Value


@dataclass(frozen=True)
class StoredMeasurement:
    """An entry of the ledger: a measurement, its evidence, and whether it counts."""

    id: str
    robot: str
    time: float
    digest: str
    kind: Literal["value", "logs", "outcomes"]
    data: dict[str, Any]
    """The measurement's fields. For logs, the files' names and digests, and their `Contents`."""
    state: State
    reason: str = ""
    """Why it has that state. Unless pending, both follow from all of the robot's measurements."""
    evidence: Evidence | None = None
    fault: str = ""  # What is wrong with it on its own.
    verdict: Review | None = None  # A user's decision, which overrules the gate.
    step: int | None = None  # How far training had got when it was first applied or held.

    @property
    def judged_time(self) -> float:
        """Its place among the robot's measurements: its time, unless that cannot be true."""
        return float(self.data.get("judged_time", self.time))

    @property
    def value(self) -> Value:
        return Value(self.data["name"], self.data["value"], self.data["stderr"])

    @property
    def recordings(self) -> list[set[str]]:
        """The digests of each recording, any of which identifies it. Unread, each file is one."""
        unread = [[file["digest"]] for file in self.data.get("files", ())]
        return list(map(set, self.data.get("recordings") or unread))

    @property
    def log_digests(self) -> set[str]:
        return set().union(*self.recordings)

    def contains(self, other: "StoredMeasurement") -> bool:
        digests = self.log_digests
        return all(recording & digests for recording in other.recordings)

    def reads_like(self, other: "StoredMeasurement") -> bool:
        """Tell whether a fit of the two would get the same input."""
        if self.data.get("reading") and other.data.get("reading"):
            return bool(self.data["reading"] == other.data["reading"])
        files = [{file["digest"] for file in entry.data["files"]} for entry in (self, other)]
        return files[0] == files[1] and self.data["columns"] == other.data["columns"]

    @property
    def summary(self) -> str:
        if self.kind == "logs":
            return join_names([file["name"] for file in self.data["files"]])
        if self.kind == "value":
            return str(self.value)
        return str(Outcomes(self.data["successes"], self.data["episodes"]))

    def receipt(self, duplicate: bool = False) -> Receipt:
        return Receipt(self.id, self.state, self.reason, duplicate, self.data.get("notes", []))

    def to_summary(self) -> MeasurementSummary:
        return MeasurementSummary(
            self.id, self.robot, self.time, self.kind, self.summary, self.state, self.reason
        )

    def __str__(self) -> str:
        return f"measurement {self.id} of robot {self.robot} ({self.summary})"
