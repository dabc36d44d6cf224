"""Finds the formulas of NumPy code, by running it on arrays of terms instead of numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from adr.policy.formulas import OPERATIONS, Formulas

_IN_OTHER_TERMS: dict[str, Callable[..., Any]] = {
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "negative": lambda x: -1 * x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "absolute": lambda x: np.maximum(x, -x),
    "fabs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "floor": lambda x: np.rint(x) - (x < np.rint(x)),
    "ceil": lambda x: -np.floor(-x),
    "floor_divide": lambda x, y: np.floor(x / y),
    "remainder": lambda x, y: x - y * (x // y),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "log1p": lambda x: np.log(1 + x),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "arcsin": lambda x: np.arctan2(x, np.sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: np.arctan2(np.sqrt((1 - x) * (1 + x)), x),
    "arctan": lambda x: np.arctan2(x, 1),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (np.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / np.pi)),
    "greater": lambda x, y: y < x,
    "less_equal": lambda x, y: ~(y < x),
    "greater_equal": lambda x, y: ~(x < y),
    "not_equal": lambda x, y: (x < y) | (y < x),
    **dict.fromkeys(("logical_and", "bitwise_and"), np.minimum),
    **dict.fromkeys(("logical_or", "bitwise_or"), np.maximum),
    **dict.fromkeys(("logical_not", "invert"), lambda x: 1 - x),
}
"""NumPy's other functions, by those that a policy's file has. A truth is 0 or 1."""


def _dispatch(_: object, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Apply one of NumPy's functions to terms, as `__array_ufunc__`."""
    plain = [np.asarray(each, dtype=object) for each in inputs]
    if ufunc is np.matmul:
        result = np.matmul(*plain)
    else:
        one = np.frompyfunc(partial(_operation, ufunc.__name__), ufunc.nin, 1, identity=None)
        layout = {key: options[key] for key in options.keys() & {"axis", "keepdims"}}
        result = getattr(one, method)(*plain, **layout)
    for target in options.get("out", ()):
        target[...] = result
    return _as_terms(result)


def _operation(name: str, *arguments: Any) -> "Term":
    terms = [_term(each) for each in arguments]
    if name in OPERATIONS:
        return Term(name, *terms)
    if name not in _IN_OTHER_TERMS:
        raise TypeError(f"numpy.{name} has no formula")
    return _term(_IN_OTHER_TERMS[name](*terms))


class Term(NDArrayOperatorsMixin):
    """One number, as the step that works it out."""

    __array_ufunc__ = _dispatch

    def __init__(self, operation: str, *arguments: Any) -> None:
        self.operation, self.arguments = operation, arguments

    def __bool__(self) -> bool:
        raise TypeError("it branches on a reading, which numpy.where could do")

    def __float__(self) -> float:
        raise TypeError("it puts a reading into an array of floats, or takes it out of NumPy")

    def __getattr__(self, name: str) -> Callable[..., "Term"]:
        """In a plain array of objects, `numpy.cos` looks for a method `cos`."""
        if name not in OPERATIONS and name not in _IN_OTHER_TERMS:
            raise AttributeError(name)
        return partial(_operation, name, self)


class _Terms(np.ndarray[Any, Any]):
    __array_ufunc__ = _dispatch

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is np.where and len(inputs) == 3:
            plain = [np.asarray(each, dtype=object) for each in inputs]
            return _as_terms(np.frompyfunc(partial(_operation, "where"), 3, 1)(*plain))
        if function is np.linalg.norm and len(inputs) == 1 and "ord" not in options:
            return np.sqrt(np.sum(inputs[0] ** 2, **options))
        return _as_terms(super().__array_function__(function, types, inputs, options))

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        if np.dtype(dtype).kind != "f":
            raise TypeError(f"it turns a reading into {np.dtype(dtype)}")
        return self.copy()


def unknown(name: str, size: int) -> Any:
    """Return an input for one robot, shaped (1, size)."""
    terms = np.empty((1, size), dtype=object)
    terms[0] = [Term("input", name, column) for column in range(size)]
    return _as_terms(terms)


def formulas_of(result: Any) -> Formulas:
    """Return the steps that lead to an array of terms, each of them once."""
    places: dict[tuple[Any, ...], int] = {}
    visited: dict[int, int] = {}

    def place(term: Term) -> int:
        if id(term) not in visited:
            arguments = (place(each) if isinstance(each, Term) else each for each in term.arguments)
            step = (term.operation, *arguments)
            visited[id(term)] = places.setdefault(step, len(places))
        return visited[id(term)]

    terms = [_term(each) for each in np.asarray(result, dtype=object).ravel()]
    results = [place(each) for each in terms]
    return Formulas([list(step) for step in places], results)


def _term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    # JSON has no infinity, and as a bound the largest float does the same.
    return Term("constant", float(np.nan_to_num(float(value))))


def _as_terms(result: Any) -> Any:
    has_terms = isinstance(result, np.ndarray) and result.dtype == object
    return result.view(_Terms) if has_terms else result
