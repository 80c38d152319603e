import json

import numpy as np
import pytest
from exports import detections_of, photo_of
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from distboost.runs.average_precision import judge_detections, match, missed

CLASSES = ("a", "b", "c", "absent")


def random_case(seed):
    """Whole-numbered boxes and probabilities of two digits, so that overlaps and probabilities tie."""
    random, photos, found = np.random.default_rng(seed), [], []

    def boxes(count):
        corners = random.integers(0, 12, (count, 2)) * 2
        return np.hstack([corners, corners + random.integers(3, 9, (count, 2)) * 2])

    for _ in range(8):
        count = random.integers(0, 14)
        photo = photo_of(boxes(count), random.integers(0, 3, count), random.random(count) < 0.2)
        near = random.integers(0, count, random.choice([0, 20, 450])) if count else np.empty(0, int)
        guesses = np.vstack([photo.boxes[near] + random.integers(-1, 2, (len(near), 4)), boxes(5)])
        labels = np.append(photo.labels[near], random.integers(0, 4, 5))
        photos.append(photo)
        found.append(detections_of(*np.column_stack([labels, random.random(len(labels)).round(2), guesses])))
    return photos, found


def pycocotools_precisions(photos, found):
    """Give (overlaps, recalls, classes) and the summary."""

    def entry(image, label, box):
        return {"image_id": image, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])]}

    objects = [
        entry(n, label, box) | {"iscrowd": int(crowd), "area": 1}
        for n, photo in enumerate(photos)
        for box, label, crowd in zip(photo.boxes, photo.labels, photo.ignored, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(len(photos))],
        "categories": [{"id": n} for n in range(len(CLASSES))],
        "annotations": [annotation | {"id": n} for n, annotation in enumerate(objects, 1)],
    }
    truth.createIndex()
    results = [
        entry(n, label, box) | {"score": score}
        for n, detections in enumerate(found)
        for box, label, score in zip(*detections, strict=True)
    ]
    judge = COCOeval(truth, truth.loadRes(results), "bbox")
    judge.params.areaRng, judge.params.areaRngLbl = judge.params.areaRng[:1], ["all"]
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    return judge.eval["precision"][..., 0, -1], judge.stats


@pytest.mark.parametrize("seed", range(12))
def test_the_figures_are_those_of_pycocotools(seed):
    photos, found = random_case(seed)
    figures = judge_detections(photos, found, CLASSES, 0.5)
    precisions, summary = pycocotools_precisions(photos, found)
    assert [figures["map"], figures["map50"]] == pytest.approx(summary[:2], abs=1e-12)
    for index, own in enumerate(figures["per_class"][:3]):
        expected = precisions[..., index]
        assert [own["ap"], own["ap50"]] == pytest.approx([expected.mean(), expected[0].mean()], abs=1e-12)
        assert np.interp(np.linspace(0, 1, 101), *np.transpose(own["curve"])) == pytest.approx(expected[0], abs=1e-4)
    assert figures["per_class"][3]["ap50"] is None
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures


def test_each_detection_is_true_false_or_ignored():
    boxes = [(0, 0, 10, 10), (20, 0, 30, 10), (100, 100, 200, 200), (200, 0, 300, 90)]
    photo = photo_of(boxes, [0, 1, 0, -1], [0, 0, 1, 1])
    found = detections_of(
        (0, 0.9, 0, 0, 10, 6),
        (0, 0.8, 0, 0, 10, 10),  # its object is taken
        (0, 0.7, 20, 0, 30, 10),  # another class's
        (0, 0.6, 110, 110, 120, 120),  # in a crowd
        (1, 0.5, 110, 110, 120, 120),  # in another class's crowd
        (1, 0.4, 210, 10, 220, 20),  # in a box of no class
    )
    assert match(photo, found).tolist() == [1, 0, 0, -1, 0, -1]
    assert match(photo, found, 0.75).tolist() == [0, 1, 0, -1, 0, -1]
    assert missed(photo, found).tolist() == [False, True, False, False]

    figures = judge_detections([photo], [found], ("a", "b"), 0.8)
    tallies = [
        [own[key] for key in ("objects", "found", "false_alarms", "precision", "recall")]
        for own in (figures, *figures["per_class"])
    ]
    assert tallies == [[2, 1, 1, 0.5, 0.5], [1, 1, 1, 0.5, 1], [1, 0, 0, None, 0]]


def test_a_crowded_photo_can_score_in_full():
    boxes = [(2 * n, 0, 2 * n + 2, 2) for n in range(130)]
    figures = judge_detections([photo_of(boxes)], [detections_of(*((0, 0.9, *box) for box in boxes))], ("a",), 0.5)
    assert (figures["map"], figures["most_detections"]) == (1, 260)


def test_nothing_to_find_and_nothing_found():
    assert judge_detections([], [], ("a",), 0.5)["map50"] is None
    assert judge_detections([photo_of()], [detections_of((0, 1, 0, 0, 5, 5))], ("a",), 0.5)["map50"] is None
    assert judge_detections([photo_of([(0, 0, 5, 5)])], [detections_of()], ("a",), 0.5)["map50"] == 0
