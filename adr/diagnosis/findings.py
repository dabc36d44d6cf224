"""The findings and checks of a diagnosis, whose fields `docs/reference/diagnosis.md` explains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import yaml

from adr.core.arrays import Array

Cause = Literal[
    "control_rate",
    "delay",
    "actuator",
    "friction",
    "inertia",
    "backlash",
    "sensor",
    "contact",
    "unexplained",
]
Cell = str | float | None
Row = dict[str, Cell]
_ONE_LINE: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 10_000}


@dataclass(frozen=True)
class Discrepancy:
    """A quantity as the simulation assumes it, and as the logs show it."""

    name: str
    assumed: float
    found: float
    unit: str

    def __str__(self) -> str:
        found = f"{format_cell(self.found)} {self.unit}".rstrip()
        return f"{self.name}: {found}, against {format_cell(self.assumed)}"


@dataclass(frozen=True)
class Finding:
    """An assumption of the simulation that the logs contradict."""

    cause: Cause
    joint: str | None  # The most affected.
    summary: str
    share: float  # The fraction of the squared replay error that correcting it removes.
    sizes: Sequence[Discrepancy] = ()
    also: Sequence[Cause] = ()  # Other causes that would explain the logs as well.
    advice: str = ""  # What to do, where a value in the config is not all of it.
    covered: bool = False  # Whether the training ranges contain every value found.
    change: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # Config entries by section.

    @property
    def heading(self) -> str:
        causes = " or ".join([self.cause, *self.also])
        return f"{causes}, at {self.joint}" if self.joint else causes

    @property
    def share_text(self) -> str:
        percent = f"{self.share:.0%}" if self.share >= 0.01 else "under 1%"
        return f"{percent} of the squared error"

    @property
    def advice_text(self) -> str:
        ambiguity = "The logs cannot tell these causes apart. " if self.also else ""
        cover = "cover" if self.covered else "do not cover"
        return f"{ambiguity}Today's ranges {cover} it. {self.advice}"

    @property
    def change_yaml(self) -> str:
        lines = []
        for section, entries in self.change.items():
            lines.append(f"{section}:")
            for key, value in entries.items():
                entry = yaml.safe_dump({key: value}, default_flow_style=True, **_ONE_LINE)
                lines.append(f"  {entry.strip()[1:-1]}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Check:
    """The result of one check: a verdict with a table of evidence, or what data it lacks."""

    name: str
    verdict: str = ""
    evidence: Sequence[Mapping[str, Cell]] = ()
    lacks: str = ""


@dataclass(frozen=True)
class Divergence:
    """One replay without restarts, and when it leaves the log. Paths are (samples, joints)."""

    log: str
    time: Array
    real: Array
    simulated: Array
    corrected: Array
    corrected_moment: float | None  # When the corrected simulation diverges.
    moment: float | None = None
    joint: str | None = None
    event: str | None = None
    restarts_every: float | None = None  # In seconds, for a walk, which no long replay follows


def rank_by_cause(findings: Sequence[Finding]) -> list[Finding]:
    """Merge the findings that have the same cause, and put the largest share first."""
    merged: dict[Cause, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.share):
        if first := merged.get(finding.cause):
            share = min(first.share + finding.share, 1.0)
            sizes = [*first.sizes, *finding.sizes]
            advice = first.advice or finding.advice
            finding = replace(first, share=share, sizes=sizes, advice=advice)
        merged[finding.cause] = finding
    return sorted(merged.values(), key=lambda finding: -finding.share)


def format_cell(cell: Cell) -> str:
    """Return a number to three digits, or a text as it is. An infinite limit reads "none"."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    return "none" if cell == float("inf") else f"{float(f'{cell:.3g}'):g}"
