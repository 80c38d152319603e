import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from samples import blobs, dataset_of, fit, untidy_table

from distboost import Classifier, load_mnist, preset
from distboost.cli.main import main
from distboost.export import IR_VERSION, OPSET, Graph
from distboost.model import forest_onnx
from distboost.model.views import usual_views
from distboost.types.filters import KINDS


def exported(classifier, folder, *options):
    classifier.save(folder / "model.json")
    assert main(["export", str(folder), "--onnx", str(folder / "model.onnx"), *options]) == 0
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])


def assert_same(classifier, x, folder):
    """On all rows, on the few that walk down trees, on one and on none."""
    session, expected = exported(classifier, folder, "--probabilities"), classifier.score_rows(x)
    for count in (len(x), forest_onnx.FEW, 1, 0):
        labels, scores, probabilities = session.run(None, {"pixels" if x.ndim > 2 else "columns": x[:count]})
        np.testing.assert_array_equal(scores, expected[:count], strict=True)
        assert labels.tolist() == classifier.classes[scores.argmax(1)].tolist()
        np.testing.assert_allclose(probabilities, classifier.probabilities(expected)[:count], 1e-9, 1e-15, strict=True)


def test_two_outputs_by_default_and_the_facts_of_a_table(tmp_path):
    classifier = fit(untidy_table(), preset(rounds=3))
    session = exported(classifier, tmp_path)
    assert [output.name for output in session.get_outputs()] == ["label", "scores"]
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    categories = [None, None, list("abcde"), list("vwxyz"), None]
    assert facts == {"temperature": classifier.model.temperature, "classes": [0, 1, 2], "categories": categories}


@pytest.mark.parametrize(("depth", "kinds"), [(2, ("box",)), (4, KINDS[:3]), (5, KINDS[:2]), (8, KINDS)])
def test_trees_in_uneven_runs_and_pieces(depth, kinds, tmp_path, monkeypatch):
    monkeypatch.setattr(forest_onnx, "RUN", 4)
    monkeypatch.setattr(forest_onnx, "DEEP_RUN", 4)
    monkeypatch.setattr(forest_onnx, "PIECE", 3)
    data = blobs(900, classes=17)
    settings = preset("fast", rounds=11, depth=depth, kinds=kinds, channels="pixels")
    assert_same(fit(data, settings), data.test.x, tmp_path)


@pytest.mark.parametrize("largest", [0, 63, 64, 1024, 32767])
def test_leaves_of_any_size(largest, tmp_path):
    data = blobs(200)
    model = fit(data, preset("fast", rounds=9, depth=3, channels="pixels", augment=0)).model
    leaves = model.leaves.copy()
    leaves[..., :4] = np.random.default_rng(0).choice([-largest, largest // 3, largest], leaves[..., :4].shape)
    assert_same(Classifier(replace(model, leaves=leaves, temperature=1000.0)), data.test.x, tmp_path)


@pytest.mark.parametrize("channels", ["gradients", "normalised", "rich", "learned"])
@pytest.mark.parametrize("shape", [(13, 26), (67, 41, 3)])
def test_every_entry_of_the_matrix_on_harsh_images(channels, shape):
    features = fit(blobs(60, shape), preset("fast", rounds=1, channels=channels, augment=0)).model.features
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.integers(0, top, (2, *shape), np.uint8) for top in (2, 9, 256)])
    x[0] *= 255
    g, declare = Graph(), onnx.helper.make_tensor_value_info
    result = declare(features.export(g, "x"), onnx.TensorProto.INT16, None)
    graph = g.close("matrix", [declare("x", onnx.TensorProto.UINT8, x.shape)], [result])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    onnxruntime.disable_telemetry_events()
    (matrix,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(matrix, features.matrix(x)[:, : len(x)])


@pytest.mark.parametrize("name", ["classic", "fast", "best"])
def test_every_preset_on_all_test_digits(name, tmp_path):
    data = load_mnist()
    classifier = fit(dataset_of(data.train.x[:500], data.train.y[:500]), preset(name, rounds=20, filters=30))
    assert_same(classifier, data.test.x, tmp_path)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((45, 91), preset("fast", rounds=5, kinds=KINDS)),
        ((70, 131, 3), preset("fast", rounds=20, channels="normalised")),
        ((31, 32, 3), preset("fast", rounds=20, channels="rich")),
        ((17, 24, 3), preset("fast", rounds=20, channels="learned")),
        ((50, 60, 3), preset(rounds=5, filters=10)),
        ((7, 5), preset("fast", rounds=5, channels="pixels", depth=1)),
        ((45, 91), preset(rounds=5, filters=10, cell_size=(15, 40))),
    ],
)
def test_other_shapes_and_text_labels(shape, settings, tmp_path):
    data = blobs(90, shape, 2)
    assert_same(fit(dataset_of(data.train.x, np.array(["dog", "猫"])[data.train.y]), settings), data.test.x, tmp_path)


def test_views_and_intercepts(tmp_path):
    data = blobs(300, (12, 9, 3))
    model = fit(data, preset("fast", rounds=10, channels="pixels")).model
    model = replace(model, views=usual_views((12, 9), mirror=True), intercepts=(0.1, 0.0, -0.3, 0.0))
    assert_same(Classifier(model), data.test.x, tmp_path)


@pytest.mark.parametrize("classes", [[False, True], [0.5, 1.5, 2.5]])
def test_columns_right_at_their_thresholds(classes, tmp_path):
    rng = np.random.default_rng(0)
    x = 1 + rng.integers(0, 50, (200, 4)) * 2.0**-52
    classifier = fit(dataset_of(x, rng.choice(classes, 200)), preset(rounds=30))
    edges = np.array([stump.threshold for stump in classifier.model.boosters[0].stumps if abs(stump.threshold) < 2])
    edges = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 2)])
    assert_same(classifier, rng.choice(edges, (500, 4)), tmp_path)


@pytest.mark.parametrize("name", ["classic", "fast"])
def test_missing_cells_and_categories(name, tmp_path):
    x = untidy_table(seed=1).train.x
    x[::7], x[1::9, 2], x[2::9, 3] = np.nan, -1, 5  # and codes of no category
    assert_same(fit(untidy_table(), preset(name, rounds=40)), x, tmp_path)


def test_too_large_a_graph_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("distboost.export.MOST_BYTES", 2000)
    fit(untidy_table(), preset("fast", rounds=5)).save(tmp_path / "model.json")
    assert main(["export", str(tmp_path), "--onnx", str(tmp_path / "model.onnx")]) != 0
    assert "model.onnx: the graph would be over 2 GB" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize("x", [np.zeros((4, 2)), np.zeros((4, 4, 4), np.uint8)])
def test_a_model_without_stumps(x, tmp_path):
    assert_same(fit(dataset_of(x, np.arange(4) % 2), preset(rounds=2)), x, tmp_path)
