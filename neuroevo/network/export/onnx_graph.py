"""A description as an ONNX graph.

A static model maps `inputs` (rows x inputs) to `outputs`. A dynamic one is a single step, which
also maps `past` (rows x longest lag x signals, oldest first) to `next_past`. With states or
innovations it takes the `measured` outputs too, and maps `hidden` to `next_hidden`. Categories
are not among `inputs`, but in `labels`, as text.
"""

from __future__ import annotations

import itertools
import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from neuroevo.network.description import Description, Sum, Unit
from neuroevo.network.export.code import identifier
from neuroevo.network.layout import HINGE_ROUNDING, PRODUCT_CEILING, PRODUCT_FLOOR, PRODUCT_LIMIT

# Old enough for runtimes from 2021 on.
_OPSET, _IR_VERSION = 13, 7
_ML_DOMAIN = "ai.onnx.ml"
_SIMPLE = {"tanh": "Tanh", "sinusoid": "Sin"}


class _Graph:
    """Collects nodes. Tensors are known by their names."""

    def __init__(self, precision: str) -> None:
        self.dtype = np.dtype(precision)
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
        if activation == "hinge":
            root = self.add("Sqrt", self.add("Add", self.add("Mul", z, z), HINGE_ROUNDING))
            return self.add("Mul", self.add("Add", z, root), 0.5)
        if activation == "product":
            return self.add("Exp", self.add("Clip", z, -PRODUCT_LIMIT, PRODUCT_LIMIT))
        return self.add(_SIMPLE[activation], z)

    def _constant(self, values: Any) -> str:
        name = f"constant_{len(self.constants)}"
        array = np.asarray(values)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def tensor(self, name: str, *shape: int) -> onnx.ValueInfoProto:
        """One that the graph takes or gives."""
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(name, kind, ["rows", *shape])


def onnx_model(description: Description, name: str, precision: str) -> onnx.ModelProto:
    """The graph, with the names and the sample time as metadata in JSON."""
    model, graph = description.model, _Graph(precision)
    n_signals, n_outputs, lags = (
        len(model.scaling.centre),
        len(model.output_names),
        model.longest_lag,
    )
    numeric = [column.name for column in description.columns if not column.labels]
    takes, gives = [graph.tensor("inputs", len(numeric))], [graph.tensor("outputs", n_outputs)]
    opsets = [helper.make_opsetid("", _OPSET)]
    metadata: dict[str, Any] = {
        "inputs": numeric,
        "outputs": model.output_names,
        "sample_time": model.sample_time,
    }
    if categories := [(each.name, each.labels) for each in description.columns if each.labels]:
        shape: list[str | int] = ["rows", len(categories)]
        takes.append(helper.make_tensor_value_info("labels", TensorProto.STRING, shape))
        opsets.append(helper.make_opsetid(_ML_DOMAIN, 1))
        metadata["labels"] = dict(categories)
    inputs = _indicators(graph, description) if categories else "inputs"
    _add_network(graph, description, inputs)
    if model.dynamic:
        takes.append(graph.tensor("past", lags, n_signals))
        gives.append(graph.tensor("next_past", lags, n_signals))
        passed = "outputs"
        if model.is_observer:
            size, passed = description.starts[-1] - description.starts[n_signals], "passed"
            takes += [graph.tensor("hidden", size), graph.tensor("measured", n_outputs)]
            gives.append(graph.tensor("next_hidden", size))
            _add_observer(graph, description, passed)
        sample = graph.add("Unsqueeze", graph.add("Concat", inputs, passed, axis=1), [1])
        longer = graph.add("Concat", "past", sample, axis=1)
        graph.add("Slice", longer, [1], [lags + 1], [1], name="next_past")
    exported = helper.make_model(
        helper.make_graph(graph.nodes, identifier(name), takes, gives, graph.constants),
        producer_name="neuroevo",
        opset_imports=opsets,
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    return exported


def _indicators(graph: _Graph, description: Description) -> str:
    """Rows x the model's inputs. An unknown label is an error."""
    pieces, numbers, texts = [], itertools.count(), itertools.count()
    for column in description.columns:
        if column.labels:
            text = graph.add("Gather", "labels", next(texts), axis=1)
            hot = graph.add(
                "OneHotEncoder", text, domain=_ML_DOMAIN, cats_strings=column.labels, zeros=0
            )
            pieces.append(graph.add("Cast", hot, to=helper.np_dtype_to_tensor_dtype(graph.dtype)))
        else:
            pieces.append(graph.add("Gather", "inputs", [next(numbers)], axis=1))
    return graph.add("Concat", *pieces, axis=1)


def _add_observer(graph: _Graph, description: Description, passed: str) -> None:
    """`next_hidden`, and under the name `passed` the outputs that later samples look back at."""
    lacks = graph.add("IsNaN", graph.add("ReduceSum", "measured", [1]))
    graph.add("Where", lacks, "outputs", "measured", name=passed)
    pieces = ["hidden", graph.add("Sub", passed, "outputs")]
    pieces += [graph.sums(description.states)] if description.states else []
    first = len(description.model.scaling.centre)
    starts, places = np.array(description.starts[first:]) - description.starts[first], []
    for signal, (start, end) in enumerate(itertools.pairwise(starts.tolist())):
        places += [starts[-1] + signal, *range(start, end - 1)][: end - start]
    graph.add("Gather", graph.add("Concat", *pieces, axis=1), places, axis=1, name="next_hidden")


def _add_network(graph: _Graph, description: Description, inputs: str) -> None:
    model, values, units = description.model, description.values, description.units
    if values:
        width, lags, starts = len(model.scaling.centre), model.longest_lag, description.starts
        known = [graph.add("Flatten", "past"), inputs] if lags else [inputs]
        known += ["hidden"] * model.is_observer
        hidden = lags * width + len(model.input_names) - starts[width]
        places = [
            (lags - lag) * width + signal if signal < width else hidden + starts[signal] + lag - 1
            for signal, lag, _ in values
        ]
        read = graph.add("Gather", graph.add("Concat", *known, axis=1), places, axis=1)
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
