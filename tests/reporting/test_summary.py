import base64
import io
import json
import re
from dataclasses import astuple, replace
from html import unescape

import numpy as np
import pytest
from PIL import Image
from samples import blobs, dataset_of
from sklearn.metrics import precision_score, recall_score

import distboost
from distboost.cli.main import main
from distboost.types.filters import KINDS

NAMES = ("$x$", "<b>x</b>", "=1+1", "[red]", "猫")
IMAGES = replace(blobs(classes=5), classes=NAMES)


def as_table(data):
    parts = [array for s in (data.train, data.test) for array in (s.x.reshape(len(s), -1).astype(float), s.y)]
    table = dataset_of(*parts)
    names = tuple(f"<i>{column}" for column in range(table.schema.width))
    return replace(table, classes=data.classes, schema=replace(table.schema, columns=names))


def trained(data, folder, **options):
    run = distboost.train(data, distboost.preset(**{"rounds": 12} | options), out=folder)
    return run, (folder / "report.html").read_text("utf-8"), json.loads((folder / "report.json").read_bytes())


def table_rows(page):
    cells = (re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row) for row in re.findall(r"<tr.*?</tr>", page, re.S))
    return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in cells]


@pytest.mark.parametrize(
    ("data", "options"),
    [(IMAGES, {}), (IMAGES, {"name": "fast", "depth": 2}), (as_table(IMAGES), {"validation": 0.2})],
    ids=["stumps", "trees", "table"],
)
def test_the_page_states_the_run_and_keeps_names_as_text(data, options, tmp_path):
    run, page, report_data = trained(data, tmp_path, **options)
    probabilities, y, rows = run.classifier.predict_proba(data.test.x), data.test.y, table_rows(page)
    predicted = probabilities.argmax(1)
    assert f"<b>{np.mean(predicted != y):.2%}</b>total test error" in page
    assert run.metrics["command"] in unescape(page)
    precision, recall = (score(y, predicted, average=None) for score in (precision_score, recall_score))
    for c, name in enumerate(NAMES):
        assert [name, *map(str, run.metrics["confusion"][c])] in rows
        assert [name, str(sum(y == c)), f"{precision[c]:.1%}", f"{recall[c]:.1%}"] in rows
    surest = np.sort(probabilities.max(1)[predicted != y])[::-1][:24]
    assert [mistake["probability"] for mistake in report_data["mistakes"]] == pytest.approx(surest)
    assert not re.search("<b>x</b>|<i>|<script|<link", page)
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))

    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_text("utf-8") == page


def test_pictures_and_curves_are_the_datas_own(tmp_path):
    run, _, report_data = trained(IMAGES, tmp_path)
    mistake, train = report_data["mistakes"][0], IMAGES.train
    mean, wrong = (
        Image.open(io.BytesIO(base64.b64decode(png))) for png in (report_data["means"][2], mistake["content"])
    )
    np.testing.assert_array_equal(mean, train.x[train.y == 2].mean(0).round())
    np.testing.assert_array_equal(wrong, IMAGES.test.x[mistake["row"]])
    heaviest = max(run.classifier.model.boosters[2].stumps, key=lambda stump: abs(stump.weight))
    assert report_data["filters"][2][0][0] == [KINDS.index(heaviest.feature.kind), *astuple(heaviest.feature)[1:], 0]
    assert [number for number, _ in report_data["curves"]["test"]] == list(range(1, 13))
    assert report_data["curves"]["test"][-1][1] == run.metrics["test_error"]
    assert report_data["curves"]["training"][-1][1] == run.metrics["train_error"]


def test_the_light_half_of_a_class_is_orange(tmp_path):
    x = np.zeros((4, 4, 2), np.uint8)
    x[:2, :2] = x[2:, 2:] = 200
    _, page, _ = trained(dataset_of(x, np.array([0, 0, 1, 1])), tmp_path)
    assert re.findall(r'<rect x="0" y="(\d)" width="2" height="2" fill="#d55e00"', page) == ["0", "2"]
    assert "This run had no test rows" in page
    assert "all 4 training rows are right" in page


@pytest.mark.parametrize("shape", [(4, 4, 4), (4, 3)], ids=["images", "table"])
def test_a_model_without_stumps_has_a_page(shape, tmp_path):
    x = np.ones(shape, np.uint8 if len(shape) == 3 else float)
    _, page, _ = trained(dataset_of(x, np.array([0, 1, 0, 1])), tmp_path, rounds=1)
    assert ["1", "2", "–", "0.0%"] in table_rows(page)


def test_a_hundred_classes_get_a_map_and_a_list(tmp_path):
    run, page, _ = trained(blobs(classes=100), tmp_path, rounds=2, filters=20)
    assert page.count(" taken for ") == np.count_nonzero(run.metrics["confusion"])
    assert "Commonest mistakes" in page
    assert page.count("<image ") == 100


@pytest.mark.parametrize(
    ("text", "words"),
    [(None, "not a finished run"), ("{", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 2}', "newer")],
)
def test_a_bad_run_is_refused_and_keeps_its_page(text, words, tmp_path, capsys):
    _, page, _ = trained(IMAGES, tmp_path, rounds=1)
    (tmp_path / "report.json").write_text(text) if text else (tmp_path / "report.json").unlink()
    assert main(["report", str(tmp_path)]) == 1
    assert words in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text("utf-8") == page


def test_long_names_stay_apart_on_the_map(tmp_path):
    names = tuple(f"Golden retriever number {c:02}" for c in range(31))
    _, page, _ = trained(replace(blobs(200, classes=31), classes=names), tmp_path, rounds=1, filters=5)
    assert len(set(re.findall("Golden…mber [0-9]+", page))) == 31
