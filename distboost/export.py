"""A model as an ONNX graph of standard operators, which gives the very scores that distboost does.

Responses are integers, columns float64, and votes are summed in the same order. The graph scans its input a row at
a time, so that its memory does not grow with the batch.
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
    schema, row, declare = model.schema, Graph("row"), helper.make_tensor_value_info
    if isinstance(schema, ImageSchema):
        name, kind, shape = "pixels", TensorProto.UINT8, list(schema.shape)
    else:
        name, kind, shape = "columns", TensorProto.DOUBLE, [schema.width]
    scores = model.export(row, model.features.export(row, "one"))
    body = row.close([declare("one", kind, shape)], [declare(scores, TensorProto.DOUBLE, [len(model.classes)])])

    whole, classes = Graph("distboost"), np.array(model.classes)
    labels = numpy_helper.from_array(classes := classes.astype(object) if classes.dtype.kind == "U" else classes)
    whole.Scan(name, body=body, num_scan_inputs=1, output="scores")
    whole.Gather(classes, whole.ArgMax("scores", axis=1, keepdims=0), output="label")
    outputs = [declare("label", labels.data_type, ["n"]), declare("scores", TensorProto.DOUBLE, ["n", len(classes)])]
    result = helper.make_model(
        whole.close([declare(name, kind, ["n", *shape])], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="distboost",
        producer_version=__version__,
    )
    helper.set_model_props(result, {"temperature": repr(model.temperature)})
    with replacing(path) as file:
        file.write(result.SerializeToString())
