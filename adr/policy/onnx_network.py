"""A user's own network, as an ONNX file. It runs on ONNX's reference evaluator, in NumPy."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.core.errors import InputError, join_names


@dataclass(frozen=True)
class OnnxNetwork:
    """A model with one input, whose first output is the action."""

    content: bytes
    columns: Indices  # Its input, as places among the features of a `PolicyRunner`
    action_size: int
    history: int
    action_limit: float

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def mean(self, features: Array, images: Images | None = None) -> Array:
        inputs = features[:, self.columns]
        if self._takes_batches:
            return self._run(inputs)
        return np.vstack([self._run(row[None]) for row in inputs])

    @property
    def input_size(self) -> int | None:
        """The size that the file declares, if it does."""
        sizes = [axis.dim_value for axis in self._input.type.tensor_type.shape.dim]
        sizes = sizes[1:] or sizes
        return int(np.prod(sizes)) if sizes and all(sizes) else None

    @property
    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self._model.metadata_props}

    @cached_property
    def _model(self) -> Any:
        return _onnx().load_from_string(self.content)

    @cached_property
    def _input(self) -> Any:
        weights = {tensor.name for tensor in self._model.graph.initializer}
        inputs = [each for each in self._model.graph.input if each.name not in weights]
        if len(inputs) != 1:
            raise InputError(
                f"it has the inputs {join_names([each.name for each in inputs])}, and adr gives a "
                "policy one: its observations. A recurrent policy cannot be run."
            )
        return inputs[0]

    @cached_property
    def _evaluator(self) -> Any:
        return _onnx().reference.ReferenceEvaluator(self._model)

    @cached_property
    def _takes_batches(self) -> bool:
        """Most exports declare a batch of 1, and yet work on any."""
        inputs = np.random.default_rng(0).normal(size=(3, len(self.columns)))
        one_by_one = np.vstack([self._run(row[None]) for row in inputs])
        with contextlib.suppress(ValueError, TypeError, RuntimeError):
            together = self._run(inputs)
            return together.shape == one_by_one.shape and np.allclose(together, one_by_one, 0, 1e-4)
        return False

    def _run(self, inputs: Array) -> Array:
        tensor = self._input.type.tensor_type
        axes = [axis.dim_value or -1 for axis in tensor.shape.dim]
        shape = (-1,) if len(axes) == 1 else (len(inputs), *(axes[1:] or [-1]))
        dtype = _onnx().helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        with np.errstate(over="ignore"):  # As in the branch that an ELU does not take
            outputs = self._evaluator.run(
                None, {self._input.name: inputs.astype(dtype).reshape(shape)}
            )
        return np.reshape(outputs[0], (len(inputs), -1))


def read_onnx(path: Path) -> bytes:
    """Return the model, with any weights that its exporter has put in a file beside it."""
    onnx = _onnx()
    try:
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
    except Exception as error:  # Its parser and its checker have errors of their own.
        raise InputError(f"not a usable ONNX file: {str(error).strip():.200}") from None
    return bytes(model.SerializeToString())


def _onnx() -> ModuleType:
    try:
        import onnx.reference
    except ImportError:
        raise InputError("an ONNX policy needs a package: pip install onnx") from None
    return onnx
