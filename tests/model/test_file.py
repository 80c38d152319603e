import base64
import json

import numpy as np
import obvious
import pytest
from samples import blobs, fit, untidy_table

from distboost import Classifier, DistboostError, preset

DATA = blobs()
TABLE = untidy_table()
KINDS = {
    "filters": (DATA, preset(rounds=5)),
    "columns": (TABLE, preset(rounds=5)),
    "trees": (DATA, preset("fast", rounds=3, depth=5, channels="gradients")),
    "table trees": (TABLE, preset("fast", rounds=3)),
}
STUMP = ("boosters", 0, "stumps", 0)


def encoded(values):
    return base64.b64encode(np.array(values, "<i2")).decode()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind, job in KINDS.items():
        fit(*job).save(folder / kind)
    return {kind: (folder / kind).read_text() for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole(kind, files, tmp_path):
    (tmp_path / "model.json").write_text(files[kind])
    classifier, x = Classifier.load(tmp_path), KINDS[kind][0].train.x
    classifier.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == files[kind]
    if "trees" not in kind:
        assert classifier.score_rows(x) == pytest.approx(obvious.scores(x, classifier.model), abs=1e-12)


def test_the_fixed_keys_alone_make_a_model(tmp_path):
    stump = {
        "filter": {"kind": "horizontal", "top": 0, "left": 1, "height": 1, "width": 2},
        "threshold": 5,
        "weight": -1,
    }
    document = {
        "format": 1,
        "classes": ["a", "b"],
        "image_shape": [1, 3],
        "boosters": [{"label": "b", "stumps": [stump]}],
    }
    (tmp_path / "model.json").write_text(json.dumps(document))
    images = np.array([[[0, 9, 4]], [[0, 9, 5]]], np.uint8)
    assert Classifier.load(tmp_path).predict(images).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("kind", "where", "value", "message"),
    [
        ("filters", ("format",), 3, "newer distboost"),
        ("filters", (*STUMP, "filter", "top"), 12, "outside the image"),
        ("filters", (*STUMP, "filter", "left"), -1, "outside the image"),
        ("filters", (*STUMP, "filter", "height"), 2**40, "damaged"),
        ("filters", (*STUMP, "filter", "top"), 2**15 - 1, "outside the image"),
        ("filters", (*STUMP, "filter", "width"), 2**70, "damaged"),
        ("filters", (*STUMP, "filter", "kind"), "diagonal", "kind"),
        ("filters", (*STUMP, "weight"), float("nan"), "damaged"),
        ("filters", ("boosters", 1, "label"), 9, "do not match"),
        ("filters", ("classes",), [3, 2, 1, 0], "sorted"),
        ("filters", ("temperature",), 0, "temperature"),
        ("filters", ("image_shape",), [2, 2], "larger than the image"),
        ("columns", (*STUMP, "column"), 9, "column"),
        ("trees", ("trees", 1, "features"), encoded([0, 0, 0, 2, 2, 11] * 31), "outside the image"),
        ("trees", ("trees", 1, "features"), encoded([6, 0, 0, 2, 2, 0] * 31), "outside the image"),
        ("trees", ("trees", 1, "leaves"), "", "damaged"),
        ("trees", ("trees", 0, "thresholds"), encoded([0] * 30), "not complete"),
        ("trees", ("channels", "steps", 1, "source"), 1, "out of order"),
        ("trees", ("channels", "steps", 1, "operation"), "convolve", "cannot convolve"),
        ("trees", ("channels", "steps", 1, "size"), 99, "damaged"),
        ("table trees", ("entries", 0, "column"), 5, "no column"),
        ("table trees", ("entries",), [], "outside the image or the table"),
    ],
)
def test_damage_is_refused_by_name(kind, where, value, message, files, tmp_path):
    document = place = json.loads(files[kind])
    for key in where[:-1]:
        place = place[key]
    place[where[-1]] = value
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(DistboostError, match=f"bad.json: .*{message}"):
        Classifier.load(tmp_path / "bad.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\x80\x04pickle", b'{"format": 1, "classes": [0, 1'])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(DistboostError, match=r"bad\.json: is damaged or not a distboost model"):
        Classifier.load(tmp_path / "bad.json")
