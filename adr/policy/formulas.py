"""Arithmetic as plain data, so that a task's observations and commands travel without code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adr.core.arrays import Array

_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "minimum", "maximum", "rint")
_FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tanh", "arctan2")
# Part of the policy's format: only ever add to them, and raise its version when you do.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _ARITHMETIC + _FUNCTIONS},
    "less": lambda left, right: float(left < right),
    "where": lambda condition, then, otherwise: then if condition else otherwise,
}


@dataclass(frozen=True)
class Formulas:
    """A computation graph of scalars, as a list of steps.

    A step is `["input", name, column]`, `["constant", number]`, or an operation with the indices
    of earlier steps, as in `["add", 0, 3]`.
    """

    steps: Sequence[Sequence[Any]]
    results: Sequence[int]  # The indices of the steps that are the outputs

    @property
    def inputs(self) -> set[str]:
        return {step[1] for step in self.steps if step[0] == "input"}

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        """Evaluate them for one robot."""
        values: list[Any] = []
        with np.errstate(all="ignore"):  # As in the branch that a `where` does not take.
            for operation, *arguments in self.steps:
                if operation == "input":
                    values.append(inputs[arguments[0]][arguments[1]])
                elif operation == "constant":
                    values.append(float(arguments[0]))
                else:
                    values.append(OPERATIONS[operation](*(values[step] for step in arguments)))
        return np.array([values[step] for step in self.results], dtype=float)

    def with_columns(self, names: Sequence[str], columns: Sequence[int]) -> "Formulas":
        """Return the same formulas for named inputs whose column `i` has moved to `columns[i]`."""
        steps = [
            [*step[:2], columns[step[2]]] if step[0] == "input" and step[1] in names else step
            for step in self.steps
        ]
        return replace(self, steps=steps)
