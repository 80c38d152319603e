import pickle
from pathlib import Path

import numpy as np
import pytest
from exports import scenes, write_voc
from PIL import Image
from samples import blobs, fit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import distboost
from distboost import DistboostError, HaarBoostDetector


def in_memory(shots):
    boxes = [[box for _, *box in shot.objects] for shot in shots]
    return [shot.pixels for shot in shots], boxes, [[label for label, *_ in shot.objects] for shot in shots]


def test_photos_in_memory_give_the_model_of_their_files(tmp_path):
    shots = scenes(2)
    source = distboost.Source(write_voc(tmp_path / "shapes", {"train": shots}), holdout=0)
    distboost.train(source, distboost.detector_preset(rounds=16, depth=3, seed=5)).model.save(tmp_path / "files")
    estimator = clone(HaarBoostDetector(16, depth=3, random_state=5)).fit(*in_memory(shots))
    estimator.save(tmp_path / "memory")
    assert (tmp_path / "memory").read_bytes() == (tmp_path / "files").read_bytes()


def test_a_loaded_detector_predicts_and_scores_as_its_run(detector_run, parts_with_boxes):
    estimator, (images, boxes, labels) = HaarBoostDetector.load(detector_run), in_memory(parts_with_boxes["test"])
    evaluation = distboost.evaluate(detector_run, detector_run.parent / "shapes")
    assert estimator.score(images, boxes, labels) == evaluation.map50 > 0.9
    assert estimator.score(images, boxes, [own[::-1] for own in labels]) < 0.5
    found = estimator.predict(images)
    assert [sorted(set(own.labels)) for own in found] == labels
    surest = estimator.predict(images[:1], threshold=found[0].probabilities[0])[0]
    assert np.array_equal(surest.boxes, found[0].boxes[:1])

    file = Path(detector_run.parent, "shapes/JPEGImages", parts_with_boxes["test"][0].name)
    for own in pickle.loads(pickle.dumps(estimator)).predict([file, Image.fromarray(images[0]), images[0] / 255]):
        assert np.array_equal(own.boxes, found[0].boxes)


def test_misuse_is_refused(detector_run, tmp_path):
    estimator, (images, boxes, _) = HaarBoostDetector.load(detector_run), in_memory(scenes(1))
    fit(blobs(40), distboost.preset(rounds=1, filters=5)).save(tmp_path / "model.json")
    calls = {
        "is a classifier": lambda: HaarBoostDetector.load(tmp_path),
        "is a detector": lambda: distboost.HaarBoostClassifier.load(detector_run),
        "a list of photos": lambda: estimator.predict(images[0]),
        "from 0 to 1": lambda: estimator.predict(images, threshold=50),
        "labels: .*2 classes": lambda: estimator.score(images, boxes),
        "no object": lambda: estimator.score(images, [[]], [[]]),
        "each photo's boxes": lambda: HaarBoostDetector().fit(images, None),
        "no box to learn from": lambda: HaarBoostDetector().fit(images, [[]]),
        "made of trees": lambda: HaarBoostDetector(preset="classic").fit(images, boxes),
    }
    for words, call in calls.items():
        with pytest.raises(DistboostError, match=words):
            call()
    with pytest.raises(NotFittedError):
        HaarBoostDetector().predict(images)
