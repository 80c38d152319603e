"""A model as an ONNX graph of standard operators, which gives the very scores that distboost does.

Responses are integers, columns float64, and votes are summed in the same order. The graph scans its input a batch at a
time, so that its memory does not grow with the rows.
"""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from distboost import __version__
from distboost.model.model import Model
from distboost.model.views import export_mean
from distboost.types.dataset import ImageSchema
from distboost.types.errors import DistboostError
from distboost.types.files import replacing

OPSET, IR_VERSION = 17, 8
MOST_ROWS, MOST_ENTRIES = 224, 2**22
"""The most rows in a batch, and the most entries in its feature matrix."""
MOST_BYTES = 2 * 10**9
"""Of all arrays in a graph. ONNX's format ends at 2**31."""
ALIGNED = 16
"""A batch's rows are a multiple of this, so that its lines are whole vectors, unless that adds a quarter or more."""


class Graph:
    """A builder in which `graph.Add(a, b)` adds that operator and names its result. Other inputs become constants.

    The body of a loop or a branch is a graph too, and may use the results of the graphs around it.
    """

    def __init__(self, outer: "Graph | None" = None) -> None:
        self._names: Iterator[str] = outer._names if outer else (f"v{number}" for number in count())
        self._sizes: list[int] = outer._sizes if outer else []
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*inputs: Any, output: str | None = None, **attributes: Any) -> str:
            output = output or next(self._names)
            self._nodes.append(helper.make_node(operator, list(map(self.constant, inputs)), [output], **attributes))
            return output

        return add

    def constant(self, value: Any) -> str:
        """Store an array in the graph, and give its name. A name is given back as it is."""
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        self._sizes.append(array.nbytes)
        if sum(self._sizes) > MOST_BYTES:
            raise OverflowError
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return self._constants[-1].name

    def cast(self, value: str, dtype: type) -> str:
        """Add a Cast to a NumPy type."""
        return self.Cast(value, to=_element_type(dtype))

    def zeros(self, rows: str, width: int) -> str:
        """Add float64 zeros of a `width`, for as many rows as `rows` has."""
        return self.Expand(0.0, self.Concat(self.Shape(rows, end=1), [width], axis=0))

    def stack(self, function: Callable[..., str], *arrays: Any, dtype: type = np.float64, rank: int = 2) -> str:
        """Add a loop that stacks `function(body, *items)` for the items along the first axis of the `arrays`."""
        return self.Scan(*arrays, body=self._body(function, len(arrays), dtype, rank), num_scan_inputs=len(arrays))

    def fold(self, function: Callable[..., str], sums: str, *lists: Sequence[Any]) -> str:
        """Add a loop that sets `sums = function(body, sums, *lists)`, with an item for each array in the `lists`."""
        arrays = list(chain(*lists))

        def step(body: Graph, sums: str, *items: str) -> str:
            rest = iter(items)
            return function(body, sums, *(list(islice(rest, len(own))) for own in lists))

        return self.Scan(sums, *arrays, body=self._body(step, 1 + len(arrays)), num_scan_inputs=len(arrays))

    def choose(self, condition: str, then: Callable[..., str], otherwise: Callable[..., str]) -> str:
        """Add a branch, which gives the sums `then(body)` or `otherwise(body)`."""
        return self.If(condition, then_branch=self._body(then, 0), else_branch=self._body(otherwise, 0))

    def _body(self, function: Callable[..., str], inputs: int, dtype: type = np.float64, rank: int = 2) -> GraphProto:
        """Build a body whose one result has a `dtype` and a `rank`, by default those of sums (n, classes)."""
        body, names = Graph(self), [next(self._names) for _ in range(inputs)]
        result = helper.make_tensor_value_info(function(body, *names), _element_type(dtype), [None] * rank)
        return body.close(next(self._names), list(map(helper.make_empty_tensor_value_info, names)), [result])

    def close(self, name: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> GraphProto:
        """Finish the graph, with these declarations of its inputs and outputs."""
        return helper.make_graph(self._nodes, name, inputs, outputs, self._constants)


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def write_onnx(model: Model, path: Path, probabilities: bool = False) -> None:
    """Write the model's graph, whose inputs and outputs docs/predicting.md describes."""
    schema, g, declare = model.schema, Graph(), helper.make_tensor_value_info
    if isinstance(schema, ImageSchema):
        name, kind, shape = "pixels", TensorProto.UINT8, list(schema.row_shape)
    else:
        name, kind, shape = "columns", TensorProto.DOUBLE, [schema.width]
    classes = np.array(model.classes)
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    try:
        sums = _sums_in_batches(g, model, name, shape)
    except OverflowError:
        raise DistboostError(f"{path}: the graph would be over 2 GB, ONNX's limit; train fewer rounds") from None
    g.Add(sums, np.array(model.intercepts or 0.0), output="scores")
    g.Gather(classes, g.ArgMax("scores", axis=1, keepdims=0), output="label")
    outputs = [
        declare("label", _element_type(classes.dtype), ["n"]),
        declare("scores", TensorProto.DOUBLE, ["n", len(classes)]),
    ]
    if probabilities:
        g.Softmax(g.Div("scores", model.temperature), axis=1, output="probabilities")
        outputs.append(declare("probabilities", TensorProto.DOUBLE, ["n", len(classes)]))
    result = helper.make_model(
        g.close("distboost", [declare(name, kind, ["n", *shape])], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="distboost",
        producer_version=__version__,
    )
    facts = {"temperature": model.temperature, "classes": model.classes}
    facts |= {key: value for key in ("columns", "categories", "dates") if (value := getattr(schema, key, None))}
    helper.set_model_props(result, {key: json.dumps(value) for key, value in facts.items()})
    with replacing(path) as file:
        file.write(result.SerializeToString())


def _sums_in_batches(g: Graph, model: Model, rows: str, shape: list[int]) -> str:
    """Pad the `rows` to equal batches, of which there is at least one, and cut the padding off their sums."""
    fitting = min(MOST_ROWS, MOST_ENTRIES // max(model.features.entries, math.prod(shape)))
    most = max(fitting // (len(model.views) + 1), 1)
    most = most // ALIGNED * ALIGNED or most
    given = g.Shape(rows, end=1)
    last = g.Max(g.Sub(given, 1), 0)
    batches = g.Add(g.Div(last, most), 1)
    size = g.Add(g.Div(last, batches), 1)
    unit = g.Where(g.Greater(size, 4 * ALIGNED), ALIGNED, 1)
    size = g.Mul(g.Div(g.Add(size, g.Sub(unit, 1)), unit), unit)
    padding = g.Concat([0] * (len(shape) + 1), g.Sub(g.Mul(batches, size), given), [0] * len(shape), axis=0)
    batched = g.Reshape(g.Pad(rows, padding), g.Concat(batches, size, shape, axis=0))

    def batch_sums(body: Graph, batch: str) -> str:
        return export_mean(body, batch, shape, model.views, partial(model.export, body))

    return g.Slice(g.Reshape(g.stack(batch_sums, batched), [-1, len(model.classes)]), [0], given)
