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

_OPSET, _IR_VERSION = 13, 7
"""Old, so that the runtimes on robots have them."""
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "minimum": "Min",
    "maximum": "Max",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "sin": "Sin",
    "tanh": "Tanh",
    "rint": "Round",
}


def onnx_model(manifest: Manifest, network: PolicyNetwork) -> bytes:
    graph, actions = _Graph(), len(network.log_std)
    frame = len(network.feature_mean) // manifest.history
    older = frame * (manifest.history - 1)
    ticks = graph.columns("memory", 0, 1)
    graph.node("Mul", ticks, graph.constant(manifest.control_period), name="time")
    observation = graph.work_out(manifest.observe)
    newest = graph.node("Concat", observation, graph.columns("memory", 1, actions), axis=1)
    as_if_long_seen = graph.node("Concat", *[newest] * (manifest.history - 1), axis=1)
    past = graph.choose(ticks, graph.columns("memory", 1 + actions, older), as_if_long_seen)
    features = graph.node("Concat", newest, past, axis=1)
    graph.node(
        "Cast", graph.infer(network, features, manifest.image), to=TensorProto.DOUBLE, name="action"
    )
    graph.node("Identity", graph.work_out(manifest.command), name="command")
    remembered = graph.node("Add", ticks, graph.constant(1)), "action"
    graph.node("Concat", *remembered, graph.columns(features, 0, older), axis=1, name="next_memory")

    memory, commands = 1 + actions + older, len(manifest.command.results)
    inputs = manifest.inputs | {"memory": memory}
    outputs = {"command": commands, "next_memory": memory, "action": actions}
    ports = _ports(inputs)
    if manifest.image:
        shape: list[str | int] = ["robots", *manifest.image]
        ports.insert(0, helper.make_tensor_value_info("image", TensorProto.UINT8, shape))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", ports, _ports(outputs), graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="adr",
    )
    fields = {"format": FORMAT_VERSION, **asdict(manifest)}
    del fields["observe"], fields["command"]
    helper.set_model_props(model, {name: json.dumps(value) for name, value in fields.items()})
    content: bytes = model.SerializeToString()
    return content


def _ports(sizes: dict[str, int]) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["robots", size])
        for name, size in sizes.items()
    ]


class _Graph:
    """Each method adds nodes, and returns the name of the result."""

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
        bounds = (self.constant([each], np.int64) for each in (first, first + count, 1))
        return self.node("Slice", source, *bounds)

    def choose(self, condition: str, then: str, otherwise: str) -> str:
        return self.node(
            "Where", self.node("Cast", condition, to=TensorProto.BOOL), then, otherwise
        )

    def floats(self, *values: ArrayLike) -> list[str]:
        return [self.constant(each, np.float32) for each in values]

    def infer(self, network: PolicyNetwork, features: str, image: list[int] | None) -> str:
        floats = self.floats
        hidden = self.node("Cast", features, to=TensorProto.FLOAT)
        hidden = self.node("Sub", hidden, *floats(network.feature_mean))
        hidden = self.node("Div", hidden, *floats(network.feature_std))
        if image:
            hidden = self.node("Concat", hidden, self._keypoints(network.filters, image), axis=1)
        for layer in network.layers[:-1]:
            hidden = self.node("Tanh", self.node("Gemm", hidden, *floats(*layer)))
        mean = self.node("Gemm", hidden, *floats(*network.layers[-1]))
        return self.node("Clip", mean, *floats(-1, 1))

    def work_out(self, formulas: Formulas) -> str:
        values: list[str] = []
        for operation, *arguments in formulas.steps:
            if operation == "input":
                values.append(self.columns(arguments[0], arguments[1], 1))
            elif operation == "constant":
                values.append(self.constant(arguments[0]))
            else:
                values.append(self._operate(operation, *(values[each] for each in arguments)))
        # A result that is constant has yet to get a row for each robot.
        shape = self.node("Shape", "time")
        results = [self.node("Expand", values[each], shape) for each in formulas.results]
        return self.node("Concat", *results, axis=1)

    def _keypoints(self, filters: Layers, image: list[int]) -> str:
        maps = self.node(
            "Transpose", self.node("Cast", "image", to=TensorProto.FLOAT), perm=[0, 3, 1, 2]
        )
        maps = self.node("Sub", maps, self.node("ReduceMean", maps, axes=[2, 3]))
        maps, sides = self.node("Mul", maps, *self.floats(PIXEL_SCALE)), image[:2]
        for index, (kernel, bias) in enumerate(filters):
            weights, step = self.floats(kernel.transpose(3, 2, 0, 1), bias), stride(kernel)
            maps = self.node("Relu", maps) if index else maps
            maps = self.node("Conv", maps, *weights, strides=[step, step])
            sides = [(side - len(kernel)) // step + 1 for side in sides]
        flat = self.node("Reshape", maps, self.constant([0, 0, -1], np.int64))
        points = self.node("MatMul", self.node("Softmax", flat, axis=2), *self.floats(grid(*sides)))
        return self.node("Flatten", points)

    def _operate(self, operation: str, *inputs: str) -> str:
        """onnxruntime has no cosine and no arctangent of doubles."""
        if operation == "cos":
            return self.node("Sin", self.node("Add", inputs[0], self.constant(math.pi / 2)))
        if operation == "arctan2":
            return self._angle(*inputs)
        if operation == "less":
            return self.node("Cast", self.node("Less", *inputs), to=TensorProto.DOUBLE)
        if operation == "where":
            return self.choose(*inputs)
        return self.node(_OPERATORS[operation], *inputs)

    def _angle(self, y: str, x: str) -> str:
        zero = self.constant(0)
        slope = self.choose(y, self.node("Div", y, self.node("Abs", x)), zero)
        in_floats = self.node("Atan", self.node("Cast", slope, to=TensorProto.FLOAT))
        acute = self.node("Cast", in_floats, to=TensorProto.DOUBLE)
        half_turns = self.constant(-math.pi), self.constant(math.pi)
        half_turn = self.node("Where", self.node("Less", y, zero), *half_turns)
        obtuse = self.node("Sub", half_turn, acute)
        return self.node("Where", self.node("Less", x, zero), obtuse, acute)
