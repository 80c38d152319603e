import json

import numpy as np
import obvious
import pytest
from samples import blobs, dataset_of, fit

from distboost import Classifier, DistboostError, preset

DATA = blobs()
TABLE = dataset_of(DATA.train.x[:, 0].astype(float), DATA.train.y)
KINDS = {
    "filters": (DATA, preset(rounds=5)),
    "columns": (TABLE, preset(rounds=5)),
    "trees": (DATA, preset("fast", rounds=3)),
}
STUMP = ("boosters", 0, "stumps", 0)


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
    if kind != "trees":
        assert classifier.scores(x) == pytest.approx(obvious.scores(x, classifier.model), abs=1e-12)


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
        ("filters", ("format",), 2, "newer distboost"),
        ("filters", (*STUMP, "filter", "top"), 12, "outside the image"),
        ("filters", (*STUMP, "filter", "left"), -1, "outside the image"),
        ("filters", (*STUMP, "filter", "height"), 2**40, "damaged"),
        ("filters", (*STUMP, "filter", "top"), 2**31 - 1, "outside the image"),
        ("filters", (*STUMP, "filter", "width"), 2**70, "damaged"),
        ("filters", (*STUMP, "filter", "kind"), "box", "kind"),
        ("filters", (*STUMP, "weight"), float("nan"), "weight"),
        ("filters", ("boosters", 1, "label"), 9, "do not match"),
        ("filters", ("classes",), [3, 2, 1, 0], "sorted"),
        ("filters", ("temperature",), 0, "temperature"),
        ("filters", ("image_shape",), [2, 2], "outside the image"),
        ("columns", (*STUMP, "column"), 9, "column"),
        ("trees", ("trees", 1, "filters", 0, 5), 11, "outside the image"),
        ("trees", ("trees", 1, "filters", 0, 0), 6, "outside the image"),
        ("trees", ("trees", 1, "leaves"), [], "damaged"),
        ("trees", ("trees", 0, "thresholds", 0), 10**9, "32767"),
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
