"""What a user can tell a running experiment to do with its ranges."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pin:
    name: str
    low: float | None
    high: float | None
    """An end that is None stays where it is."""


@dataclass(frozen=True)
class Unpin:
    name: str


@dataclass(frozen=True)
class Freeze:
    pass


@dataclass(frozen=True)
class Unfreeze:
    pass


@dataclass(frozen=True)
class Rollback:
    version: int


RangeCommand = Pin | Unpin | Freeze | Unfreeze | Rollback
