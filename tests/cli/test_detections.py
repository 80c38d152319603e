import csv
import json
from pathlib import Path

import pytest
from exports import coco_json, detections_of, photo_of, put, shots
from pycocotools.coco import COCO

from distboost.cli.detections import write_detections_coco, write_detections_csv
from distboost.cli.results import show_results
from distboost.cli.terminal import Terminal
from distboost.data.photos import list_photos
from distboost.runs.average_precision import judge_detections
from distboost.types.errors import DistboostError

CLASSES = ("=cat", "犬\x1b")
FOUND = detections_of((1, 0.91234567, 1.004, 2, 30.5, 40), (0, 0.5, 0, 0, 10, 10))
RESULTS = [(photo_of(name="none.jpg"), detections_of()), (photo_of(name="@a,b.jpg"), FOUND)]


def test_a_row_for_each_object(tmp_path):
    write_detections_csv(tmp_path / "out.csv", iter(RESULTS), CLASSES)
    assert list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())) == [
        ["input", "label", "probability", "left", "top", "right", "bottom"],
        ["'@a,b.jpg", "犬\\x1b", "0.912346", "1.0", "2.0", "30.5", "40.0"],
        ["'@a,b.jpg", "'=cat", "0.5", "0.0", "0.0", "10.0", "10.0"],
    ]


@pytest.mark.parametrize("write", [write_detections_csv, write_detections_coco])
def test_results_stream_and_a_failure_leaves_the_old_file(write, tmp_path, capsys):
    def failing():
        yield RESULTS[1]
        raise DistboostError("a bad photo")

    for path in put(tmp_path / "out", "old"), None:
        with pytest.raises(DistboostError, match="a bad photo"):
            write(path, failing(), CLASSES)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"] and "0.912346" in capsys.readouterr().out


def test_coco_results_count_from_one(capsys):
    write_detections_coco(None, RESULTS, CLASSES)
    first, second = json.loads(capsys.readouterr().out)
    assert [first[key] for key in ("image_id", "category_id", "bbox", "score")] == [2, 2, [1, 2, 29.5, 38], 0.912346]
    assert (second["category_id"], second["category_name"], second["file_name"]) == (1, "=cat", "@a,b.jpg")
    write_detections_coco(None, RESULTS[:1], CLASSES)
    assert json.loads(capsys.readouterr().out) == []


def test_coco_results_take_the_annotation_files_ids(tmp_path):
    made = shots(5)
    content = coco_json(made) | {"info": {}}
    content["annotations"] = [entry | {"id": n} for n, entry in enumerate(content["annotations"])]
    file, out = put(tmp_path / "annotations/test.json", content), tmp_path / "out.json"
    for shot in made:
        put(tmp_path / "images" / shot.name, shot.pixels)
    write_detections_coco(out, ((photo, FOUND) for photo in list_photos([file])), ("king", "unlisted"), [file])
    truth = COCO(file)
    results = truth.loadRes(str(out)).anns.values()
    assert len(results) == 10 and all(
        truth.imgs[r["image_id"]]["file_name"] == Path(r["file_name"]).name for r in results
    )
    assert [truth.cats.get(r["category_id"], {}).get("name") for r in results] == [None, "king"] * 5


def test_the_figures_in_the_terminal(capsys):
    def shown(photo, classes):
        show_results(Terminal(), judge_detections([photo], [FOUND], classes, 0.5))
        return capsys.readouterr().out.splitlines()

    photo = photo_of([(0, 0, 10, 10), (50, 50, 60, 60)])
    assert shown(photo, CLASSES) == [
        "class  objects predicted  AP50    AP precision recall",
        "=cat         2         1 0.505 0.505   100.00% 50.00%",
        "犬\\x1b       0         1     -     -     0.00%      -",
        "At probability 0.5 or more: 1 of 2 objects found in 1 photo, with 1 false alarm",
        "mAP50 0.5050, mAP 0.5050 over overlaps from 0.5 to 0.95",
    ]
    assert "no object" in shown(photo_of(), CLASSES)[-1]
    assert len(shown(photo, range(200))) == 5
