"""Arithmetic as plain data, so that a task's observations and commands can travel without its code.

A step is `["input", name, column]`, `["constant", number]`, or an operation with the places of
earlier steps, as in `["add", 0, 3]`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adr.core.arrays import Array

OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "arctan2": np.arctan2,
    "rint": np.rint,
    "less": lambda left, right: float(left < right),
    "where": lambda condition, then, otherwise: then if condition else otherwise,
}
"""Part of the policy's format: only ever add to them, and raise its version when you do."""


@dataclass(frozen=True)
class Formulas:
    steps: Sequence[Sequence[Any]]
    results: Sequence[int]
    """The places of the steps that make the result."""

    @property
    def inputs(self) -> set[str]:
        return {step[1] for step in self.steps if step[0] == "input"}

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        """Work them out for one robot."""
        values: list[Any] = []
        with np.errstate(all="ignore"):  # As in the branch that a `where` does not take.
            for operation, *arguments in self.steps:
                if operation == "input":
                    values.append(inputs[arguments[0]][arguments[1]])
                elif operation == "constant":
                    values.append(float(arguments[0]))
                else:
                    values.append(OPERATIONS[operation](*(values[each] for each in arguments)))
        return np.array([values[each] for each in self.results], dtype=float)

    def reading(self, names: Sequence[str], columns: Sequence[int]) -> "Formulas":
        """Return the same for inputs whose column `i` has moved to `columns[i]`."""
        steps = [
            [*step[:2], columns[step[2]]] if step[0] == "input" and step[1] in names else step
            for step in self.steps
        ]
        return replace(self, steps=steps)
