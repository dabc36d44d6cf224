"""What a config randomizes, for a trainer that has neither the config nor its model file."""

from collections.abc import Mapping
from dataclasses import dataclass

from adr.core.parameters import Space

CUSTOM = "custom."  # The prefix of the parameters that the user's own code applies


@dataclass(frozen=True)
class Randomization:
    """The parameters, and the quantities that each of them sets in a simulator."""

    space: Space
    targets: Mapping[str, Mapping[str, float]]
    """By parameter: its quantities, each with what a value of 1 is in SI units."""
    fixed: Mapping[str, float]  # Quantities that replace the model's, and never vary
    success_return: float | None

    @property
    def custom(self) -> list[str]:
        return [name for name in self.space.names if name.startswith(CUSTOM)]
