import numpy as np
import onnx
import onnxruntime
import pytest
from samples import blobs, dataset_of, fit, untidy_table

from distboost import load_mnist, preset
from distboost.cli.main import main
from distboost.types.filters import KINDS


def assert_same(classifier, x, folder):
    classifier.save(folder / "model.json")
    assert main(["export", str(folder), "--onnx", str(folder / "model.onnx")]) == 0
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    labels, scores = session.run(["label", "scores"], {"pixels" if x.ndim > 2 else "columns": x})
    assert (scores == classifier.score_rows(x)).all()
    assert labels.tolist() == classifier.classes[scores.argmax(1)].tolist()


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
    x[::7] = np.nan
    assert_same(fit(untidy_table(), preset(name, rounds=40)), x, tmp_path)


@pytest.mark.parametrize("x", [np.zeros((4, 2)), np.zeros((4, 4, 4), np.uint8)])
def test_a_model_without_stumps(x, tmp_path):
    assert_same(fit(dataset_of(x, np.arange(4) % 2), preset(rounds=2)), x, tmp_path)
