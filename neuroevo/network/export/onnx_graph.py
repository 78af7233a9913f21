"""A description as an ONNX graph, in float64.

A static model maps `inputs` (rows x inputs) to `outputs`. A dynamic one is a single step, which
also maps `past` (rows x max_lag x signals, oldest first) to `next_past`.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from neuroevo.network.export.code import identifier
from neuroevo.network.export.description import Description, Sum, Unit
from neuroevo.network.layout import PRODUCT_CEILING, PRODUCT_FLOOR, PRODUCT_LIMIT

# Old enough for runtimes from 2021 on.
_OPSET, _IR_VERSION = 13, 7
_SIMPLE = {"tanh": "Tanh", "sinusoid": "Sin"}


class _Graph:
    """Collects nodes. Tensors are known by their names."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        # For each letter of the description, its tensor of rows x operands, and their count.
        self.operands: dict[str, tuple[str, int]] = {}

    def add(self, operator: str, *arguments: Any, name: str = "", **attributes: Any) -> str:
        """A node. Arguments that are not names become constants."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in arguments]
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def sums(self, sums: list[Sum]) -> str:
        """Rows x sums."""
        total: Any = np.array([each.constant for each in sums])
        for letter, (tensor, count) in self.operands.items():
            matrix = np.zeros((count, len(sums)))
            for column, each in enumerate(sums):
                for operand, coefficient in each.terms.items():
                    if operand.letter == letter:
                        matrix[operand.number, column] = coefficient
            if matrix.any():
                total = self.add("Add", self.add("MatMul", tensor, matrix), total)
        if isinstance(total, str):
            return total
        rows = self.add("Gather", self.add("Shape", "inputs"), [0])
        return self.add("Expand", total, self.add("Concat", rows, [len(sums)], axis=0))

    def activated(self, activation: str, units: list[Unit]) -> str:
        """Rows x units, which share the activation."""
        z = self.sums([unit.argument for unit in units])
        if activation == "sigmoid":  # ONNX Runtime's own Sigmoid is only an approximation
            return self.add("Div", 1.0, self.add("Add", self.add("Exp", self.add("Neg", z)), 1.0))
        if activation == "wavelet":
            bell = self.add("Exp", self.add("Mul", self.add("Mul", z, z), -0.5))
            return self.add("Mul", self.add("Add", z, [unit.gap for unit in units]), bell)
        if activation == "product":
            return self.add("Exp", self.add("Clip", z, -PRODUCT_LIMIT, PRODUCT_LIMIT))
        return self.add(_SIMPLE[activation], z)

    def _constant(self, values: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name


def onnx_model(description: Description, name: str) -> onnx.ModelProto:
    """The graph, with the names and the sample time as metadata in JSON."""
    model, graph = description.model, _Graph()
    n_inputs, n_outputs = len(model.input_names), len(model.output_names)
    _add_network(graph, description)
    takes, gives = [_tensor("inputs", n_inputs)], [_tensor("outputs", n_outputs)]
    if model.dynamic:
        sample = graph.add("Unsqueeze", graph.add("Concat", "inputs", "outputs", axis=1), [1])
        longer = graph.add("Concat", "past", sample, axis=1)
        graph.add("Slice", longer, [1], [model.max_lag + 1], [1], name="next_past")
        takes.append(_tensor("past", model.max_lag, n_inputs + n_outputs))
        gives.append(_tensor("next_past", model.max_lag, n_inputs + n_outputs))
    exported = helper.make_model(
        helper.make_graph(graph.nodes, identifier(name), takes, gives, graph.constants),
        producer_name="neuroevo",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    metadata = {
        "inputs": model.input_names,
        "outputs": model.output_names,
        "sample_time": model.sample_time,
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    return exported


def _add_network(graph: _Graph, description: Description) -> None:
    model, values, units = description.model, description.values, description.units
    if values:
        known = "inputs"
        if model.max_lag:
            known = graph.add("Concat", graph.add("Flatten", "past"), "inputs", axis=1)
        width = len(model.input_names + model.output_names)
        places = [(model.max_lag - value.lag) * width + value.signal for value in values]
        read = graph.add("Gather", known, places, axis=1)
        graph.operands["x"] = graph.add("Sub", read, [each.offset for each in values]), len(values)
    if description.bases:
        bases = graph.add("Clip", graph.sums(description.bases), PRODUCT_FLOOR, PRODUCT_CEILING)
        graph.operands["p"] = graph.add("Log", bases), len(description.bases)
    if units:
        kinds = sorted({unit.activation for unit in units})
        groups = [graph.activated(k, [u for u in units if u.activation == k]) for k in kinds]
        by_kind = np.argsort([unit.activation for unit in units], kind="stable")
        in_order = graph.add(
            "Gather", graph.add("Concat", *groups, axis=1), by_kind.argsort(), axis=1
        )
        graph.operands["h"] = in_order, len(units)
    graph.add("Identity", graph.sums(description.outputs), name="outputs")


def _tensor(name: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shape])
