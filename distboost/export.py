"""A model as an ONNX graph of standard operators, which gives the very scores that distboost does.

Responses are integers, columns float64, and votes are summed in the same order. The graph scans its input a few rows
at a time, so that its memory does not grow with their number.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from distboost import __version__
from distboost.model.model import Model
from distboost.types.dataset import ImageSchema
from distboost.types.files import replacing

OPSET, IR_VERSION = 17, 8
BATCH = 32


class Graph:
    """A builder in which `graph.Add(a, b)` adds that operator and names its result. Other inputs become constants."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*inputs: Any, output: str | None = None, **attributes: Any) -> str:
            output = output or f"{self._name}_{len(self._nodes)}"
            self._nodes.append(helper.make_node(operator, list(map(self._input, inputs)), [output], **attributes))
            return output

        return add

    def _input(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"{self._name}_c{len(self._constants)}"))
        return self._constants[-1].name

    def cast(self, value: str, dtype: type) -> str:
        """Add a Cast to a NumPy type."""
        return self.Cast(value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def close(self, inputs: list[Any], outputs: list[Any]) -> GraphProto:
        """Finish the graph, with these declarations of its inputs and outputs."""
        return helper.make_graph(self._nodes, self._name, inputs, outputs, self._constants)


def write_onnx(model: Model, path: Path) -> None:
    """Write the model's graph, whose inputs and outputs docs/predicting.md describes."""
    schema, body, g, declare = model.schema, Graph("batch"), Graph("distboost"), helper.make_tensor_value_info
    if isinstance(schema, ImageSchema):
        name, kind, shape = "pixels", TensorProto.UINT8, list(schema.row_shape)
    else:
        name, kind, shape = "columns", TensorProto.DOUBLE, [schema.width]
    classes, count = np.array(model.classes), len(model.classes)
    sums = declare(model.export(body, "rows"), TensorProto.DOUBLE, ["size", count])
    rows = g.Shape(name, end=1)
    size = g.Clip(rows, 1, BATCH)
    batches = g.Max(g.Div(g.Add(rows, g.Sub(size, 1)), size), 1)
    padding = g.Concat([0] * (len(shape) + 1), g.Sub(g.Mul(batches, size), rows), [0] * len(shape), axis=0)
    batched = g.Reshape(g.Pad(name, padding), g.Concat(batches, size, shape, axis=0))
    scanned = g.Scan(batched, body=body.close([declare("rows", kind, ["size", *shape])], [sums]), num_scan_inputs=1)
    g.Add(g.Slice(g.Reshape(scanned, [-1, count]), [0], rows), np.array(model.intercepts or 0.0), output="scores")
    labels = numpy_helper.from_array(classes := classes.astype(object) if classes.dtype.kind == "U" else classes)
    g.Gather(classes, g.ArgMax("scores", axis=1, keepdims=0), output="label")
    outputs = [declare("label", labels.data_type, ["n"]), declare("scores", TensorProto.DOUBLE, ["n", count])]
    result = helper.make_model(
        g.close([declare(name, kind, ["n", *shape])], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="distboost",
        producer_version=__version__,
    )
    helper.set_model_props(result, {"temperature": repr(model.temperature)})
    with replacing(path) as file:
        file.write(result.SerializeToString())
