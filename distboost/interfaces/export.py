"""A model as an ONNX graph of standard operators, which gives the very scores that distboost does.

Responses are integers, columns float64, and votes are summed in the same order. The graph scans its input a row at
a time, so that its memory does not grow with the batch.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from distboost import __version__
from distboost.boosting.stumps.votes import StumpVotes
from distboost.boosting.trees.layout import as_nodes
from distboost.kernels.trees import CUT, FACTORS
from distboost.vocabulary.dataset import ImageSchema
from distboost.vocabulary.files import replacing
from distboost.vocabulary.filters import CORNERS
from distboost.vocabulary.model import LEAF_UNIT, Forest, Model, grid_of
from distboost.vocabulary.settings import CHANNELS

OPSET, IR_VERSION = 17, 8
INT32, DOUBLE = TensorProto.INT32, TensorProto.DOUBLE


class Graph:
    """`graph.Add(a, b)` adds that operator and returns the name of its result. Other inputs become constants."""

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

    def close(self, inputs: list[Any], outputs: list[Any]) -> GraphProto:
        return helper.make_graph(self._nodes, self._name, inputs, outputs, self._constants)


def write_onnx(model: Model, path: Path) -> None:
    with replacing(path) as file:
        file.write(to_onnx(model).SerializeToString())


def to_onnx(model: Model) -> ModelProto:
    schema, row, declare = model.schema, Graph("row"), helper.make_tensor_value_info
    if isinstance(schema, ImageSchema):
        name, kind, shape = "pixels", TensorProto.UINT8, list(schema.shape)
        image = row.Reshape(row.Cast("one", to=INT32), [1, *shape])
        if model.forest:
            scores = _trees(row, image, model.forest, schema.shape)
        else:
            scores = _stumps(row, _integral(row, image), model)
    else:
        name, kind, shape = "columns", DOUBLE, [schema.width]
        scores = _stumps(row, "one", model)
    body = row.close([declare("one", kind, shape)], [declare(scores, DOUBLE, [len(model.classes)])])

    whole, classes = Graph("distboost"), np.array(model.classes)
    labels = numpy_helper.from_array(classes := classes.astype(object) if classes.dtype.kind == "U" else classes)
    whole.Scan(name, body=body, num_scan_inputs=1, output="scores")
    whole.Gather(classes, whole.ArgMax("scores", axis=1, keepdims=0), output="label")
    outputs = [declare("label", labels.data_type, ["n"]), declare("scores", DOUBLE, ["n", len(classes)])]
    result = helper.make_model(
        whole.close([declare(name, kind, ["n", *shape])], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="distboost",
        producer_version=__version__,
    )
    helper.set_model_props(result, {"temperature": repr(model.temperature)})
    return result


def _integral(g: Graph, maps: str) -> str:
    """From int32 (channels, height, width) to the flat entries of a table."""
    return g.Reshape(g.CumSum(g.CumSum(g.Pad(maps, [0, 1, 1, 0, 0, 0]), 1), 2), [-1])


def _stumps(g: Graph, row: str, model: Model) -> str:
    """Each booster's stumps are padded to one length with stumps of weight 0."""
    stumps = StumpVotes(model)
    longest = max(1, int(np.diff(stumps.bounds).max()))
    numbers = stumps.bounds[:, :1] + np.arange(longest)
    numbers[numbers >= stumps.bounds[:, 1:]] = -1

    def padded(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[numbers]

    if stumps.columns is None:
        corners = g.Mul(g.Gather(row, padded(stumps.features)), CORNERS[0, :6, 2])
        values, cuts = g.ReduceSum(corners, [-1], keepdims=0), padded(stumps.cuts).astype(np.int32)
    else:
        values, cuts = g.Gather(row, padded(stumps.columns[stumps.features[:, 0]])), padded(stumps.cuts)
    signs = g.Sub(g.Mul(g.Cast(g.GreaterOrEqual(values, cuts), to=DOUBLE), 2.0), 1.0)
    sums = g.Gather(g.CumSum(g.Mul(signs, padded(stumps.weights)), 1), longest - 1, axis=1)
    return g.Mul(sums, [-1.0, 1.0]) if len(model.boosters) == 1 else sums


def _trees(g: Graph, image: str, forest: Forest, shape: tuple[int, int]) -> str:
    (height, width), (down, across) = grid_of(shape)
    if down * across > 1:
        places = g.Reshape(
            g.Slice(image, [0, 0], [height * down, width * across], [1, 2]), [1, height, down, width, across]
        )
        image = g.Div(g.ReduceSum(places, [2, 4], keepdims=0), np.int32(down * across))
    entries = _integral(g, _channels(g, image, height, width) if CHANNELS[forest.channels] > 1 else image)

    nodes = as_nodes(forest.filters, forest.thresholds, (height, width)).astype(np.int32)
    used = int(np.count_nonzero(nodes[..., FACTORS:CUT], axis=-1).max())
    place: Any = np.arange(len(nodes))  # among the nodes of one level of all trees, and at last among all leaves
    for level in range(nodes.shape[1].bit_length()):
        table = nodes[:, 2**level - 1 : 2 ** (level + 1) - 1].reshape(-1, nodes.shape[2])
        corners, factors = g.Gather(table[:, :used], place), g.Gather(table[:, FACTORS : FACTORS + used], place)
        responses = g.ReduceSum(g.Mul(g.Gather(entries, corners), factors), [1], keepdims=0)
        above = g.GreaterOrEqual(responses, g.Gather(table[:, CUT], place))
        place = g.Add(g.Mul(place, 2), g.Cast(above, to=TensorProto.INT64))
    leaves = g.Cast(g.Gather(forest.leaves.reshape(-1, forest.leaves.shape[2]), place), to=DOUBLE)
    return g.Div(g.ReduceSum(leaves, [0], keepdims=0), float(LEAF_UNIT))


def _channels(g: Graph, image: str, height: int, width: int) -> str:
    """As `distboost.kernels.channels` has them."""
    edged, zero = g.Pad(image, [0, 1, 1, 0, 1, 1], mode="edge"), np.int32(0)

    def filtered(kernel: np.ndarray) -> str:
        terms = [
            g.Mul(g.Slice(edged, [i, j], [i + height, j + width], [1, 2]), np.int32(kernel[i, j]))
            for i, j in np.argwhere(kernel).tolist()
        ]
        return g.ReduceSum(g.Concat(*terms, axis=0), [0])

    sobel, curve = np.outer([1, 2, 1], [-1, 0, 1]), np.outer([0, 1, 0], [-1, 2, -1])
    # Div cuts towards zero, so the sums are made positive first.
    dx, dy = (g.Sub(g.Div(g.Add(filtered(k), np.int32(1024)), np.int32(4)), np.int32(256)) for k in (sobel, sobel.T))
    (east, west), (south, north) = ([g.Max(d, zero), g.Max(g.Neg(d), zero)] for d in (dx, dy))
    both = g.Min(g.Abs(dx), g.Abs(dy))
    straight = [g.Max(g.Sub(part, both), zero) for part in (east, west, south, north)]
    slanted = [g.Min(one, other) for one in (east, west) for other in (south, north)]
    curved = [g.Div(g.Abs(filtered(k)), np.int32(2)) for k in (curve, curve.T)]
    return g.Concat(image, *straight, *slanted, *curved, axis=0)
