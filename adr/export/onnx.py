"""Writes a policy as one ONNX graph: readings and a memory in, a command and the next memory out.

The memory is the count of steps, the last action, and the older frames of the history. All zeros
start an episode. Everything is in doubles but the network, which is in floats as in training.
"""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from adr.policy.formulas import Formulas
from adr.policy.network import PIXEL_SCALE, Layers, PolicyNetwork, grid, stride
from adr.policy.robot_policy import FORMAT_VERSION, Manifest

_FLOAT, _DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
_OPSET, _IR_VERSION = 13, 7  # Old, so that the runtimes on robots have them
# The operations whose ONNX operator is not their own name with a capital.
_OPERATORS = {"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"}
_OPERATORS |= {"minimum": "Min", "maximum": "Max", "rint": "Round"}


def onnx_model(manifest: Manifest, network: PolicyNetwork) -> bytes:
    actions = network.action_size
    past_size = len(network.feature_mean) // manifest.history * (manifest.history - 1)
    graph = _Graph()
    ticks = graph.columns("memory", 0, 1)
    graph.node("Mul", ticks, graph.constant(manifest.control_period), name="time")
    observation = graph.formulas(manifest.observe)
    newest = graph.node("Concat", observation, graph.columns("memory", 1, actions), axis=1)
    initial_past = graph.node("Concat", *[newest] * (manifest.history - 1), axis=1)
    past = graph.where(ticks, graph.columns("memory", 1 + actions, past_size), initial_past)
    features = graph.node("Concat", newest, past, axis=1)
    action = graph.network(network, features, manifest.image)
    graph.node("Cast", action, to=_DOUBLE, name="action")
    graph.node("Identity", graph.formulas(manifest.command), name="command")
    next_ticks = graph.node("Add", ticks, graph.constant(1))
    next_past = graph.columns(features, 0, past_size)
    graph.node("Concat", next_ticks, "action", next_past, axis=1, name="next_memory")

    memory, commands = 1 + actions + past_size, len(manifest.command.results)
    inputs = _ports(manifest.inputs | {"memory": memory})
    outputs = _ports({"command": commands, "next_memory": memory, "action": actions})
    if manifest.image:
        shape: list[str | int] = ["robots", *manifest.image]
        inputs.insert(0, helper.make_tensor_value_info("image", TensorProto.UINT8, shape))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="adr",
    )
    fields = {"format": FORMAT_VERSION, **asdict(manifest)}
    del fields["observe"], fields["command"]
    helper.set_model_props(model, {name: json.dumps(value) for name, value in fields.items()})
    return bytes(model.SerializeToString())


def _ports(sizes: dict[str, int]) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, _DOUBLE, ["robots", size])
        for name, size in sizes.items()
    ]


class _Graph:
    """A builder of an ONNX graph. Each method adds nodes, and returns the name of the result."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: ArrayLike, dtype: type = np.float64) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def columns(self, source: str, first: int, count: int) -> str:
        bounds = (self.constant([bound], np.int64) for bound in (first, first + count, 1))
        return self.node("Slice", source, *bounds)

    def where(self, condition: str, then: str, otherwise: str) -> str:
        return self.node("Where", self.cast(condition, TensorProto.BOOL), then, otherwise)

    def cast(self, source: str, to: int) -> str:
        return self.node("Cast", source, to=to)

    def floats(self, *values: ArrayLike) -> list[str]:
        return [self.constant(value, np.float32) for value in values]

    def network(self, network: PolicyNetwork, features: str, image: list[int] | None) -> str:
        hidden = self.cast(features, _FLOAT)
        hidden = self.node("Sub", hidden, *self.floats(network.feature_mean))
        hidden = self.node("Div", hidden, *self.floats(network.feature_std))
        if image:
            hidden = self.node("Concat", hidden, self._keypoints(network.filters, image), axis=1)
        for layer in network.layers[:-1]:
            hidden = self.node("Tanh", self.node("Gemm", hidden, *self.floats(*layer)))
        mean = self.node("Gemm", hidden, *self.floats(*network.layers[-1]))
        return self.node("Clip", mean, *self.floats(-1, 1))

    def formulas(self, formulas: Formulas) -> str:
        values: list[str] = []
        for operation, *arguments in formulas.steps:
            if operation == "input":
                values.append(self.columns(arguments[0], arguments[1], 1))
            elif operation == "constant":
                values.append(self.constant(arguments[0]))
            else:
                values.append(self._operation(operation, *(values[step] for step in arguments)))
        # A result that is constant has yet to get a row for each robot.
        shape = self.node("Shape", "time")
        results = [self.node("Expand", values[step], shape) for step in formulas.results]
        return self.node("Concat", *results, axis=1)

    def _keypoints(self, filters: Layers, image: list[int]) -> str:
        maps = self.node("Transpose", self.cast("image", _FLOAT), perm=[0, 3, 1, 2])
        maps = self.node("Sub", maps, self.node("ReduceMean", maps, axes=[2, 3]))
        maps = self.node("Mul", maps, *self.floats(PIXEL_SCALE))
        sides = image[:2]
        for index, (kernel, bias) in enumerate(filters):
            weights = self.floats(kernel.transpose(3, 2, 0, 1), bias)
            maps = self.node("Relu", maps) if index else maps
            maps = self.node("Conv", maps, *weights, strides=[stride(kernel)] * 2)
            sides = [(side - len(kernel)) // stride(kernel) + 1 for side in sides]
        flat = self.node("Reshape", maps, self.constant([0, 0, -1], np.int64))
        points = self.node("MatMul", self.node("Softmax", flat, axis=2), *self.floats(grid(*sides)))
        return self.node("Flatten", points)

    def _operation(self, operation: str, *inputs: str) -> str:
        if operation == "cos":  # onnxruntime has no cosine and no arctangent of doubles.
            return self.node("Sin", self.node("Add", inputs[0], self.constant(math.pi / 2)))
        if operation == "arctan2":
            return self._arctan2(*inputs)
        if operation == "less":
            return self.cast(self.node("Less", *inputs), _DOUBLE)
        if operation == "where":
            return self.where(*inputs)
        return self.node(_OPERATORS.get(operation, operation.capitalize()), *inputs)

    def _arctan2(self, y: str, x: str) -> str:
        zero = self.constant(0)
        slope = self.where(y, self.node("Div", y, self.node("Abs", x)), zero)
        acute = self.cast(self.node("Atan", self.cast(slope, _FLOAT)), _DOUBLE)
        half_turns = self.constant(-math.pi), self.constant(math.pi)
        half_turn = self.node("Where", self.node("Less", y, zero), *half_turns)
        obtuse = self.node("Sub", half_turn, acute)
        return self.node("Where", self.node("Less", x, zero), obtuse, acute)
