"""Traces NumPy code into formulas, by running it on arrays of symbols instead of numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from adr.policy.formulas import OPERATIONS, Formulas

# NumPy's other functions, in terms of the operations of a policy's file. A boolean is 0 or 1.
_REWRITES: dict[str, Callable[..., Any]] = {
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


def _dispatch(_: object, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Apply one of NumPy's functions to symbols, as `__array_ufunc__`."""
    arrays = [np.asarray(value, dtype=object) for value in inputs]
    if ufunc is np.matmul:
        result = np.matmul(*arrays)
    else:
        operation = partial(_operation, ufunc.__name__)
        elementwise = np.frompyfunc(operation, ufunc.nin, 1, identity=None)
        axes = {key: options[key] for key in options.keys() & {"axis", "keepdims"}}
        result = getattr(elementwise, method)(*arrays, **axes)
    for target in options.get("out", ()):
        target[...] = result
    return _as_symbol_array(result)


def _operation(name: str, *arguments: Any) -> "Symbol":
    symbols = [_as_symbol(argument) for argument in arguments]
    if name in OPERATIONS:
        return Symbol(name, *symbols)
    if name not in _REWRITES:
        raise TypeError(f"numpy.{name} has no formula")
    return _as_symbol(_REWRITES[name](*symbols))


class Symbol(NDArrayOperatorsMixin):
    """A symbolic number: the operation that computes it, with its arguments."""

    __array_ufunc__ = _dispatch

    def __init__(self, operation: str, *arguments: Any) -> None:
        self.operation, self.arguments = operation, arguments

    def __bool__(self) -> bool:
        raise TypeError("it branches on a reading, which numpy.where could do")

    def __float__(self) -> float:
        raise TypeError("it puts a reading into an array of floats, or takes it out of NumPy")

    def __getattr__(self, name: str) -> Callable[..., "Symbol"]:
        """Offer functions as methods, which is where `numpy.cos` looks in an array of objects."""
        if name not in OPERATIONS and name not in _REWRITES:
            raise AttributeError(name)
        return partial(_operation, name, self)


class _SymbolArray(np.ndarray[Any, Any]):
    """An array of symbols, on which NumPy's functions record their steps."""

    __array_ufunc__ = _dispatch

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is np.where and len(inputs) == 3:
            arrays = [np.asarray(value, dtype=object) for value in inputs]
            return _as_symbol_array(np.frompyfunc(partial(_operation, "where"), 3, 1)(*arrays))
        if function is np.linalg.norm and len(inputs) == 1 and "ord" not in options:
            return np.sqrt(np.sum(inputs[0] ** 2, **options))
        return _as_symbol_array(super().__array_function__(function, types, inputs, options))

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        if np.dtype(dtype).kind != "f":
            raise TypeError(f"it turns a reading into {np.dtype(dtype)}")
        return self.copy()


def symbolic_input(name: str, size: int) -> Any:
    """Return an input for one robot, shaped (1, size)."""
    row = [Symbol("input", name, column) for column in range(size)]
    return _as_symbol_array(np.array([row], dtype=object))


def formulas_of(result: Any) -> Formulas:
    """Return the steps that lead to an array of symbols, each of them once."""
    step_indices: dict[tuple[Any, ...], int] = {}
    visited: dict[int, int] = {}

    def visit(symbol: Symbol) -> int:
        if id(symbol) not in visited:
            arguments = (visit(arg) if isinstance(arg, Symbol) else arg for arg in symbol.arguments)
            step = (symbol.operation, *arguments)
            visited[id(symbol)] = step_indices.setdefault(step, len(step_indices))
        return visited[id(symbol)]

    symbols = [_as_symbol(value) for value in np.asarray(result, dtype=object).ravel()]
    results = [visit(symbol) for symbol in symbols]
    return Formulas([list(step) for step in step_indices], results)


def _as_symbol(value: Any) -> Symbol:
    if isinstance(value, Symbol):
        return value
    # JSON has no infinity, and as a bound the largest float does the same.
    return Symbol("constant", float(np.nan_to_num(float(value))))


def _as_symbol_array(result: Any) -> Any:
    has_symbols = isinstance(result, np.ndarray) and result.dtype == object
    return result.view(_SymbolArray) if has_symbols else result
