"""What a diagnosis says. `docs/reference/diagnosis.md` explains every field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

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


@dataclass(frozen=True)
class Size:
    """A quantity as the simulation has it, and as the logs show it."""

    name: str
    assumed: float
    found: float
    unit: str

    def __str__(self) -> str:
        found = f"{shown(self.found)} {self.unit}".rstrip()
        return f"{self.name}: {found}, against {shown(self.assumed)}"


@dataclass(frozen=True)
class Finding:
    cause: Cause
    joint: str | None
    """The one that is most affected."""
    summary: str
    share: float
    """Of the squared replay error, which mending it removes."""
    sizes: Sequence[Size] = ()
    also: Sequence[Cause] = ()
    """Other causes that would explain the logs as well."""
    advice: str = ""
    """What to do, where a value in the config is not all of it."""


@dataclass(frozen=True)
class Check:
    """One item of the checklist."""

    name: str
    verdict: str = ""
    evidence: Sequence[Mapping[str, Cell]] = ()
    """The rows of a table."""
    lacks: str = ""
    """The data that it would need, and how to get that."""


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def shown(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, str):
        return cell
    return "none" if cell == float("inf") else f"{float(f'{cell:.3g}'):g}"
